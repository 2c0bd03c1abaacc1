"""Views from a centre image and its disparity, with holes filled at random."""

from itertools import product

import numpy as np
import torch
from torch import Tensor

from synlf_core.geometry.projection import forward_project, pixel_grid, sample_views, visibility
from synlf_core.geometry.resampling import dilate, erode
from synlf_core.lightfield import Offset


def splat_disparity(disparity: Tensor, offsets: Tensor) -> Tensor:
    """(batch, view, row, column): the disparity that each view sees, and -inf where it sees what the centre doesn't."""
    z_buffer = forward_project(disparity, offsets).z_buffer
    # A stretched surface cracks, and what lies behind shows through. Closing mends cracks, and keeps holes.
    mended = erode(dilate(z_buffer, 1), 1)
    mended[:, offsets.abs().sum(1) == 0] = disparity[:, None]
    return mended


def splat_colours(images: Tensor, disparity: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    """The paper's views: each sample that wins the z-buffer is shared bilinearly between four pixels.

    Returns (batch, view, channel, row, column) views, and a (batch, view, row, column) mask, False in holes.
    """
    batch, channels, rows, columns = images.shape
    landing = pixel_grid(rows, columns, images.device) - offsets[:, :, None, None] * disparity[:, None, None]
    (x, y), retained = landing.unbind(2), visibility(disparity, offsets)
    with_weight = torch.cat([images, torch.ones_like(images[:, :1])], 1).flatten(2)[:, None]
    sums = images.new_zeros(batch, len(offsets), channels + 1, rows * columns)
    for right, down in product((0, 1), repeat=2):
        column, row = x.floor() + right, y.floor() + down
        inside = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        weight = retained * inside * (1 - (x - column).abs()) * (1 - (y - row).abs())
        target = ((row.long() * columns + column.long()) * inside).flatten(2)[:, :, None].expand_as(sums)
        sums.scatter_add_(3, target, with_weight * weight.flatten(2)[:, :, None])
    colours, weights = sums.unflatten(3, (rows, columns)).split(channels, 2)
    return colours / weights.clamp(min=1e-6), weights[:, :, 0] > 1e-3


def fetch(images: Tensor, view_disparity: Tensor, offsets: Tensor) -> Tensor:
    """(batch, view, channel, row, column): centre `images` as seen at each view's disparity.

    Only the disparity is splatted. Fetching the colours keeps their sub-pixel place without a splat's blur.
    """
    positions = pixel_grid(images.shape[2], images.shape[3], images.device)
    return sample_views(images[:, None].expand(-1, len(offsets), -1, -1, -1), positions, view_disparity, -offsets)


def mirror_background(known: Tensor, offsets: tuple[Offset, ...]) -> Tensor:
    """(batch, view, row, column) flat indices that reflect each hole's background into it, and keep known pixels.

    A hole opens between an object and the background on the side that the view has moved to.
    """
    rows, columns = known.shape[2:]
    pixels = torch.arange(rows * columns, device=known.device).view(rows, columns)
    sources = []
    for view_known, (u, v) in zip(known.unbind(1), offsets, strict=True):
        axis, direction = (-1, u) if abs(u) >= abs(v) else (-2, v)
        size, flips = known.shape[axis], [axis] if direction > 0 else []
        steps = torch.arange(size, device=known.device).unsqueeze(-1 if axis == -2 else 0)
        last_known = torch.where(view_known.flip(flips), steps, -size).cummax(axis).values
        mirrored = torch.where(last_known < 0, steps, (2 * last_known - steps).clamp(min=0))
        sources.append(pixels.flip(flips).expand_as(mirrored).gather(axis, mirrored).flip(flips))
    return torch.stack(sources, 1)


def random_filling(
    rng: np.random.Generator,
    views: Tensor,
    known: Tensor,
    offsets: tuple[Offset, ...],
    black_share: float = 0.07,
    constant_share: float = 0.13,
) -> Tensor:
    """What holes show: black, a constant or mirrored background, so that no one look gives them away."""
    sources = mirror_background(known, offsets).flatten(2)[:, :, None].expand(-1, -1, views.shape[2], -1)
    fillings = views.flatten(3).gather(3, sources).view_as(views)
    for filling, sample, kind in zip(fillings, views, rng.random(len(views)), strict=True):
        if kind < black_share + constant_share:
            filling[:] = sample.mean() * (0 if kind < black_share else rng.uniform(0.2, 2))
    return fillings
