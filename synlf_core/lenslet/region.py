"""A driver's region of interest. Its views are a window of the whole sensor's, pixel for pixel."""

from typing import NamedTuple

import numpy as np

from synlf_core.calibration import Calibration, Sensor
from synlf_core.calibration.polynomials import design_matrix, evaluate, term_count
from synlf_core.errors import SynLFError
from synlf_core.lenslet.lattice import Lattice
from synlf_core.lightfield import check_view_size

Window = tuple[slice, slice]
"""Rows and columns."""

MIN_SIDE_PX = 32
ENLARGE = "Enlarge it."


class Region(NamedTuple):
    """In the pixels of the sensor as it was calibrated."""

    x_px: int
    y_px: int
    width_px: int
    height_px: int

    @classmethod
    def whole(cls, sensor: Sensor) -> "Region":
        return cls(0, 0, sensor.width_px, sensor.height_px)

    def __str__(self) -> str:
        return f"the region of interest of {self.width_px}x{self.height_px} pixels at ({self.x_px}, {self.y_px})"

    @property
    def window(self) -> Window:
        return slice(self.y_px, self.y_px + self.height_px), slice(self.x_px, self.x_px + self.width_px)

    def of(self, sensor: Sensor) -> Sensor:
        """The sensor that these pixels would be on their own. An odd offset changes a mosaic's pattern."""
        x, y, width, height = self
        if min(x, y) < 0 or x + width > sensor.width_px or y + height > sensor.height_px:
            raise SynLFError(
                f"{self} does not lie within the calibration's {sensor.width_px}x{sensor.height_px}. Give x, y, width "
                "and height in those pixels, and calibrate with the whole sensor."
            )
        if min(width, height) < MIN_SIDE_PX:
            raise SynLFError(f"{self} is under the limit of {MIN_SIDE_PX} pixels a side. {ENLARGE}")
        bayer = sensor.bayer and "".join(sensor.bayer[site ^ (2 * (y % 2) + x % 2)] for site in range(4))
        return sensor.replace(width_px=width, height_px=height, bayer=bayer)


def cut_table(
    lattice: Lattice, region: Region, centres_px: np.ndarray, taps: np.ndarray, weights: np.ndarray
) -> tuple[Window, np.ndarray, np.ndarray, np.ndarray]:
    """The window of the views that the region's lenslets fill, and the part of `resampling_table` for it."""
    size = lattice.view_size
    if region == Region.whole(lattice.sensor):
        return (slice(0, size[0]), slice(0, size[1])), centres_px, taps, weights
    centres_px = centres_px - region[:2]
    kept = Lattice(lattice.grid, region.of(lattice.sensor)).is_whole(centres_px)
    window = _rectangle_within(kept[taps].all(axis=1).reshape(size))
    taps, weights = (table.reshape(*size, -1)[window] for table in (taps, weights))
    check_view_size(taps.shape[0], taps.shape[1], str(region), ENLARGE)
    numbers = np.cumsum(kept, dtype=np.int32) - 1
    return window, centres_px[kept], numbers[np.concatenate(taps)], np.concatenate(weights)


def seen_through(calibration: Calibration, window: Window) -> Calibration:
    """Only `depth` and `camera`, for this window of the views."""
    depth, camera, size = calibration.depth, calibration.camera, Lattice.of(calibration).view_size
    if depth and depth.field_curvature_px and window != (slice(0, size[0]), slice(0, size[1])):
        depth = depth.replace(field_curvature_px=_cropped(depth.field_curvature_px, size, window))
    if camera:
        camera = camera.replace(cx=camera.cx - window[1].start, cy=camera.cy - window[0].start)
    return Calibration(depth=depth, camera=camera)


def _cropped(surface: tuple[float, ...], size: tuple[int, int], window: Window) -> list[float]:
    """The same polynomial, with x and y running from -1 to 1 across the window. The fit is exact."""
    rows, columns = (part.stop - part.start for part in window)
    x, y = np.reshape(np.meshgrid(np.linspace(0, columns, 16), np.linspace(0, rows, 16)), (2, -1))
    values = evaluate(surface, x + window[1].start, y + window[0].start, size)
    terms = next(count for count in map(term_count, range(len(surface))) if count >= len(surface))
    return np.linalg.lstsq(design_matrix(np.c_[x, y], (rows, columns), terms), values, rcond=None)[0].tolist()


def _rectangle_within(inside: np.ndarray) -> Window:
    """Pares the side with the least share inside, until all are wholly so."""
    if not inside.any():
        return slice(0, 0), slice(0, 0)
    rows, columns = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
    bounds = [int(rows[0]), int(rows[-1]) + 1, int(columns[0]), int(columns[-1]) + 1]
    while (part := inside[bounds[0] : bounds[1], bounds[2] : bounds[3]]).size:
        shares = [side.mean() for side in (part[0], part[-1], part[:, 0], part[:, -1])]
        if min(shares) == 1:
            break
        worst = int(np.argmin(shares))
        bounds[worst] += -1 if worst % 2 else 1
    return slice(*bounds[:2]), slice(*bounds[2:])
