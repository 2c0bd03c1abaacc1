"""Whether a calibration can give depth. The pipeline, both nodes and `synlf calibrate` all ask here, without torch."""

from functools import lru_cache

from synlf_core.calibration import Calibration, field_curvature
from synlf_core.errors import SynLFError
from synlf_core.lenslet.aperture import offsets_of
from synlf_core.lenslet.lattice import Lattice
from synlf_core.lenslet.rectification import check_rectifiable, lens_of
from synlf_core.lightfield import check_view_size

MAX_SHIFT_PX = 256
"""Of the outermost view. The search's memory grows with it."""
NARROW_THE_SEARCH = "Raise depth.min_m, and check depth.alpha and depth.beta."


def check_usable(calibration: Calibration, search_remedy: str = NARROW_THE_SEARCH) -> None:
    """Refuses all that a pipeline would, whatever its model."""
    reach = star_reach(decoding_part(calibration))
    if depth := calibration.depth:
        curvature = field_curvature(calibration, *Lattice.of(calibration).view_size)
        least, most = (0.0, 0.0) if curvature is None else (float(curvature.min()), float(curvature.max()))
        far, near = (depth.alpha / depth_m + depth.beta for depth_m in (depth.max_m, depth.min_m))
        check_search(far + least, near + most, reach, search_remedy)


def check_search(low_px: float, high_px: float, reach: int, remedy: str = NARROW_THE_SEARCH) -> None:
    """The disparities are per view step, and the outermost view is `reach` steps from the centre."""
    if max(-low_px, high_px) * reach > MAX_SHIFT_PX:
        raise SynLFError(
            f"searching disparities from {low_px:.4g} to {high_px:.4g} px is beyond this camera's limit of "
            f"±{MAX_SHIFT_PX / reach:.0f} px. {remedy}"
        )


def decoding_part(calibration: Calibration) -> Calibration:
    """The parts of a calibration that decoding reads."""
    unread = dict.fromkeys(("depth", "mount", "mask_image"))
    return calibration.model_copy(update={**unread, "camera": lens_of(calibration.camera)})


@lru_cache(maxsize=1)  # an edit of `depth` alone then reloads at once
def star_reach(decoding: Calibration) -> int:
    """How many steps the usable views reach along an axis or a diagonal. Refuses views that give no depth."""
    rows, columns = Lattice.of(decoding).view_size
    check_view_size(rows, columns, "the grid", "Check the sensor's size and grid.pitch_px.")
    check_rectifiable(decoding.camera, (rows, columns))
    offsets = offsets_of(decoding)
    if (0, 0) not in offsets or sum(u > 0 and v == 0 for u, v in offsets) < 2:
        raise SynLFError(
            "too few usable views: depth needs two on each side of the centre. Open the main lens's aperture, or "
            "lower grid.view_step_px and calibrate depth again."
        )
    return max(u for u, v in offsets if v in (0, u))
