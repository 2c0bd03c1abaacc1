"""`synlf eval`"""

import argparse
from pathlib import Path

from pydantic_core import to_json

from synlf_core.cli.options import add_disparity_range, add_model
from synlf_core.errors import naming


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, help="a folder of HCI or Inria scenes, or of the authors' TIFF captures")
    parser.add_argument("--out", type=Path, help="folder for scores.json and the error maps")
    parser.add_argument("--paper-views", action="store_true", help="use only the paper's nine views, in grey")
    parser.add_argument(
        "--simulate",
        choices=("to-scale", "stretched"),
        help="DATA holds RGB-D frames: simulate the paper's camera on scenes that fit, or fill, its range",
    )
    add_disparity_range(parser, default="the data set's range")
    add_model(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from synlf_core.device import choose_device
    from synlf_core.evaluation.captures import find_captures
    from synlf_core.evaluation.paper_camera import simulated_captures
    from synlf_core.evaluation.scoring import overall, score, table
    from synlf_core.io.atomic import write_bytes
    from synlf_core.io.images import write_image
    from synlf_core.visdepth.checkpoint import load_model

    root = args.data.resolve()
    captures = simulated_captures(root, args.simulate == "stretched") if args.simulate else find_captures(root)
    model = load_model(args.model).to(choose_device(args.device))
    scores = {}
    for name, read in tqdm(captures.items(), unit="capture", leave=False, disable=None):
        capture = read()
        with naming(name):
            scores[name], picture = score(model, capture, args.paper_views, args.disparity_range)
        if args.out:
            write_image(args.out / "errors" / f"{name}.png", picture)

    rows, total = {name: each.figures() for name, each in scores.items()}, overall(list(scores.values())).figures()
    print(table(rows | {"overall": total}))
    if args.out:
        settings = {"model": args.model, "paper_views": args.paper_views, "simulated": args.simulate}
        document = settings | {"captures": rows, "overall": total}
        write_bytes(args.out / "scores.json", to_json(document, indent=2, inf_nan_mode="null"))
