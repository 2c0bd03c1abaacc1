"""`synlf calibrate depth`"""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from synlf_core.cli.calibrate_options import add_calibration, add_range, calibration_of, number, positive
from synlf_core.cli.calibrate_results import save_depth_fit
from synlf_core.cli.options import add_device
from synlf_core.errors import SynLFError, naming

if TYPE_CHECKING:
    from synlf_core.calibration import Calibration, Camera

MAX_VIEW_DEG = 120


def add_parser(steps: argparse._SubParsersAction) -> None:
    parser = steps.add_parser("depth", help="metric depth, from flat targets at known distances")
    add_calibration(parser)
    parser.add_argument(
        "--plane",
        nargs="+",
        action="extend",
        required=True,
        metavar="IMG METRES",
        help="a flat, textured target and its distance in the middle of the view; give three or more",
    )
    parser.add_argument(
        "--focal-px",
        type=positive,
        metavar="F",
        help="the focal length in pixels of the depth image: the main lens's distance from the lenslets over their "
        "pitch (default: the calibration's)",
    )
    parser.add_argument(
        "--offset-m",
        type=number,
        metavar="M",
        help="how far the entrance pupil lies behind the point you measured from (default: 0, unless five or more "
        "distances clearly show it)",
    )
    add_range(parser)
    add_device(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    planes = _planes(args.plane)

    from synlf_core.device import choose_device
    from synlf_core.fitting.mask_transfer import with_camera
    from synlf_core.fitting.planes import fit_planes

    calibration = calibration_of(args)
    with naming(args.calibration):
        calibration = with_camera(calibration, _camera(calibration, args.focal_px))
    fit = fit_planes(calibration, planes, args.offset_m, choose_device(args.device))
    if fit.found_offset_m is not None:
        print(
            f"The entrance pupil lies {1000 * abs(fit.found_offset_m):.0f} mm "
            f"{'behind' if fit.found_offset_m > 0 else 'in front of'} the point you measured from, and depth is "
            "measured from the pupil. --offset-m 0 would keep your distances as they are."
        )
    elif args.offset_m is None:
        print("The distances were taken to be from the entrance pupil. If they are from the housing, give --offset-m.")
    if not (fit.depth.calibration.depth and fit.depth.calibration.depth.field_curvature_px):
        print("Field curvature is not corrected. For that, let the target fill the view in two captures or more.")
    save_depth_fit(fit.depth, args)


def _planes(words: list[str]) -> list[tuple[Path, float]]:
    remedy = "Give each as --plane IMG METRES, such as --plane near.png 0.5"
    if len(words) % 2:
        raise SynLFError(f"--plane has an image without a distance, or a distance without an image. {remedy}")
    planes = []
    for image, metres in zip(words[::2], words[1::2], strict=True):
        try:
            planes.append((Path(image), positive(metres)))
        except ValueError:
            raise SynLFError(f"{image}: '{metres}' is not a distance in metres. {remedy}") from None
    return planes


def _camera(calibration: "Calibration", focal_px: float | None) -> "Camera":
    """A board's lens is kept. In any other, a new focal length means that distortion is fitted again."""
    from synlf_core.fitting.lens import centred_camera, is_measured
    from synlf_core.lenslet.lattice import Lattice

    known, size = calibration.camera, Lattice.of(calibration).view_size
    if known and is_measured(known, size):
        if focal_px and not math.isclose(known.fx / known.rectified_zoom, focal_px, rel_tol=0.01):
            raise SynLFError(
                f"it holds a measured lens, whose focal length is {known.fx:.1f} px. Leave out --focal-px."
            )
        return known
    if focal_px is None:
        if known is None:
            raise SynLFError("it has no focal length. Give --focal-px, or use `synlf calibrate board`, which finds it.")
        return known
    if 2 * math.degrees(math.atan(size[1] / 2 / focal_px)) > MAX_VIEW_DEG:
        raise SynLFError(
            f"--focal-px {focal_px:g} would make its view of {size[1]} px over {MAX_VIEW_DEG} degrees wide. "
            "Give the focal length in pixels of the depth image, not in millimetres."
        )
    centred = centred_camera(focal_px, size)
    return centred.replace(cx=known.cx, cy=known.cy) if known else centred
