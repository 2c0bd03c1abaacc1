"""Taking out what a robot must not plan on. `shift_px` is the disparity times the outermost view's radius."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor

from synlf_core.geometry.resampling import dilate, erode

SPECKLE_STEP_PX = 0.5
"""Neighbours whose shifts differ by more than this are on different surfaces."""
FIXED_POINT = 32


def flying_pixels(shift_px: Tensor, gap_px: float) -> Tensor:
    """Pixels on the slope between two surfaces. One that belongs to either surface has a neighbour on it."""
    return (dilate(shift_px, 1) - shift_px).minimum(shift_px - erode(shift_px, 1)) > gap_px


def speckles(shift_px: np.ndarray, area_px: int) -> np.ndarray:
    """Patches of at most `area_px` pixels that are cut off by NaN or by a step, and the NaN themselves."""
    gone = np.iinfo(np.int16).min
    fixed = np.where(np.isnan(shift_px), gone, shift_px * FIXED_POINT).astype(np.int16)
    return cv2.filterSpeckles(fixed, gone, area_px, SPECKLE_STEP_PX * FIXED_POINT)[0] == gone


def mark_out_of_range(depth_m: Tensor, min_m: float, max_m: float) -> Tensor:
    """-Inf where too near and +Inf where too far, as REP 117 asks."""
    return torch.where(depth_m < min_m, -math.inf, torch.where(depth_m > max_m, math.inf, depth_m))
