"""Between places on the sensor and the lattice, where lenslet (i, j) is the i-th along row j.

Points are arrays whose last axis is (x, y) or (i, j). Each hexagonal row starts half a pitch after the one before.
"""

import math
from dataclasses import dataclass

import numpy as np

from synlf_core.calibration import Calibration, Grid, Sensor
from synlf_core.calibration.model import view_size
from synlf_core.calibration.polynomials import evaluate
from synlf_core.errors import SynLFError

MAX_COVERING_LENSLETS = 25_000_000


@dataclass(frozen=True)
class Lattice:
    grid: Grid
    sensor: Sensor

    @classmethod
    def of(cls, calibration: Calibration) -> "Lattice":
        if calibration.grid is None or calibration.sensor is None or calibration.grid.origin_px is None:
            raise SynLFError(
                "A raw frame needs a calibration with `sensor`, `grid` and `grid.origin_px`. "
                "Make one with `synlf calibrate grid`."
            )
        return cls(calibration.grid, calibration.sensor)

    @property
    def basis(self) -> np.ndarray:
        """Its two rows are the steps on the sensor for i and for j."""
        angles = np.radians(self.grid.rotation_deg + np.array([0, 60 if self.grid.layout == "hex" else 90]))
        return self.grid.pitch_px * np.stack([np.cos(angles), np.sin(angles)], axis=-1)

    @property
    def view_size(self) -> tuple[int, int]:
        return view_size(self.sensor, self.grid)

    def to_sensor(self, indices: np.ndarray) -> np.ndarray:
        regular = indices @ self.basis + self.grid.origin_px
        return regular + self._distortion(regular)

    def from_sensor(self, points_px: np.ndarray) -> np.ndarray:
        """Fractional (i, j). The distortion is so gentle that two steps invert it."""
        regular = points_px - self._distortion(points_px - self._distortion(points_px))
        return (regular - self.grid.origin_px) @ np.linalg.inv(self.basis)

    def covering_indices(self) -> np.ndarray:
        """A block (j, i, 2) of consecutive lenslets that reaches beyond the sensor on every side."""
        corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * (self.sensor.width_px, self.sensor.height_px)
        reached = self.from_sensor(corners.astype(float))
        spans = [np.arange(math.floor(axis.min()) - 2, math.ceil(axis.max()) + 3) for axis in reached.T]
        if math.prod(map(len, spans)) > MAX_COVERING_LENSLETS:
            raise SynLFError(
                f"Covering the sensor takes more than the limit of {MAX_COVERING_LENSLETS // 10**6} million lenslets. "
                "Check the sensor's size, grid.pitch_px and grid.rotation_deg."
            )
        return np.stack(np.meshgrid(*spans), axis=-1)

    def is_whole(self, centres_px: np.ndarray) -> np.ndarray:
        """Whether the sensor holds each micro-image, but for its rim."""
        margin = self.grid.pitch_px / 2 - 1
        x, y = centres_px[..., 0], centres_px[..., 1]
        return (np.minimum(x, self.sensor.width_px - 1 - x) >= margin) & (
            np.minimum(y, self.sensor.height_px - 1 - y) >= margin
        )

    def centres(self) -> np.ndarray:
        """(lenslet, 2): every whole micro-image's centre, row by row."""
        centres_px = self.to_sensor(self.covering_indices())
        return centres_px[self.is_whole(centres_px)]

    def _distortion(self, points_px: np.ndarray) -> np.ndarray:
        size = (self.sensor.height_px, self.sensor.width_px)
        # A polynomial runs wild beyond the sensor, where it was never fitted.
        x, y = points_px[..., 0].clip(0, size[1]), points_px[..., 1].clip(0, size[0])
        surfaces = (self.grid.distortion_x_px, self.grid.distortion_y_px)
        return np.stack([evaluate(surface, x, y, size) for surface in surfaces], axis=-1)
