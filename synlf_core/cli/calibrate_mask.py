"""`synlf calibrate mask`"""

import argparse
from pathlib import Path

from synlf_core.cli.calibrate_options import add_calibration, calibration_of, non_negative
from synlf_core.cli.calibrate_results import save_with_picture
from synlf_core.cli.options import add_device
from synlf_core.errors import SynLFError


def add_parser(steps: argparse._SubParsersAction) -> None:
    parser = steps.add_parser("mask", help="hide the gripper, and whatever else is fixed to the camera")
    parser.add_argument("images", type=Path, nargs="+", metavar="IMG", help="raw frames, one for each pose of the arm")
    add_calibration(parser)
    parser.add_argument(
        "--margin-px", type=non_negative, default=3, metavar="N", help="widen the mask by this much (default: 3)"
    )
    parser.add_argument("--add", action="store_true", help="keep the present mask too, as for a gripper that opens")
    add_device(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from synlf_core.device import choose_device
    from synlf_core.fitting.board_detection import centre_view
    from synlf_core.fitting.fixed_parts import MAX_POSES, MIN_POSES, find_fixed_parts, widened
    from synlf_core.fitting.pictures import mask_picture
    from synlf_core.lenslet import LensletDecoder

    calibration, paths = calibration_of(args), list(dict.fromkeys(args.images))
    if not MIN_POSES <= len(paths) <= MAX_POSES:
        raise SynLFError(f"A mask takes {MIN_POSES} to {MAX_POSES} frames, not {len(paths)}. Give one for each pose.")
    decoder = LensletDecoder(calibration, choose_device(args.device))
    views = {path: centre_view(decoder, path) for path in paths}
    mask = widened(find_fixed_parts(views), args.margin_px)
    if not mask.any():
        raise SynLFError(
            f"Nothing stays in place in these frames, so {args.calibration} is unchanged. If the gripper is in view, "
            "light it, and give a scene that is lighter or darker than it."
        )
    if args.add and calibration.mask is not None:
        mask |= calibration.mask
    if mask.all():
        raise SynLFError("The mask would hide the whole view. Give a smaller --margin-px.")
    picture = mask_picture(list(views.values()), mask)
    path = save_with_picture(calibration.replace(mask_image=mask), args.calibration, "masked", picture)
    print(f"The mask hides {mask.mean():.1%} of the view.")
    print(f"Wrote {args.calibration}. Check in {path} that the red covers the gripper, and nothing else.")
