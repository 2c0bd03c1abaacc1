"""Turns light into counts: the colour filter, shot and read noise, the black level and quantisation."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from synlf_core.calibration import BayerPattern

WHITE_EXPOSURE = 0.9  # of full scale, in the middle of the white image
LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Sensor:
    colour: Literal["mono", "rgb"] | BayerPattern = "mono"
    bits: int = 8
    """Up to 8 gives uint8; more gives the low bits of uint16."""
    black_level: float = 0.0
    """In counts."""
    full_well_electrons: float = 15000.0
    """Sets the shot noise. Infinity gives no noise of either kind."""
    read_noise_electrons: float = 5.0

    @property
    def bayer(self) -> BayerPattern | None:
        return None if self.colour == "mono" or self.colour == "rgb" else self.colour

    @property
    def dtype(self) -> type[np.unsignedinteger]:
        return np.uint8 if self.bits <= 8 else np.uint16

    def read(self, radiance: np.ndarray, throughput: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """The counts of a tile that starts at an even row and column. Without `rng`, those of a long average."""
        if self.colour == "rgb":
            light = radiance * throughput[..., None]
        elif self.colour == "mono":
            light = radiance @ LUMINANCE * throughput
        else:
            light = throughput.copy()
            for site, channel in enumerate(self.colour):
                where = slice(site // 2, None, 2), slice(site % 2, None, 2)
                light[where] *= radiance[(*where, "rgb".index(channel))]
        light = np.maximum(light * WHITE_EXPOSURE, 0)
        if rng:
            variance = light / self.full_well_electrons + (self.read_noise_electrons / self.full_well_electrons) ** 2
            light += np.sqrt(variance) * rng.standard_normal(light.shape, np.float32)
        top = 2**self.bits - 1
        return np.rint(self.black_level + light * (top - self.black_level)).clip(0, top).astype(self.dtype)
