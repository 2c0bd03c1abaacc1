"""What the pipeline gives for one frame."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from synlf_core.calibration import Camera
from synlf_core.geometry.depth import points_from_depth
from synlf_core.health import Health


@dataclass(frozen=True)
class DepthResult:
    """The maps are float32 (row, column), aligned with the centre view."""

    disparity: np.ndarray
    """In pixels per view step. Dense, but for NaN under the calibration's mask."""
    confidence: np.ndarray
    """From 0 to 1."""
    image: np.ndarray
    """The centre view, uint8 RGB."""
    depth: np.ndarray | None
    """Metres: NaN unknown, -Inf too near, +Inf too far. None if the calibration has no depth section."""
    camera: Camera | None
    stage_seconds: dict[str, float]
    health: Health = field(default_factory=Health)

    def blank(self, where: np.ndarray | bool) -> None:
        """Makes these pixels unknown, before the result is handed out."""
        np.copyto(self.confidence, 0, where=where)
        if self.depth is not None:
            np.copyto(self.depth, np.nan, where=where)

    @cached_property
    def points(self) -> np.ndarray | None:
        """(row, column, 3) metres in the optical frame, NaN where the depth is not finite."""
        if self.depth is None or self.camera is None:
            return None
        return points_from_depth(self.depth, self.camera.fx, self.camera.fy, self.camera.cx, self.camera.cy)
