"""Telling from the pictures whether a light field's aperture axes agree with the image's."""

import torch
from torch import Tensor

from synlf_core.geometry.resampling import gaussian_blur, gradients

Axes = tuple[tuple[int, int], tuple[int, int]]
UPRIGHT: Axes = ((1, 0), (0, 1))
CANDIDATES: tuple[Axes, ...] = (UPRIGHT, ((1, 0), (0, -1)), ((0, 1), (1, 0)), ((0, 1), (-1, 0)))


def true_view_axes(left: Tensor, right: Tensor, above: Tensor, below: Tensor) -> Axes:
    """The directions in which the views labelled `right` and `below` really lie; UPRIGHT unless it is clear.

    The change across views is the image's gradient times the disparity, so the two are parallel. Reversing both
    axes keeps them so, and only swaps near and far: that cannot be told.
    """
    views = torch.stack([left, right, above, below])
    views = gaussian_blur(views, 1.5) - gaussian_blur(views, 5)
    across = torch.stack([views[1] - views[0], views[3] - views[2]])
    slope = gradients(views.mean(0))
    misfits = []
    for axes in CANDIDATES:
        u, v = torch.einsum("ia,i...->a...", views.new_tensor(axes), across)
        misfits.append(float((u * slope[1] - v * slope[0]).abs().mean()))
    best = min(misfits)
    return CANDIDATES[misfits.index(best)] if best < 0.75 * misfits[0] else UPRIGHT
