"""Closed-form corrections of a disparity, from how the warped views' residuals vary over the aperture."""

from typing import NamedTuple

import torch
from torch import Tensor

from synlf_core.geometry.resampling import box3, enlarge, from_phases, gradients, halve, to_phases
from synlf_core.visdepth.layers import weighted_sum
from synlf_core.visdepth.star import Star, sum_views

PIXEL_SOLUTIONS, BLOCK_SOLUTIONS = 2, 9
"""Two frequency bands for a pixel; three bands in each of three windows for a block."""
PIXEL_STEPS, BLOCK_STEPS = PIXEL_SOLUTIONS + 1, BLOCK_SOLUTIONS + 2
"""With the steps that only smooth."""
UNEXPLAINED_CUES = 6


class Solutions(NamedTuple):
    steps: Tensor
    texture: Tensor
    """A cue of how much each step rests on."""


def widen(blocks: Tensor) -> Tensor:
    """The mean over about 12x12 blocks."""
    return enlarge(box3(halve(halve(blocks))).flatten(1, -3), 4).view_as(blocks)


def _angular_gradient(residuals: Tensor, weights: Tensor, star: Star) -> tuple[Tensor, Tensor, Tensor]:
    """The least-squares slope of the residuals over (u, v), their mean, and the total weight. Uses up `weights`."""
    total = weights.sum(1)
    uu, uv, vv = sum_views(star.moments[3:], weights).unbind(1)
    plain, u, v = sum_views(star.moments[:3], weights.mul_(residuals)).unbind(1)
    uu, vv = uu.add(total, alpha=0.1), vv.add(total, alpha=0.1)  # the visible views may lie on one line
    slope = torch.stack([vv * u - uv * v, uu * v - uv * u], 1) / (uu * vv - uv * uv)[:, None]
    return slope, plain / total, total


def _normal_equations(angular: Tensor, spatial: Tensor) -> Tensor:
    """(batch, band, 3, 4, h, w): the step's numerator, its denominator and the slope's energy, in each band.

    Gloss and uneven gain sit in the low frequencies, and noise in the high ones: the network picks.
    """
    blocks = [slope.mean(2, keepdim=True) for slope in (angular, spatial)]
    smooth = [box3(block) for block in blocks]
    bands = [(angular, spatial), *((angular - low[0], spatial - low[1]) for low in (smooth, blocks))]
    pairs = [pair for across, along in bands for pair in ((across, along), (along, along), (across, across))]
    return torch.stack([weighted_sum(first, second.unbind(1)) for first, second in pairs], 1).unflatten(1, (3, 3))


def _solve(terms: Tensor, damping: float) -> Solutions:
    strength = terms[:, :, 1] + damping
    return Solutions((terms[:, :, 0] / strength).clamp_(-1, 1), strength.log_().mul_(0.25).add_(2))


def _unexplained(terms: Tensor, precision: Tensor) -> Tensor:
    """A cue of the slope that no step removes, against the noise. Gloss leaves one, and so does a second layer."""
    across, along, energy = terms.unbind(2)
    left = (energy - across.square() / (along + 1e-7)).clamp_(min=0).mul_(box3(precision))
    cue = left.add_(0.002).log_().mul_(0.8).add_(2.5)
    return torch.cat([cue, 2 * widen(cue)], 1)


def gauss_newton(
    centre: Tensor, residuals: Tensor, weights: Tensor, star: Star, reduction: int
) -> tuple[Solutions, Solutions, Tensor]:
    """For each pixel and for each block, from phases; and what each block's leave unexplained. Uses up `weights`."""
    angular, mean_residual, total_weight = _angular_gradient(residuals, weights, star)
    spatial = to_phases(gradients(from_phases(centre + mean_residual))).div_(reduction)  # the mean has less noise
    terms = _normal_equations(angular, spatial)
    blocks = terms.mean(3)
    near = box3(blocks)
    windows = torch.cat([blocks[:, :, :2], near[:, :, :2], widen(blocks[:, :, :2].contiguous())], 1)
    unexplained = _unexplained(near, total_weight.mean(1, keepdim=True))
    return _solve(terms[:, :PIXEL_SOLUTIONS], 2e-5), _solve(windows, 1e-6), unexplained
