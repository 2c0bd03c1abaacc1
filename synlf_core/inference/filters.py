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
UNKNOWN = -(2**15)
BLACK, CLIPPED = 0.002, 0.995


def unlit(level: Tensor) -> Tensor:
    """Pixels that are black or clipped, and so were not measured. `level` is 0 at black and 1 at clipping."""
    return (level <= BLACK) | (level >= CLIPPED)


def flying_pixels(shift_px: Tensor, gap_px: float) -> Tensor:
    """Pixels on the slope between two surfaces. One that belongs to either surface has a neighbour on it."""
    return (dilate(shift_px, 1) - shift_px).minimum(shift_px - erode(shift_px, 1)) > gap_px


def fixed_point(shift_px: Tensor, known: Tensor) -> Tensor:
    """The form that `speckles` takes."""
    return torch.where(known, shift_px * FIXED_POINT, UNKNOWN).short()


def speckles(fixed_shift: np.ndarray, area_px: int) -> np.ndarray:
    """The unknown pixels, and patches of at most `area_px` that they or a step cut off. Uses up its input."""
    return cv2.filterSpeckles(fixed_shift, UNKNOWN, area_px, SPECKLE_STEP_PX * FIXED_POINT)[0] == UNKNOWN


def mark_out_of_range(depth_m: Tensor, min_m: float, max_m: float) -> Tensor:
    """-Inf where too near and +Inf where too far, as REP 117 asks."""
    return depth_m.masked_fill(depth_m < min_m, -math.inf).masked_fill_(depth_m > max_m, math.inf)
