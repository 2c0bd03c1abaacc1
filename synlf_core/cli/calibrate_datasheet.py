"""`synlf calibrate datasheet`"""

import argparse

from synlf_core.cli.calibrate_options import add_calibration, add_range, calibration_of, positive, with_range
from synlf_core.cli.calibrate_results import print_model
from synlf_core.errors import SynLFError


def add_parser(steps: argparse._SubParsersAction) -> None:
    parser = steps.add_parser("datasheet", help="rough metric depth, from the optics' nominal values")
    add_calibration(parser)
    for flag, meaning in (
        ("--pixel-um", "the sensor's pixel pitch"),
        ("--lenslet-focal-um", "the lenslets' focal length"),
        ("--focal-mm", "the main lens's focal length"),
    ):
        parser.add_argument(flag, type=positive, required=True, metavar=flag[-2:].upper(), help=meaning)
    parser.add_argument("--focus-m", type=float, required=True, metavar="M", help="the distance in focus, or inf")
    parser.add_argument("--inverted", action="store_true", help="give this if near and far come out swapped")
    parser.add_argument("--replace", action="store_true", help="overwrite the calibration's depth and camera")
    add_range(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from synlf_core.calibration import save_calibration
    from synlf_core.fitting.datasheet import from_datasheet

    calibration = calibration_of(args)
    if (calibration.depth or calibration.camera) and not args.replace:
        raise SynLFError(
            f"{args.calibration}: it already has depth or camera values, which may have been measured. "
            "Give --replace to overwrite them."
        )
    calibration = from_datasheet(
        calibration,
        pixel_m=args.pixel_um / 1e6,
        focal_m=args.focal_mm / 1e3,
        lenslet_focal_m=args.lenslet_focal_um / 1e6,
        focus_m=args.focus_m,
        inverted=args.inverted,
    )
    calibration = with_range(calibration, args)
    save_calibration(calibration, args.calibration)
    print_model(calibration)
    print(f"Wrote {args.calibration}. Nothing was measured: run `synlf calibrate board` before a robot moves on it.")
