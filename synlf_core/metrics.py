"""The paper's depth metrics and the benchmark's disparity metrics."""

import math
from dataclasses import astuple, dataclass

import numpy as np

BAD_PIXEL_PX = 0.07
DELTA1_RATIO = 1.25


def disparity_scores(disparity: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Over the pixels whose truth is known. BadPix is a percentage."""
    error = np.abs(disparity - truth)[np.isfinite(truth)].astype(np.float64)
    return {
        "mae": float(error.mean()),
        "mse_x100": float(100 * np.square(error).mean()),
        **{f"badpix_{limit}": float(100 * (~(error <= limit)).mean()) for limit in (BAD_PIXEL_PX, 0.03, 0.01)},
    }


@dataclass(frozen=True)
class DepthErrors:
    """Sums over pixels, so that adding two pools them."""

    true_pixels: int = 0
    scored_pixels: int = 0
    absolute_m: float = 0.0
    squared_m2: float = 0.0
    relative: float = 0.0
    within_delta1: int = 0

    @classmethod
    def of(cls, depth_m: np.ndarray, truth_m: np.ndarray) -> "DepthErrors":
        """Scores the pixels where both are finite and positive."""
        known = np.isfinite(truth_m) & (truth_m > 0)
        scored = known & np.isfinite(depth_m) & (depth_m > 0)
        depth, truth = depth_m[scored].astype(np.float64), truth_m[scored].astype(np.float64)
        error = np.abs(depth - truth)
        close = np.maximum(depth / truth, truth / depth) < DELTA1_RATIO
        sums = (float(values.sum()) for values in (error, np.square(error), error / truth))
        return cls(int(known.sum()), len(depth), next(sums), next(sums), next(sums), int(close.sum()))

    def __add__(self, other: "DepthErrors") -> "DepthErrors":
        return DepthErrors(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    def summary(self) -> dict[str, float]:
        """NaN where nothing was scored. Coverage is the share of true pixels that got a depth."""
        count = self.scored_pixels or math.nan
        return {
            "mae_mm": 1000 * self.absolute_m / count,
            "rmse_mm": 1000 * math.sqrt(self.squared_m2 / count),
            "absrel_percent": 100 * self.relative / count,
            "delta1_percent": 100 * self.within_delta1 / count,
            "coverage_percent": 100 * self.scored_pixels / (self.true_pixels or math.nan),
        }
