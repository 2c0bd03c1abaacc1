"""A first calibration from the optics' nominal values, by the thin-lens equations."""

import math

from synlf_core.calibration import Calibration, Depth
from synlf_core.errors import SynLFError
from synlf_core.fitting.lens import centred_camera
from synlf_core.fitting.mask_transfer import with_camera
from synlf_core.lenslet.lattice import Lattice

PIXEL_RANGE_M = (0.3e-6, 100e-6)
F_NUMBER_RANGE = (0.5, 400)  # of a lenslet: a wavefront sensor's are f/60 and slower, and a wrong unit is off by 1000
MIN_FOCAL_M = 0.001
MAX_FOCUS_M = 25
SEARCH_PX = 4


def from_datasheet(
    calibration: Calibration,
    *,
    pixel_m: float,
    focal_m: float,
    lenslet_focal_m: float,
    focus_m: float,
    inverted: bool = False,
) -> Calibration:
    """`focus_m` is from the entrance pupil, and may be infinite."""
    lattice = Lattice.of(calibration)
    if not PIXEL_RANGE_M[0] < pixel_m < PIXEL_RANGE_M[1]:
        raise SynLFError(f"No sensor has pixels of {pixel_m * 1e6:g} µm. Give --pixel-um in micrometres.")
    f_number = lenslet_focal_m / (lattice.grid.pitch_px * pixel_m)
    if not F_NUMBER_RANGE[0] < f_number < F_NUMBER_RANGE[1]:
        raise SynLFError(
            f"The lenslets would be f/{f_number:.3g}, outside the limits of f/{F_NUMBER_RANGE[0]} to "
            f"f/{F_NUMBER_RANGE[1]}. Check --pixel-um, and give --lenslet-focal-um in micrometres."
        )
    if not max(lenslet_focal_m, MIN_FOCAL_M) < focal_m < focus_m:
        raise SynLFError(
            "The main lens's focal length must be above 1 mm and the lenslets', and below the distance in focus. "
            "Give --focal-mm in millimetres and --focus-m in metres."
        )
    if MAX_FOCUS_M < focus_m < math.inf:
        raise SynLFError(f"A focus at {focus_m:g} m is beyond {MAX_FOCUS_M} m. Give --focus-m in metres, or inf.")
    array_distance_m = 1 / (1 / focal_m - 1 / focus_m)
    # Chief rays diverge, so the micro-images are a little farther apart than their lenslets.
    lenslet_pitch_m = lattice.grid.pitch_px * pixel_m / (1 + lenslet_focal_m / array_distance_m)
    focal_px = array_distance_m / lenslet_pitch_m
    alpha = focal_px * lattice.grid.view_step_px * pixel_m * array_distance_m / lenslet_focal_m
    focus_px = alpha / focus_m  # the range is SEARCH_PX either side of the focus, but stops short of infinity
    min_m, max_m = alpha / (focus_px + SEARCH_PX), alpha / max(focus_px - SEARCH_PX, 0.3 * (focus_px or SEARCH_PX))
    min_m, max_m = (float(f"{distance_m:.4g}") for distance_m in (min_m, max_m))
    return with_camera(calibration, centred_camera(round(focal_px, 3), lattice.view_size)).replace(
        grid=lattice.grid.replace(inverted=inverted),
        depth=Depth(alpha=round(alpha, 6), beta=0.0 - round(focus_px, 6), min_m=min_m, max_m=max_m),
    )
