"""Filters over the last two axes, from slices: on a CPU that is several times faster than torch's pooling."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F


def pad_edges(image: Tensor, width: int) -> Tensor:
    padded = F.pad(image.reshape(-1, *image.shape[-2:]), (width,) * 4, mode="replicate")
    return padded.view(*image.shape[:-2], *padded.shape[-2:])


def halve(image: Tensor) -> Tensor:
    """The mean of each 2x2 block. Both sides must be even."""
    rows = image[..., 0::2, :] + image[..., 1::2, :]
    return (rows[..., 0::2] + rows[..., 1::2]).mul_(0.25)


def enlarge(image: Tensor, factor: int) -> Tensor:
    """Bilinear enlargement of (batch, channel, row, column)."""
    return F.interpolate(image, scale_factor=factor, mode="bilinear")


def box3(image: Tensor) -> Tensor:
    """The mean of each 3x3 neighbourhood."""
    padded = pad_edges(image, 1)
    rows = (padded[..., :-2, :] + padded[..., 1:-1, :]).add_(padded[..., 2:, :])
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:]).mul_(1 / 9)


def gaussian_blur(image: Tensor, sigma_px: float) -> Tensor:
    radius = math.ceil(2.5 * sigma_px)
    if radius == 0:
        return image
    taps = [math.exp(-0.5 * (step / sigma_px) ** 2) for step in range(-radius, radius + 1)]
    blurred = pad_edges(image, radius)
    for axis in (-2, -1):
        source, size = blurred, image.shape[axis]
        blurred = torch.zeros_like(source.narrow(axis, 0, size))
        for start, tap in enumerate(taps):
            blurred.add_(source.narrow(axis, start, size), alpha=tap / sum(taps))
    return blurred


def dilate(image: Tensor, radius: int) -> Tensor:
    """The maximum of each square neighbourhood."""
    result = pad_edges(image, radius)
    for _ in range(radius):
        result = result[..., :-2, :].maximum(result[..., 1:-1, :]).maximum(result[..., 2:, :])
        result = result[..., :-2].maximum(result[..., 1:-1]).maximum(result[..., 2:])
    return result


def erode(image: Tensor, radius: int) -> Tensor:
    """The minimum of each square neighbourhood."""
    return dilate(-image, radius).neg_()


def gradients(image: Tensor) -> Tensor:
    """(..., 2, row, column): central differences along x and y."""
    padded = pad_edges(image, 1)
    along_x = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    along_y = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    return torch.stack([along_x, along_y], -3).mul_(0.5)


def to_phases(image: Tensor) -> Tensor:
    """(..., 2·h, 2·w) to (..., 4, h, w): the four pixels of each 2x2 block, row-major."""
    return torch.stack([image[..., row::2, column::2] for row in (0, 1) for column in (0, 1)], -3)


def from_phases(phases: Tensor) -> Tensor:
    """The inverse of `to_phases`."""
    return F.pixel_shuffle(phases, 2).squeeze(-3)


def halve_disparity(disparity: Tensor) -> Tensor:
    """Like `halve`, but a block on an edge takes the side that covers most of it, and no value in between."""
    phases = to_phases(disparity)
    mean = phases.mean(-3, keepdim=True)
    wider = to_phases(box3(disparity)).mean(-3, keepdim=True)  # breaks ties
    typical = phases.gather(-3, (phases - 0.9 * mean - 0.1 * wider).abs().min(-3, keepdim=True).indices)
    return torch.where((typical - mean).abs() < 0.04, mean, typical).squeeze(-3)


def double_disparity(disparity: Tensor) -> Tensor:
    """(batch, row, column) at twice the size: bilinear on surfaces, and nearest across edges."""
    smooth = enlarge(disparity[:, None], 2)[:, 0]
    sharp = F.interpolate(disparity[:, None], scale_factor=2)[:, 0]
    return torch.where((smooth - sharp).abs() < 0.1, smooth, sharp)
