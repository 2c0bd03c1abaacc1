"""Random numbers and smooth random images, all from one NumPy generator so that a seed fixes a sample."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def smooth_noise(rng: np.random.Generator, rows: int, columns: int, scale_px: float) -> np.ndarray:
    """float32 (row, column) of about unit variance, with features `scale_px` wide."""
    seeds = rng.standard_normal((int(rows / scale_px) + 3, int(columns / scale_px) + 3), np.float32)
    noise = cv2.resize(seeds, None, fx=scale_px, fy=scale_px, interpolation=cv2.INTER_CUBIC)
    top, left = rng.integers(noise.shape[0] - rows + 1), rng.integers(noise.shape[1] - columns + 1)
    return noise[top : top + rows, left : left + columns]


def smooth_noise_like(rng: np.random.Generator, image: Tensor, scale_px: float) -> Tensor:
    """`smooth_noise` at the size of the last two axes of `image`, on its device."""
    return torch.from_numpy(smooth_noise(rng, image.shape[-2], image.shape[-1], scale_px)).to(image.device)
