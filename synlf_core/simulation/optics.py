"""A thin main lens, a lenslet array at its image plane, and a sensor one lenslet focal length behind that.

Positions on the array and the sensor are turned by 180°, as a camera reads them out, so that pictures are upright.
The optical frame sits at the lens's centre, with x along the sensor's rows.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

RIM_DIMMING = 0.3  # light from the aperture's rim meets the pixels obliquely


@dataclass(frozen=True)
class Rays:
    """The mean ray of each pixel of a tile. At depth Z it has the image position x + parallax_x·(1/Z - inverse_focus).

    Image positions are those of an ideal pinhole at the lens's centre, in lenslets from the axis.
    """

    x: np.ndarray
    y: np.ndarray
    parallax_x: np.ndarray
    """Where the ray crosses the main lens, in metres, times the focal length in lenslets."""
    parallax_y: np.ndarray
    inverse_focus: np.ndarray
    throughput: np.ndarray

    @cached_property
    def bounds(self) -> np.ndarray:
        return np.array([(self.x.min(), self.y.min()), (self.x.max(), self.y.max())])

    def largest_shift(self, *inverse_depths: float) -> float:
        parallax, focus = self._extremes
        return float(parallax * np.abs(np.subtract.outer(inverse_depths, focus)).max())

    @cached_property
    def _extremes(self) -> tuple[float, tuple[float, float]]:
        parallax = max(np.abs(self.parallax_x).max(), np.abs(self.parallax_y).max())
        return parallax, (self.inverse_focus.min(), self.inverse_focus.max())


@dataclass(frozen=True)
class Optics:
    """By default a 75 mm f/1.2 lens on a 12-megapixel full-frame sensor. Fewer lenslets keep the field of view."""

    lenslets: tuple[int, int] = (288, 384)
    """The sensor's height and width, in pitches."""
    layout: Literal["rect", "hex"] = "rect"
    pitch_px: float = 10.6
    """The distance between neighbouring micro-images' centres."""
    rotation_deg: float = 0.3
    """From the sensor's x axis towards its y axis (clockwise on screen) to the rows of lenslets."""
    grid_shift_px: tuple[float, float] = (1.3, -2.1)
    """(x, y) from the sensor's middle to the centre of a micro-image."""
    axis_shift_px: tuple[float, float] = (0.0, 0.0)
    """(x, y) from the sensor's middle to the optical axis."""
    inverted: bool = False
    """Whether each micro-image is turned by 180°, as behind a relay lens."""
    sensor_width_m: float = 0.036
    focal_length_m: float = 0.075
    f_number: float = 1.2
    focus_m: float = 0.66
    fill: float = 0.98
    """A micro-image's diameter over the pitch. With the f-number it sets the lenslets' focal length."""
    vignetting: float = 0.25
    """The share of the light that is lost in the corners."""
    distortion: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    """OpenCV's k1, k2, p1, p2."""
    field_curvature_px: float = 0.0
    """The disparity that a curved focal surface adds in the corners. It grows as the radius squared."""

    @property
    def sensor_size(self) -> tuple[int, int]:
        """Rows and columns of pixels, both even."""
        rows, columns = (2 * round(count * self.pitch_px / 2) for count in self.lenslets)
        return rows, columns

    @property
    def pixel_m(self) -> float:
        return self.sensor_width_m / self.sensor_size[1]

    @property
    def array_distance_m(self) -> float:
        return 1 / (1 / self.focal_length_m - 1 / self.focus_m)

    @property
    def lenslet_focal_m(self) -> float:
        aperture_m = self.focal_length_m / self.f_number
        return self.fill * self.pitch_px * self.pixel_m * self.array_distance_m / aperture_m

    @property
    def lenslet_pitch_m(self) -> float:
        """A little under the micro-images' pitch, because chief rays diverge."""
        return self.pitch_px * self.pixel_m / (1 + self.lenslet_focal_m / self.array_distance_m)

    @property
    def focal_lenslets(self) -> float:
        """The pinhole focal length of an image with one pixel a pitch."""
        return self.array_distance_m / self.lenslet_pitch_m

    @property
    def baseline_m(self) -> float:
        """The step across the aperture from one pixel under a lenslet to the next."""
        return self.pixel_m * self.array_distance_m / self.lenslet_focal_m

    @property
    def alpha(self) -> float:
        """Of d = α/Z + β, with d in pitches for a view step of one sensor pixel."""
        return self.baseline_m * self.focal_lenslets

    @property
    def beta(self) -> float:
        return -self.alpha / self.focus_m

    @property
    def origin_px(self) -> np.ndarray:
        """(x, y) of a micro-image's centre. Pixel centres are at whole numbers."""
        return (np.array(self.sensor_size[::-1]) - 1) / 2 + self.grid_shift_px

    @property
    def axis_px(self) -> np.ndarray:
        return self.origin_px - self.grid_shift_px + self.axis_shift_px

    @property
    def field_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest image position (x, y) that a lenslet looks at."""
        x, y = self._lenslet_table[:2]
        return np.array([x.min(), y.min()]), np.array([x.max(), y.max()])

    def inverse_focus(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """1/Z of the surface that is sharp on the array, at these image positions."""
        return 1 / self.focus_m - self.field_curvature_px / self.alpha * self._radius_squared(x, y)

    def trace(self, rows: range, columns: range) -> Rays:
        """Follow a tile of pixels through their lenslets and the main lens."""
        along, across = self._to_array(np.array(columns)[None, :], np.array(rows)[:, None])
        along, across = along.astype(np.float32), across.astype(np.float32)
        row, column, off_x, off_y = self._nearest_lenslet(along, across)
        rows_each_way, columns_each_way = self._table_reach
        index = ((row + rows_each_way) * (2 * columns_each_way + 1) + column + columns_each_way).astype(np.intp)
        x, y, inverse_focus, gain = self._lenslet_table.take(index, axis=1)

        # The sensor is at the lenslets' focus, so a pixel sees one patch of the aperture, whose rim may cut it.
        radius_px = np.hypot(off_x, off_y) * self.pitch_px
        lit, inward = self._rim_table.take((radius_px * 64 + 0.5).astype(np.intp), axis=1, mode="clip")
        scale = inward * ((-1 if self.inverted else 1) * self.pitch_px * self.alpha)
        return Rays(x, y, *_turn(off_x * scale, off_y * scale, self.rotation_deg), inverse_focus, gain * lit)

    @property
    def _lattice(self) -> tuple[float, float]:
        """The distance between rows, and the shift of every other row, in pitches."""
        return (3**0.5 / 2, 0.5) if self.layout == "hex" else (1.0, 0.0)

    def _to_array(self, x_px: np.ndarray, y_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sensor positions in pitches from the origin, along and across the rows of lenslets."""
        x, y = (x_px - self.origin_px[0]) / self.pitch_px, (y_px - self.origin_px[1]) / self.pitch_px
        return _turn(x, y, -self.rotation_deg)

    def _nearest_lenslet(self, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        """Its row and column, and the position from its centre."""
        spacing, stagger = self._lattice
        candidates = []
        for parity in (0, 1):
            row = 2 * np.rint((across / spacing - parity) / 2) + parity
            column = np.rint(along - stagger * parity)
            candidates.append(np.stack([row, column, along - column - stagger * parity, across - row * spacing]))
        even, odd = candidates
        return np.where(even[2] ** 2 + even[3] ** 2 <= odd[2] ** 2 + odd[3] ** 2, even, odd)

    def _radius_squared(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """1 in the corners."""
        return (x**2 + y**2) * (4 / (self.lenslets[0] ** 2 + self.lenslets[1] ** 2))

    @cached_property
    def _table_reach(self) -> tuple[int, int]:
        rows, columns = self.sensor_size
        along, across = self._to_array(np.array([[0, columns]]), np.array([[0], [rows]]))
        return int(np.abs(across).max() / self._lattice[0]) + 2, int(np.abs(along).max()) + 2

    @cached_property
    def _lenslet_table(self) -> np.ndarray:
        """For each lenslet: the image position (x, y) conjugate to it, 1/Z there, and its share of the light."""
        row, column = np.meshgrid(*(np.arange(-reach, reach + 1) for reach in self._table_reach), indexing="ij")
        spacing, stagger = self._lattice
        centres = np.stack(_turn(column + stagger * (row % 2), row * spacing, self.rotation_deg), -1)
        centres += (self.origin_px - self.axis_px) / self.pitch_px
        lens = np.diag([self.focal_lenslets, self.focal_lenslets, 1])
        x, y = cv2.undistortPoints(centres.reshape(-1, 1, 2), lens, np.array(self.distortion), P=lens)[:, 0].T
        gain = (1 - self.vignetting) ** self._radius_squared(x, y)
        return np.array([x, y, self.inverse_focus(x, y), gain], np.float32)

    @cached_property
    def _rim_table(self) -> np.ndarray:
        """By 64ths of a pixel from a micro-image's centre: the light on a pixel, and its centroid over its radius."""
        radius = np.arange(int(self.pitch_px * 64))[:, None, None] / 64
        within = (np.arange(32) - 15.5) / 32
        x, y = radius + within[None, :], within[:, None]
        rim = (x**2 + y**2) / (self.fill * self.pitch_px / 2) ** 2
        light = (rim < 1) * (1 - RIM_DIMMING * rim)
        lit = light.mean((1, 2))
        return np.array([lit, (light * x).mean((1, 2)) / (lit * radius.ravel() + 1e-9)], np.float32)


def _turn(x: np.ndarray, y: np.ndarray, angle_deg: float) -> tuple[np.ndarray, np.ndarray]:
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    return cos * x - sin * y, sin * x + cos * y
