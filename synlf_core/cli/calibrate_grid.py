"""`synlf calibrate grid`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from synlf_core.cli.calibrate_options import non_negative
from synlf_core.cli.calibrate_results import save_with_picture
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
    black.add_argument("--black-level", type=non_negative, metavar="N", help="what a dark pixel reads")
    parser.add_argument(
        "--bayer", type=str.lower, choices=("rggb", "bggr", "gbrg", "grbg", "none"), help="as ROS names it"
    )
    parser.add_argument(
        "--bits", type=int, help="the sensor's bit depth, at either end of 16 (default: the least that fits)"
    )
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="FILE",
        help="the calibration to make, or to update: it keeps the settings that are not given again",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from synlf_core.calibration import load_calibration
    from synlf_core.calibration.changes import describe_changes
    from synlf_core.fitting.lenslets import carry_over, fit_lenslets
    from synlf_core.fitting.pictures import centres_picture
    from synlf_core.lenslet.aperture import largest_square, offsets_of
    from synlf_core.lenslet.lattice import Lattice

    out = args.out.expanduser()
    earlier = load_calibration(out) if out.exists() and out.stat().st_size else None
    paths = args.white or args.scene
    image, dark = _mean_image(paths), _mean_image(args.dark) if args.dark else None
    with naming(paths[0]):
        settings = {"dark": dark, "bayer": args.bayer, "black_level": args.black_level, "bits": args.bits}
        fit = fit_lenslets(image, is_white=bool(args.white), earlier=earlier, **settings)
    with naming(out):
        calibration = carry_over(earlier, fit.calibration) if earlier else fit.calibration
    lattice = Lattice.of(calibration)
    picture = save_with_picture(calibration, out, "grid", centres_picture(image, lattice))

    grid, sensor, offsets = lattice.grid, lattice.sensor, offsets_of(calibration)
    side = largest_square(offsets)
    print(f"Grid: {grid.layout}, pitch {grid.pitch_px:.3f} px, rotation {grid.rotation_deg:.3f} degrees.")
    print(f"Residual: {fit.residual_px:.3f} px (median).")
    print(f"Sensor: {sensor.width_px}x{sensor.height_px}, {sensor.white_level.bit_length()} bits.")
    print(f"Views: {len(offsets)} usable, {grid.view_step_px:g} px apart. The largest square of them is {side}x{side}.")
    if earlier:
        print("Changed:", *describe_changes(earlier, calibration) or ["nothing"], sep="\n  ")
    if sensor.bayer and not (args.bayer or (earlier and earlier.sensor and earlier.sensor.bayer == sensor.bayer)):
        print(f"This is a Bayer mosaic, taken to be {sensor.bayer}. Give --bayer if that is not its pattern.")
    if sensor.white_level > 255 >= image.max():
        print("Its 16-bit pixels hold nothing above 255. If these are 8-bit values, save all frames with 8-bit pixels.")
    if fit.saturated:
        print("The white image is saturated, so vignetting will show in the views. Expose it for less time.")
    print(f"Wrote {out}. Check the centres in {picture}.")


def _mean_image(paths: list[Path]) -> "np.ndarray":
    import numpy as np

    from synlf_core.io.images import read_image
    from synlf_core.lenslet.levels import unused_low_bits

    first = read_image(paths[0])
    if len(paths) == 1:
        return first
    total, unused = first.astype(np.float32), 16
    for path in paths[1:]:
        image = read_image(path)
        if (image.shape, image.dtype) != (first.shape, first.dtype):
            raise SynLFError(f"{path}: its size or bit depth is not that of {paths[0]}. Take all with one setting.")
        total += image
        unused = min(unused, unused_low_bits(first | image) if first.dtype == np.uint16 else 0)
    # The mean keeps the empty low bits, which show that a driver shifts its values to the top.
    return (np.rint(total / len(paths) / 2**unused) * 2**unused).astype(first.dtype)
