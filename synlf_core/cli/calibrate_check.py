"""`synlf calibrate check`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from synlf_core.cli.calibrate_options import add_board, add_calibration, board_of, calibration_of, positive
from synlf_core.cli.options import add_device
from synlf_core.errors import SynLFError, naming

if TYPE_CHECKING:
    from synlf_core.fitting.board import Board
    from synlf_core.fitting.spot_check import SpotCheck
    from synlf_core.health import Health

DEFAULT_LIMIT_SHARE = 0.005
EXIT_FAILED = 3  # as for a threshold of `synlf bag`


def add_parser(steps: argparse._SubParsersAction) -> None:
    parser = steps.add_parser("check", help="the depth error on one capture of the board or a wall, and its correction")
    parser.add_argument("image", type=Path, metavar="IMG", help="a raw frame")
    add_calibration(parser)
    parser.add_argument(
        "--wall-m", type=positive, metavar="M", help="a textured wall's distance from the entrance pupil, mid-view"
    )
    add_board(parser, required=False)
    parser.add_argument(
        "--max-error-mm",
        type=positive,
        metavar="MM",
        help=f"exit with {EXIT_FAILED} above this mean error (default: {DEFAULT_LIMIT_SHARE:.1%}% of the distance)",
    )
    parser.add_argument("--correct", action="store_true", help="fit the grid and beta to this capture, and save them")
    add_device(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    target = _target(args)

    from synlf_core.calibration import save_calibration
    from synlf_core.calibration.changes import describe_changes
    from synlf_core.fitting.spot_check import check_target, find_grid
    from synlf_core.inference.pipeline import DepthPipeline
    from synlf_core.io.images import read_image
    from synlf_core.messages import require_metric

    calibration, raw = require_metric(calibration_of(args), str(args.calibration)), read_image(args.image)
    pipeline = DepthPipeline.load(calibration, device=args.device)
    with naming(args.image):
        present, best, misfit_px = find_grid(pipeline, raw)
    # First with the grid that fits, so that a capture with no target is told from a camera that cannot see one.
    check = check_target(best.pipeline, args.image, target)
    print(f"Grid: {misfit_px:.2f} px from the calibration's, where it is farthest.")
    try:
        found = check if best is present else check_target(pipeline, args.image, target)
    except SynLFError:
        print("FAILED: with that grid the target cannot be measured at all.")
        passed = False
    else:
        passed = _judge("Depth", found, present.health, args.max_error_mm)
    if not args.correct:
        if not passed:
            print("If the target is as given, run this again with --correct.")
        return 0 if passed else EXIT_FAILED

    corrected = check.corrected()
    followed = require_metric(best.pipeline.calibration.replace(depth=corrected.depth), str(args.calibration))
    if not _judge("Corrected", corrected, best.health, args.max_error_mm):
        print(f"That is not enough, so {args.calibration} is unchanged. Calibrate the camera again.")
        return EXIT_FAILED
    save_calibration(followed, args.calibration)
    print("Changed:", *describe_changes(calibration, followed) or ["nothing"], sep="\n  ")
    print(f"Wrote {args.calibration}. Check it with a capture at another distance.")
    if best is not present and calibration.mount:
        print("What moved the grid may have moved the mount. Run `synlf calibrate hand-eye` again.")
    return 0


def _target(args: argparse.Namespace) -> "Board | float":
    from synlf_core.fitting.planes import MAX_DISTANCE_M

    board_options = args.squares, args.square_mm
    if all(board_options) and not args.wall_m:
        return board_of(args)
    if any(board_options) or not args.wall_m:
        raise SynLFError("Say what the capture shows: either --wall-m, or the board's --squares and --square-mm.")
    if args.wall_m > MAX_DISTANCE_M:
        raise SynLFError(f"--wall-m is {args.wall_m:g}, beyond the limit of {MAX_DISTANCE_M:g} m. Give metres.")
    return args.wall_m


def _judge(title: str, check: "SpotCheck", health: "Health", limit_mm: float | None) -> bool:
    """A calibration also fails if the pipeline would give this frame no depth."""
    distance_m, error_mm, bias_mm = check.samples.distance_m, 1000 * check.error_m, 1000 * check.bias_m
    limit_mm = limit_mm or 1000 * DEFAULT_LIMIT_SHARE * distance_m
    side = "far" if bias_mm > 0 else "near"
    print(f"{title}: mean error {error_mm:.1f} mm at {distance_m:.3f} m; {abs(bias_mm):.1f} mm too {side} on average.")
    if health.withheld:
        print(f"FAILED: {health.message}")
        return False
    print(f"{'passed' if error_mm <= limit_mm else 'FAILED'}: the limit is {limit_mm:.1f} mm.")
    return error_mm <= limit_mm
