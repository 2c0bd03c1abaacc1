"""Operators of torch, respelled where Inductor's own spelling is slow on a CPU."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten
BILINEAR, BORDER = 0, 1


def _grid_sample(images: Tensor, grid: Tensor, interpolation: int, padding: int, align_corners: bool) -> Tensor:
    """One index serves all four taps, and none needs a mask."""
    count, channels, rows, columns = images.shape
    assert (interpolation, padding, align_corners, channels) == (BILINEAR, BORDER, False, 1)
    x, y = (
        (unit * (size / 2) + (size - 1) / 2).clamp(0, size - 1)
        for unit, size in zip(grid.unbind(-1), (columns, rows), strict=True)
    )
    left, top = x.int().clamp(0, columns - 2), y.int().clamp(0, rows - 2)  # also keeps a NaN within the image
    where = [torch.arange(count, device=images.device)[:, None, None], top * columns + left]
    a, b, c, d = (aten._unsafe_index(images.flatten(1)[:, step:], where) for step in (0, 1, columns, columns + 1))
    upper, lower = a + (b - a) * (x - left), c + (d - c) * (x - left)
    return (upper + (lower - upper) * (y - top))[:, None]


def _cat(tensors: Sequence[Tensor], dim: int = 0) -> Any:
    """In three dimensions. In four or five, Inductor takes a single plane for channels-last, and transposes all."""
    first = tensors[0]
    dim %= first.ndim
    if first.ndim not in (4, 5) or (first.stride(1) == 1 and first.shape[1] > 1 and dim != 1):
        return NotImplemented
    before, after = first.shape[:dim], first.shape[dim + 1 :]
    joined = torch.cat([each.reshape(before.numel(), each.shape[dim], after.numel()) for each in tensors], 1)
    return joined.view(*before, -1, *after)


def _stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    return torch.cat([each.unsqueeze(dim) for each in tensors], dim)


DECOMPOSITIONS = {aten.grid_sampler.default: _grid_sample, aten.cat.default: _cat, aten.stack.default: _stack}
