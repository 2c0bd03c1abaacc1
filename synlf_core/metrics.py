"""The paper's depth metrics, the benchmark's disparity metrics, and the right and false shares of a published depth."""

import math
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

BAD_PIXEL_PX = 0.07
DELTA1_RATIO = 1.25
RIGHT_WITHIN = 0.02
"""Of the true depth."""
SURE_CONFIDENCE = 0.99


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


class Verdicts(NamedTuple):
    """Masks (row, column). A pixel whose depth is NaN, or whose truth is unknown, is neither right nor false."""

    scored: np.ndarray
    right: np.ndarray
    false: np.ndarray

    def within(self, region: np.ndarray) -> "Verdicts":
        return Verdicts(*(mask & region for mask in self))


def judge_depth(depth_m: np.ndarray, truth_m: np.ndarray, min_m: float, max_m: float, edge_px: int = 1) -> Verdicts:
    """A depth is right if it fits the truth of a pixel within `edge_px`, so that an edge may take either side.

    -Inf fits a truth nearer than `min_m`, and +Inf one beyond `max_m`.
    """
    scored = np.isfinite(truth_m) & (truth_m > 0)
    padded = np.pad(np.where(scored, truth_m, np.nan), edge_px, mode="edge")
    too_near, too_far, right = np.isneginf(depth_m), np.isposinf(depth_m), np.zeros_like(scored)
    for y, x in np.ndindex(2 * edge_px + 1, 2 * edge_px + 1):
        nearby = padded[y : y + scored.shape[0], x : x + scored.shape[1]]
        right |= np.abs(depth_m / nearby - 1) <= RIGHT_WITHIN
        right |= (too_near & (nearby < min_m)) | (too_far & (nearby > max_m))
    return Verdicts(scored, scored & right, scored & ~right & ~np.isnan(depth_m))


@dataclass(frozen=True)
class VerdictCounts:
    """Numbers of pixels, so that adding two pools them."""

    scored: int = 0
    right: int = 0
    false: int = 0
    sure: int = 0
    sure_and_right: int = 0

    @classmethod
    def of(cls, verdicts: Verdicts, confidence: np.ndarray) -> "VerdictCounts":
        sure = verdicts.within(confidence >= SURE_CONFIDENCE)
        return cls(*(int(mask.sum()) for mask in (*verdicts, sure.scored, sure.right)))

    def __add__(self, other: "VerdictCounts") -> "VerdictCounts":
        return VerdictCounts(*map(sum, zip(astuple(self), astuple(other), strict=True)))

    def summary(self) -> dict[str, float]:
        """NaN where nothing was counted. The last is a share of the sure pixels, and the rest of the scored ones."""
        scored = self.scored or math.nan
        return {
            "right_percent": 100 * self.right / scored,
            "false_percent": 100 * self.false / scored,
            "sure_percent": 100 * self.sure / scored,
            "sure_right_percent": 100 * self.sure_and_right / (self.sure or math.nan),
        }
