"""Which views are worth taking from a micro-image."""

import numpy as np
from scipy import ndimage

from synlf_core.calibration import Calibration
from synlf_core.lenslet.lattice import Lattice
from synlf_core.lightfield import square_offsets

MAX_VIEWS_ACROSS = 15
# A dimmer view is cut by the aperture's edge, so its light comes from nearer the centre than its place says.
MIN_BRIGHTNESS = 0.55


def smoothing_passes(view_step_px: float, mosaic: bool) -> int:
    """How often to average neighbouring pixels so that a view gathers its whole step. Two passes erase a mosaic."""
    return max(round((view_step_px**2 - 1) / 3), 2 if mosaic else 0)


def usable_offsets(
    lattice: Lattice, centres_px: np.ndarray, white: np.ndarray | None, black: np.ndarray | float
) -> tuple[tuple[int, int], ...]:
    """The views, row-major, that are bright and clear of the next micro-image, as are their mirror images."""
    grid = lattice.grid
    offsets = np.array(square_offsets(MAX_VIEWS_ACROSS))
    places_px = offsets * grid.view_step_px
    if grid.layout == "hex":
        reach_px = np.hypot(*places_px.T)
    else:
        reach_px = np.abs(places_px @ lattice.basis.T).max(axis=1) / grid.pitch_px
    blur_px = 0.9 * np.sqrt(1 + 0.7 * smoothing_passes(grid.view_step_px, lattice.sensor.bayer is not None))
    usable = reach_px <= grid.pitch_px / 2 - blur_px
    if white is not None:
        some = centres_px[np.random.default_rng(0).integers(len(centres_px), size=2000)]
        x, y = (some + places_px[:, None]).transpose(2, 0, 1)
        green = white if white.ndim == 2 else white[..., 1]
        levels = ndimage.map_coordinates(green, (y, x), float, order=1, mode="nearest").mean(axis=1) - np.mean(black)
        usable &= levels >= MIN_BRIGHTNESS * levels[len(levels) // 2]
    square = usable.reshape(MAX_VIEWS_ACROSS, MAX_VIEWS_ACROSS)
    square = square & square[::-1] & square[:, ::-1] & square[::-1, ::-1]
    return tuple((u, v) for u, v in offsets[(square & square.T).ravel()].tolist())


def offsets_of(calibration: Calibration) -> tuple[tuple[int, int], ...]:
    """The usable views of a calibration's decoder."""
    lattice = Lattice.of(calibration)
    black = lattice.sensor.black_level if calibration.dark is None else calibration.dark
    return usable_offsets(lattice, lattice.centres(), calibration.white, black)


def largest_square(offsets: tuple[tuple[int, int], ...]) -> int:
    """The side of the largest square of views among `usable_offsets`."""
    return max((side for side in range(1, MAX_VIEWS_ACROSS + 1, 2) if {*square_offsets(side)} <= {*offsets}), default=1)
