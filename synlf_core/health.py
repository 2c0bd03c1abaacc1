"""What a frame says about the camera that took it. Nothing here imports torch."""

import math
from dataclasses import asdict, dataclass
from typing import Literal

Level = Literal["ok", "warn", "error"]


@dataclass(frozen=True)
class Health:
    """A figure that could not be measured is NaN. With "error" the frame has no depth."""

    level: Level = "ok"
    message: str = ""
    """The cause and its remedy. Empty when there is nothing to say."""
    misfit_px: float = math.nan
    """From the calibration's lenslet grid to the frame's, in sensor pixels, where they are farthest apart."""
    misfit_error_percent: float = math.nan
    """The largest depth error to expect from that misfit in this frame."""
    exposure: float = math.nan
    """The median level of the micro-images' centres: 0 is black and 1 is clipped."""
    clipped_share: float = math.nan
    """Of those centres, from 0 to 1."""
    flicker: float = math.nan
    """The amplitude of the bands that were taken out: 0.1 is ±10%."""

    @property
    def figures(self) -> dict[str, float]:
        """The numbers, by name."""
        return {name: value for name, value in asdict(self).items() if name not in ("level", "message")}
