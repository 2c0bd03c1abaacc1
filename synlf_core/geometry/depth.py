"""Disparity, metric depth and points: d = α/Z + β, with Z along the optical axis."""

from typing import TypeVar

import numpy as np
from torch import Tensor

Values = TypeVar("Values", float, np.ndarray, Tensor)


def disparity_from_depth(depth_m: Values, alpha: float, beta: float) -> Values:
    return alpha / depth_m + beta


def depth_from_disparity(disparity: Tensor, alpha: float, beta: float) -> Tensor:
    """+Inf where the disparity is β or less."""
    return alpha / (disparity - beta).clamp_(min=0)


def points_from_depth(depth_m: np.ndarray, fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    """float32 (row, column, 3) in the optical frame, and NaN where the depth is not finite."""
    rows, columns = depth_m.shape
    z = np.where(np.isfinite(depth_m), depth_m, np.float32("nan"))
    x = (np.arange(columns, dtype=np.float32) - cx) / fx
    y = (np.arange(rows, dtype=np.float32)[:, None] - cy) / fy
    return np.stack([z * x, z * y, z], -1)
