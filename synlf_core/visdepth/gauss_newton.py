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


class Solutions(NamedTuple):
    steps: Tensor
    texture: Tensor
    """A cue of how much each step rests on."""


def widen(blocks: Tensor) -> Tensor:
    """The mean over about 12x12 blocks."""
    return enlarge(box3(halve(halve(blocks))).flatten(1, -3), 4).view_as(blocks)


def _angular_gradient(residuals: Tensor, weights: Tensor, star: Star) -> tuple[Tensor, Tensor]:
    """The weighted least-squares slope of the residuals over (u, v), and their mean. Uses up `weights`."""
    total = weights.sum(1)
    uu, uv, vv = sum_views(star.moments[3:], weights).unbind(1)
    plain, u, v = sum_views(star.moments[:3], weights.mul_(residuals)).unbind(1)
    uu, vv = uu.add(total, alpha=0.1), vv.add(total, alpha=0.1)  # the visible views may lie on one line
    slope = torch.stack([vv * u - uv * v, uu * v - uv * u], 1) / (uu * vv - uv * uv)[:, None]
    return slope, plain / total


def _normal_equations(angular: Tensor, spatial: Tensor) -> Tensor:
    """(batch, band, 2, 4, h, w): the step's numerator and denominator, for whole and for high-passed images.

    Gloss and uneven gain sit in the low frequencies, and noise in the high ones: the network picks.
    """
    blocks = [slope.mean(2, keepdim=True) for slope in (angular, spatial)]
    smooth = [box3(block) for block in blocks]
    bands = [(angular, spatial), *((angular - low[0], spatial - low[1]) for low in (smooth, blocks))]
    terms = [weighted_sum(slope, along.unbind(1)) for across, along in bands for slope in (across, along)]
    return torch.stack(terms, 1).unflatten(1, (3, 2))


def _solve(terms: Tensor, damping: float) -> Solutions:
    strength = terms[:, :, 1] + damping
    return Solutions((terms[:, :, 0] / strength).clamp_(-1, 1), strength.log_().mul_(0.25).add_(2))


def gauss_newton(
    centre: Tensor, residuals: Tensor, weights: Tensor, star: Star, reduction: int
) -> tuple[Solutions, Solutions]:
    """For each pixel and for each block, from phases. Uses up `weights`."""
    angular, mean_residual = _angular_gradient(residuals, weights, star)
    spatial = to_phases(gradients(from_phases(centre + mean_residual))).div_(reduction)  # the mean has less noise
    terms = _normal_equations(angular, spatial)
    blocks = terms.mean(3)
    return _solve(terms[:, :PIXEL_SOLUTIONS], 2e-5), _solve(torch.cat([blocks, box3(blocks), widen(blocks)], 1), 1e-6)
