"""Defocus by disparity slices."""

import torch
from torch import Tensor

from synlf_core.geometry.resampling import gaussian_blur

PAPER_BLUR_PER_DISPARITY, PAPER_SLICES = 0.37, 11


def defocus(views: Tensor, view_disparity: Tensor, blur_per_disparity: float, slices: int, focus: float = 0) -> Tensor:
    """Blur (view, channel, row, column) by σ = `blur_per_disparity` · |d - focus|, compositing back to front."""
    low, high = float(view_disparity.min()), float(view_disparity.max())
    width = (high - low) / slices + 1e-6
    slice_of = ((view_disparity - low) / width).floor().clamp(max=slices - 1)[:, None]
    with_alpha = torch.cat([views, torch.ones_like(views[:, :1])], 1)
    composite = torch.zeros_like(with_alpha)
    for index in range(slices):
        sigma_px = blur_per_disparity * abs(low + (index + 0.5) * width - focus)
        layer = gaussian_blur(with_alpha * (slice_of == index), sigma_px)
        composite = torch.addcmul(layer, composite, 1 - layer[:, -1:])
    return composite[:, :-1] / composite[:, -1:]
