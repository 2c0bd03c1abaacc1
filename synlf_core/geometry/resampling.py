"""Filters over the last two axes, mostly from slices: on a CPU that is several times faster than torch's pooling."""

import math
from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional as F


def pad_edges(image: Tensor, width: int) -> Tensor:
    """Repeats the outermost pixels."""
    for axis in (-2, -1) if width else ():
        first, last = (image.narrow(axis, start, 1) for start in (0, image.shape[axis] - 1))
        sizes = [width if index == image.ndim + axis else -1 for index in range(image.ndim)]
        image = torch.cat([first.expand(sizes), image, last.expand(sizes)], axis)
    return image


def shrink(image: Tensor, factor: int) -> Tensor:
    """The mean of each square block. Both sides must be multiples of `factor`."""
    rows = reduce(torch.add, (image[..., start::factor, :] for start in range(factor)))
    return reduce(torch.add, (rows[..., start::factor] for start in range(factor))) / factor**2


def halve(image: Tensor) -> Tensor:
    return shrink(image, 2)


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
    taps = (-0.5 * (torch.arange(-radius, radius + 1, device=image.device) / sigma_px).square()).softmax(0)
    blurred = pad_edges(image.reshape(1, -1, *image.shape[-2:]), radius)
    planes = blurred.shape[1]
    for kernel in (taps[:, None], taps[None]):
        blurred = F.conv2d(blurred, kernel.expand(planes, 1, -1, -1), groups=planes)
    return blurred.view(image.shape)


def dilate(image: Tensor, radius: int) -> Tensor:
    """The maximum of each square neighbourhood."""
    result, reached = pad_edges(image, radius), 0
    while reached < radius:  # three windows side by side make one of three times the width
        step = min(2 * reached + 1, radius - reached)
        for axis in (-2, -1):
            size = result.shape[axis] - 2 * step
            result = reduce(torch.maximum, [result.narrow(axis, start, size) for start in (0, step, 2 * step)])
        reached += step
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


def shifted_phases(image: Tensor, shifts: Sequence[tuple[int, int]]) -> list[Tensor]:
    """For each (x, y) of up to two pixels, the phases of the image as read that far off, with its edges repeated."""
    rows, columns = (side // 2 for side in image.shape[-2:])
    padded = to_phases(pad_edges(image, 2))

    def phase(x: int, y: int) -> Tensor:
        return padded[..., 2 * (y % 2) + x % 2, :, :].narrow(-2, 1 + y // 2, rows).narrow(-1, 1 + x // 2, columns)

    return [torch.stack([phase(x + column, y + row) for row in (0, 1) for column in (0, 1)], -3) for x, y in shifts]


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


def enlarge_disparity(disparity: Tensor, factor: int = 2) -> Tensor:
    """(batch, row, column), enlarged: bilinear on surfaces, and nearest across edges."""
    smooth = enlarge(disparity[:, None], factor)[:, 0]
    sharp = F.interpolate(disparity[:, None], scale_factor=factor)[:, 0]
    return torch.where((smooth - sharp).abs() < 0.1, smooth, sharp)
