"""Moving pixels between the centre view and the others.

Centre pixel (x, y) with disparity d is at (x - u·d, y - v·d) in view (u, v), and larger d is nearer.
`offsets` is always a float (view, 2) tensor of (u, v).
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from synlf_core.geometry.resampling import to_phases


class Projection(NamedTuple):
    z_buffer: Tensor
    """(batch, view, row, column): the nearest disparity that lands on each view's pixel; -inf in holes."""
    in_front: Tensor
    """(batch, view, row, column): what wins where each centre pixel lands; +inf outside the image."""


def pixel_grid(rows: int, columns: int, device: torch.device) -> Tensor:
    """(2, row, column): each pixel's x and y."""
    x, y = (torch.arange(count, device=device, dtype=torch.float32) for count in (columns, rows))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


def forward_project(disparity: Tensor, offsets: Tensor) -> Projection:
    """Splat a (batch, row, column) centre disparity into every view, keeping the nearest at each pixel."""
    batch, rows, columns = disparity.shape
    source = disparity[:, None]
    # A frame one pixel wide catches all that leaves the image. The extra half makes truncation round.
    x, y = pixel_grid(rows, columns, disparity.device) + 1.5
    x = torch.addcmul(x, source, offsets[:, 0, None, None], value=-1).clamp_(0, columns + 1).int()
    y = torch.addcmul(y, source, offsets[:, 1, None, None], value=-1).clamp_(0, rows + 1).int()
    target = x.add_(y, alpha=columns + 2).clamp_(0, (rows + 2) * (columns + 2) - 1)  # a NaN could be any integer
    target = target.flatten(2).long()

    holes = disparity.new_full((batch, len(offsets), rows, columns), -math.inf)
    framed = F.pad(holes, (1, 1, 1, 1), value=math.inf).flatten(2)
    framed = framed.scatter_reduce_(2, target, source.flatten(2).expand_as(target), "amax")
    z_buffer = framed.unflatten(2, (rows + 2, columns + 2))[..., 1:-1, 1:-1]
    return Projection(z_buffer, framed.gather(2, target).view_as(holes))


def visibility(disparity: Tensor, offsets: Tensor) -> Tensor:
    """(batch, view, row, column): 1 where a view sees the centre pixel, 0 where it is hidden or outside."""
    # A slanted surface lands on itself, but only from under a pixel away.
    reach_px = forward_project(disparity, offsets).in_front.sub_(disparity[:, None])
    reach_px *= offsets.abs().amax(1).clamp(min=1e-6)[:, None, None]
    return reach_px.mul_(-2).add_(2).clamp_(0, 1)


def sample_views(views: Tensor, positions: Tensor, disparity: Tensor, offsets: Tensor) -> Tensor:
    """Read (batch, view, channel, H, W) `views` bilinearly at `positions` - offset·disparity.

    `positions` is (2, row, column), and `disparity` (batch, view or 1, row, column).
    The result is (batch, view, channel, row, column).
    """
    batch, count, _, rows, columns = views.shape
    to_unit = torch.cat([offsets.new_full((1,), 2 / columns), offsets.new_full((1,), 2 / rows)])
    start = (positions + 0.5) * to_unit[:, None, None] - 1
    grid = torch.addcmul(start, disparity[:, :, None], (offsets * -to_unit)[:, :, None, None])
    sampled = F.grid_sample(
        views.flatten(0, 1), grid.flatten(0, 1).permute(0, 2, 3, 1), padding_mode="border", align_corners=False
    )
    return sampled.unflatten(0, (batch, count))


def sample_phases(views: Tensor, disparity: Tensor, offsets: Tensor) -> Tensor:
    """`sample_views` of grey (batch, view, row, column) views at every pixel, from and to 2x2 phases.

    `disparity` is (batch, 4, h, w), and the result (batch, view, 4, h, w).
    """
    positions = to_phases(pixel_grid(views.shape[2], views.shape[3], views.device)).flatten(1, 2)
    sampled = sample_views(views[:, :, None], positions, disparity.flatten(1, 2)[:, None], offsets)
    return sampled.view(*views.shape[:2], *disparity.shape[1:])
