"""`synlf calibrate grid`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from synlf_core.cli.calibrate_options import non_negative
from synlf_core.cli.calibrate_results import picture_beside
from synlf_core.errors import SynLFError, naming

if TYPE_CHECKING:
    import numpy as np


def add_parser(steps: argparse._SubParsersAction) -> None:
    parser = steps.add_parser("grid", help="find the lenslet grid, with no hints")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "--white", type=Path, nargs="+", metavar="IMG", help="an even white field; several are averaged"
    )
    source.add_argument("--scene", type=Path, nargs=1, metavar="IMG", help="an ordinary, well lit scene instead")
    black = parser.add_mutually_exclusive_group()
    black.add_argument("--dark", type=Path, nargs="+", metavar="IMG", help="with the lens capped; several are averaged")
    black.add_argument("--black-level", type=non_negative, default=0.0, metavar="N", help="what a dark pixel reads")
    parser.add_argument("--bayer", type=str.lower, choices=("rggb", "bggr", "gbrg", "grbg"), help="as ROS names it")
    parser.add_argument("--bits", type=int, help="the sensor's bit depth (default: the least that fits the image)")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the calibration to make or update")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from synlf_core.calibration import load_calibration, save_calibration
    from synlf_core.fitting.lenslets import carry_over, fit_lenslets
    from synlf_core.fitting.pictures import centres_picture
    from synlf_core.io.images import write_image

    earlier = load_calibration(args.out) if args.out.exists() and args.out.stat().st_size else None
    paths = args.white or args.scene
    image, dark = _mean_image(paths), _mean_image(args.dark) if args.dark else None
    with naming(paths[0]):
        fit = fit_lenslets(
            image, is_white=bool(args.white), dark=dark, bayer=args.bayer, black_level=args.black_level, bits=args.bits
        )
    with naming(args.out):
        calibration = carry_over(earlier, fit.calibration) if earlier else fit.calibration
    save_calibration(calibration, args.out)
    write_image(picture := picture_beside(args.out, "grid"), centres_picture(image, fit.lattice))

    grid, sensor = fit.lattice.grid, fit.lattice.sensor
    print(f"Grid: {grid.layout}, pitch {grid.pitch_px:.3f} px, rotation {grid.rotation_deg:.3f} degrees.")
    print(f"Residual: {fit.residual_px:.3f} px (median).")
    print(f"Sensor: {sensor.width_px}x{sensor.height_px}, {sensor.white_level.bit_length()} bits.")
    print(f"Views: {len(fit.offsets)} usable, {grid.view_step_px:g} px apart.")
    if sensor.bayer and not args.bayer:
        print(f"This is a Bayer mosaic, taken to be {sensor.bayer}. Give --bayer if that is not its pattern.")
    if fit.saturated:
        print("The white image is saturated, so vignetting will show in the views. Expose it for less time.")
    print(f"Wrote {args.out}. Check the centres in {picture}.")


def _mean_image(paths: list[Path]) -> "np.ndarray":
    import numpy as np

    from synlf_core.io.images import read_image

    first = read_image(paths[0])
    if len(paths) == 1:
        return first
    total = first.astype(np.float32)
    for path in paths[1:]:
        image = read_image(path)
        if (image.shape, image.dtype) != (first.shape, first.dtype):
            raise SynLFError(f"{path}: its size or bit depth is not that of {paths[0]}. Take all with one setting.")
        total += image
    return np.rint(total / len(paths)).astype(first.dtype)
