"""What a frame says about the camera that took it. Nothing here imports torch."""

import math
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

Level = Literal["ok", "warn", "error"]

DARK, CLIPPED = 0.004, 0.98
MAX_DARK_SHARE, MAX_CLIPPED_SHARE = 0.99, 0.5
_WORDING = {
    "misfit_px": "grid misfit {:.2f} px",
    "misfit_error_percent": "worth {:.2f}% of depth",
    "exposure": "exposure {:.1%}",
    "clipped_share": "clipped {:.1%}",
    "flicker": "flicker ±{:.0%}",
}


@dataclass(frozen=True)
class Health:
    """A figure that could not be measured is NaN."""

    level: Level = "ok"
    message: str = ""
    """The cause and its remedy. Empty when there is nothing to say."""
    misfit_px: float = math.nan
    """From the calibration's lenslet grid to the frame's, in sensor pixels, where they most surely differ."""
    misfit_error_percent: float = math.nan
    """The largest depth error to expect from that misfit in this frame."""
    exposure: float = math.nan
    """The median level of the micro-images' centres: 0 is black and 1 is clipped."""
    clipped_share: float = math.nan
    """Of those centres, from 0 to 1."""
    flicker: float = math.nan
    """The amplitude of the bands that were taken out: 0.1 is ±10%."""
    withheld: bool = False
    """Whether the frame was denied all depth, because its grid is wrong (an "error") or cannot be seen."""

    @property
    def figures(self) -> dict[str, float]:
        """The numbers, by name."""
        return {name: value for name, value in asdict(self).items() if isinstance(value, float)}

    @property
    def summary(self) -> str:
        """The level and what was measured, on one line."""
        figures = self.figures
        parts = [text.format(figures[name]) for name, text in _WORDING.items() if not math.isnan(figures[name])]
        return f"Self-check {self.level.upper()}: {', '.join(parts)}."


def judge_exposure(levels: np.ndarray) -> Health:
    """`levels` is a sample of the centre view, 0 at black and 1 where the sensor clips."""
    ordered = np.sort(levels, axis=None)
    dark, unclipped = np.searchsorted(ordered, (DARK, CLIPPED)) / len(ordered)
    exposure, clipped = min(max(float(ordered[len(ordered) // 2]), 0.0), 1.0), float(1 - unclipped)
    message = ""
    if dark > MAX_DARK_SHARE:
        message = f"The frame is black: its exposure is {exposure:.1%}. Uncap the lens, add light or expose for longer."
    elif clipped > MAX_CLIPPED_SHARE:
        message = f"The frame is saturated: {clipped:.0%} of it is clipped. Shorten the exposure or lower the gain."
    return Health("warn" if message else "ok", message, exposure=exposure, clipped_share=clipped)
