"""What the views say about the current disparity. No weights here, and no gradient passes.

Per-pixel values are held as phases, (batch, channel, 4, h, w), because the ConvGRU works on 2x2 blocks.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from synlf_core.geometry.projection import pixel_grid, sample_views, visibility
from synlf_core.geometry.resampling import box3, enlarge, from_phases, gradients, halve, to_phases
from synlf_core.visdepth.layers import squash
from synlf_core.visdepth.star import Star

PIXEL_STEPS = 3
BLOCK_STEPS = 11
CUES = 4 * 23 + 31


class Evidence(NamedTuple):
    cues: Tensor
    """(batch, CUES, h, w), each of about unit size."""
    pixel_steps: Tensor
    """(batch, PIXEL_STEPS, 4, h, w): corrections of the disparity for the network to weigh."""
    block_steps: Tensor
    """(batch, BLOCK_STEPS, h, w): the same, from wider windows."""


def _sum_views(matrix: Tensor, values: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(values), -1, -1), values.flatten(2)).unflatten(2, values.shape[2:])


def _residuals(views: Tensor, centre: Tensor, disparity: Tensor, offsets: Tensor) -> Tensor:
    """Side views warped onto the centre, less the centre. `centre` and `disparity` are phases."""
    positions = to_phases(pixel_grid(*views.shape[-2:], views.device)).flatten(1, 2)
    warped = sample_views(views[:, :, None], positions, disparity.flatten(1, 2)[:, None], offsets)
    return warped.view(*views.shape[:2], *centre.shape[1:]).sub_(centre[:, None])


def _angular_gradient(residuals: Tensor, weights: Tensor, star: Star) -> tuple[Tensor, Tensor]:
    """The weighted least-squares slope of the residuals over (u, v), and their weighted mean."""
    total, uu, uv, vv = _sum_views(star.moments, weights).unbind(1)
    plain, u, v = _sum_views(torch.cat([star.moments[:1], star.offsets.T]), residuals * weights).unbind(1)
    uu, vv = uu.add(total, alpha=0.1), vv.add(total, alpha=0.1)  # the visible views may lie on one line
    slope = torch.stack([vv * u - uv * v, uu * v - uv * u], 1) / (uu * vv - uv * uv)[:, None]
    return slope, plain / total


def _gauss_newton(angular: Tensor, spatial: Tensor) -> Tensor:
    """(batch, band, 2, 4, h, w): the step's numerator and denominator, for whole and for high-passed images.

    Gloss and uneven gain sit in the low frequencies, and noise in the high ones: the network picks.
    """
    both = torch.stack([angular, spatial], 1)
    blocks = both.mean(3, keepdim=True)
    bands = (both, both - box3(blocks), both - blocks)
    return torch.stack([(band * band[:, 1:]).sum(2) for band in bands], 1)


def _solve(terms: Tensor, damping: float) -> tuple[Tensor, Tensor]:
    """The step, and a cue of the texture that it rests on."""
    strength = terms[:, :, 1] + damping
    return (terms[:, :, 0] / strength).clamp_(-1, 1), strength.log_().mul_(0.25).add_(2)


def _widen(blocks: Tensor) -> Tensor:
    return enlarge(box3(halve(halve(blocks))).flatten(1, -3), 4).view_as(blocks)


def gather_evidence(
    views: Tensor, disparity: Tensor, rival: Tensor, star: Star, reduction: int, use_visibility: bool
) -> Evidence:
    """Test (batch, row, column) `disparity`, and a `rival` to it, on views reduced `reduction` times."""
    offsets, inner = star.offsets / reduction, star.inner_count
    centre, sides = to_phases(views[:, 0]), views[:, 1:]
    own, other = to_phases(disparity), to_phases(rival)

    seen = visibility(own.amax(1), offsets / 2)
    if not use_visibility:
        seen = torch.ones_like(seen)
    residuals = _residuals(sides, centre, own, offsets)
    errors = residuals.abs()
    rival_sides = _sum_views(star.side_mean, _residuals(sides[:, :inner], centre, other, offsets[:inner]).abs_())
    best_side = _sum_views(star.side_mean, errors[:, :inner]).amin(1, keepdim=True)
    # The z-buffer misses what the estimate has not found yet, so views far worse than the best side count less.
    weights = (seen + 0.01)[:, :, None] / torch.addcmul((3 * best_side + 0.005).square_(), residuals, residuals)
    angular, mean_residual = _angular_gradient(residuals, weights, star)
    spatial = to_phases(gradients(from_phases(centre + mean_residual))).div_(reduction)  # the mean has less noise
    visible_error = (errors * seen[:, :, None]).sum(1, keepdim=True) / (seen.sum(1)[:, None, None] + 0.01)

    terms = _gauss_newton(angular, spatial)
    pixel_step, pixel_strength = _solve(terms[:, :2], 2e-5)
    blocks = terms.mean(3)
    block_step, block_strength = _solve(torch.cat([blocks, box3(blocks), _widen(blocks)], 1), 1e-6)

    level = own.mean(1, keepdim=True)
    pixel_bump = to_phases(box3(disparity) - disparity)[:, None]
    block_bump = torch.cat([box3(level), _widen(level)], 1) - level
    pixel_steps = torch.cat([pixel_step, pixel_bump.clamp(-0.2, 0.2)], 1)
    block_steps = torch.cat([block_step, block_bump.clamp(-0.2, 0.2)], 1)

    costs = [_sum_views(star.arm_mean, errors), best_side, visible_error, rival_sides, rival_sides.amin(1, True)]
    gap = (other - own)[:, None]
    per_pixel = [
        torch.cat(costs, 1).add_(0.002).log_().mul_(0.7).add_(2.8),
        squash(pixel_steps, 0.1),
        pixel_strength,
        squash(pixel_bump, 0.5),
        squash(gap, 0.2),
        squash(gap, 2.0),
    ]
    per_block = [squash(block_steps, 0.1), block_strength, squash(block_bump, 1.0), _sum_views(star.arm_mean, seen)]
    per_block.append(views.new_full((), inner / 4 - 2).expand_as(level))  # whether there are diagonal arms
    return Evidence(torch.cat([cue.flatten(1, 2) for cue in per_pixel] + per_block, 1), pixel_steps, block_steps)
