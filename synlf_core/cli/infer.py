"""`synlf infer`"""

import argparse
import sys
from pathlib import Path

from synlf_core.cli.options import add_disparity_range, add_fields, add_model, from_fields
from synlf_core.errors import SynLFError, naming
from synlf_core.inference.settings import DepthSettings

DIRECTIONS = {"right": (1, 0), "down": (0, 1), "left": (-1, 0), "up": (0, -1)}
VIEW_AXES = {
    f"{first},{second}": (a, b)
    for first, a in DIRECTIONS.items()
    for second, b in DIRECTIONS.items()
    if abs(a[0]) != abs(b[0])
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help="a raw lenslet image, a folder of views or a TIFF stack")
    parser.add_argument("--calibration", type=Path, help="needed for a raw image, and for metric depth")
    parser.add_argument("--out", type=Path, required=True, help="folder for the results")
    add_disparity_range(parser, default="the working range, or 16 px in the outermost view")
    parser.add_argument(
        "--view-axes",
        choices=VIEW_AXES,
        metavar="A,B",
        help="for stored views: where the next view in a row lies, and where the next row (default: right,down)",
    )
    parser.add_argument(
        "--roi",
        type=int,
        nargs=4,
        metavar=("X", "Y", "WIDTH", "HEIGHT"),
        help="the part of the calibrated sensor that the driver cut the raw image from (default: all of it)",
    )
    add_model(parser)
    add_fields(parser, DepthSettings)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from synlf_core.evaluation.hci import read_hci_calibration
    from synlf_core.geometry.view_axes import UPRIGHT, true_view_axes
    from synlf_core.inference.pipeline import DepthPipeline
    from synlf_core.inference.result_files import DEPTH, POINTS, recognise_results, write_results
    from synlf_core.io.images import read_image
    from synlf_core.io.outputs import OutputFolder
    from synlf_core.io.views import open_views
    from synlf_core.visdepth.star import choose_views

    settings = from_fields(args, DepthSettings)
    stored, calibration = open_views(args.input), args.calibration
    if calibration is None and (args.input / "parameters.cfg").is_file():
        calibration = read_hci_calibration(args.input / "parameters.cfg")
    pipeline = DepthPipeline.load(calibration, args.model, args.device, args.disparity_range)
    if args.roi:
        with naming("--roi"):
            pipeline = pipeline.with_roi(*args.roi)

    if stored is None:
        raw = read_image(args.input)
        with naming(args.input):
            result = pipeline(raw, settings)
    else:
        stored = stored.turned(*VIEW_AXES[args.view_axes or "right,down"])
        with naming(args.input):
            chosen = choose_views(stored.readers, pipeline.model.config)
        if args.view_axes is None:
            axes = true_view_axes(*stored.read([(-1, 0), (1, 0), (0, -1), (0, 1)]).views.mean(1))
            if axes != UPRIGHT:
                names = [name for name, known in VIEW_AXES.items() if abs(np.vdot(known, axes)) == 2]
                raise SynLFError(
                    f"{args.input}: the views are not in rows from the top left. "
                    f"Give --view-axes {names[0]}, or {names[1]} if that swaps near and far."
                )
        light_field = stored.read(chosen)
        with naming(args.input):
            result = pipeline.from_views(light_field, settings)

    health = result.health
    if health.level == "error":
        raise SynLFError(f"{args.input}: {health.message}")
    with OutputFolder(args.out, recognise_results).writing(DEPTH, POINTS) as scratch:
        write_results(result, scratch)
        left = [name for name in (DEPTH, POINTS) if not (scratch / name).exists()]
    if left := [name for name in left if (args.out / name).exists()]:
        print(f"Left {', '.join(left)} in {args.out} alone: not from this run.")
    if result.depth is None:
        print(f"Wrote disparity to {args.out}. Depth in metres needs a calibration with a depth section.")
    else:
        print(f"Wrote {args.out}: {np.isfinite(result.depth).mean():.1%} of the pixels have a depth.")
    print(health.summary)
    if health.message:
        print(f"{args.input}: {health.message}", file=sys.stderr if health.level == "warn" else sys.stdout)
