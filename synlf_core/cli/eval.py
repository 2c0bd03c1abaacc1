"""`synlf eval`"""

import argparse
import json
from contextlib import suppress
from pathlib import Path

from pydantic_core import to_json

from synlf_core.cli.options import add_disparity_range, add_fields, add_model, from_fields
from synlf_core.errors import SynLFError, naming
from synlf_core.inference.settings import DepthSettings

SCORES = "scores.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", type=Path, help="a folder of captures with a true depth: yours, HCI's, Inria's or the paper's"
    )
    parser.add_argument("--out", type=Path, help="folder for scores.json and the error maps")
    parser.add_argument("--paper-views", action="store_true", help="use only the paper's nine views, in grey")
    parser.add_argument(
        "--simulate",
        choices=("to-scale", "stretched"),
        help="DATA holds RGB-D frames: simulate the paper's camera on scenes that fit, or fill, its range",
    )
    parser.add_argument(
        "--border", type=int, default=0, metavar="PX", help="leave this margin out of the right and false shares"
    )
    add_disparity_range(parser, default="the data set's range, or the calibration's")
    add_model(parser)
    add_fields(parser, DepthSettings)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from synlf_core.io.outputs import OutputFolder

    if args.out is None:
        return _evaluate(args, None)
    folder = OutputFolder(args.out, _recognise)
    folder.refuse_foreign(SCORES)
    with folder.writing("errors/**/*.png", "published/**/*.png") as scratch:
        _evaluate(args, scratch)


def _recognise(folder: Path) -> list[str]:
    """Scores in our layout vouch for the error maps that they name."""
    with suppress(OSError, ValueError):
        match json.loads((folder / SCORES).read_bytes()):
            case {"paper_views": bool(), "overall": dict(), "captures": dict(captures)}:
                return [SCORES, *(f"errors/{name}.png" for name in captures)]
    return []


def _evaluate(args: argparse.Namespace, out: Path | None) -> None:
    from tqdm import tqdm

    from synlf_core.device import choose_device
    from synlf_core.evaluation.captures import find_captures
    from synlf_core.evaluation.paper_camera import simulated_captures
    from synlf_core.evaluation.scoring import Protocol, overall, score
    from synlf_core.evaluation.tables import DENSE_HEADINGS, PUBLISHED_HEADINGS, table
    from synlf_core.io.atomic import write_bytes
    from synlf_core.io.images import write_image
    from synlf_core.visdepth.checkpoint import load_model

    if args.border < 0:
        raise SynLFError(f"--border is {args.border}. Give 0 or more pixels.")
    protocol = Protocol(from_fields(args, DepthSettings), args.paper_views, args.disparity_range, args.border)
    root = args.data.resolve()
    captures = simulated_captures(root, args.simulate == "stretched") if args.simulate else find_captures(root)
    model = load_model(args.model).to(choose_device(args.device))
    scores = {}
    for name, read in tqdm(captures.items(), unit="capture", leave=False, disable=None):
        capture = read()
        with naming(name):
            scores[name], pictures = score(model, capture, protocol)
        if out:
            for kind, picture in pictures.items():
                write_image(out / kind / f"{name}.png", picture)

    rows, total = {name: each.figures() for name, each in scores.items()}, overall(list(scores.values()))
    surfaces = {label: counts.summary() for label, counts in total.surfaces.items()}
    print(table("dense", rows | {"overall": total.figures()}, DENSE_HEADINGS))
    if total.published:
        print("", table("published", rows | {"overall": total.figures()}, PUBLISHED_HEADINGS), sep="\n")
    if surfaces:
        print("", table("surface", surfaces, PUBLISHED_HEADINGS), sep="\n")
    if out:
        document = {
            "model": args.model,
            "paper_views": args.paper_views,
            "simulated": args.simulate,
            "border_px": args.border,
            "settings": protocol.settings,
            "captures": rows,
            "overall": total.figures(),
            "surfaces": surfaces,
        }
        write_bytes(out / SCORES, to_json(document, indent=2, inf_nan_mode="null"))
