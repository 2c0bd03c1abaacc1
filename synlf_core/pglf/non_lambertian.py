"""Appearance that does not move with the surface. The centre view's labels stay the surface's."""

import numpy as np
import torch
from torch import Tensor

from synlf_core.geometry.projection import pixel_grid
from synlf_core.pglf.random_fields import log_uniform, smooth_noise_like
from synlf_core.pglf.splatting import fetch


def recessed_patches(rng: np.random.Generator, disparity: Tensor) -> Tensor:
    """(row, column): how far behind the surface a few small patches seem to lie, as in glass or a mirror."""
    x, y = pixel_grid(disparity.shape[0], disparity.shape[1], disparity.device)
    recess = torch.zeros_like(disparity)
    for _ in range(rng.integers(1, 4)):
        row, column = (int(rng.integers(size)) for size in disparity.shape)
        width, height = (log_uniform(rng, 0.02, 0.08) * min(disparity.shape) for _ in range(2))
        inside = ((x - column) / width).square() + ((y - row) / height).square() < 1
        same_surface = (disparity - disparity[row, column]).abs() < 0.3
        recess[inside & same_surface] = rng.uniform(0.2, 1.5)
    return recess


def add_gloss(
    rng: np.random.Generator, views: Tensor, view_disparity: Tensor, disparity: Tensor, offsets: Tensor
) -> Tensor:
    """Lay sheen and highlights, which slide over the surface from view to view, on the near or the far things."""
    border = disparity.flatten()[int(rng.integers(disparity.numel()))]
    side = rng.choice([1.0, -1.0, 0.0], p=[0.45, 0.15, 0.4])
    glossy = ((view_disparity - border) * float(4 * side) + 1).clamp(0, 1)[:, None]

    sheen = smooth_noise_like(rng, views, log_uniform(rng, 6, 40)) * log_uniform(rng, 0.02, 0.3)
    glints = (smooth_noise_like(rng, views, log_uniform(rng, 3, 14)) - rng.uniform(1.2, 2.5)).clamp(min=0)
    reflection = (sheen + glints * log_uniform(rng, 0.1, 2)).exp()
    behind = log_uniform(rng, 0.15, 4) * (1 if rng.random() < 0.8 else -0.5)
    behind_px = behind * (1 + 0.4 * smooth_noise_like(rng, views, 40))
    moving = fetch(reflection[None, None], (view_disparity - behind_px)[None], offsets)[0]
    return views * (1 + glossy * (moving - 1))
