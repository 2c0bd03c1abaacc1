"""What the views say about the current disparity. No weights here, and no gradient passes.

Per-pixel values are held as phases, (batch, channel, 4, h, w), because the ConvGRU works on 2x2 blocks.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from synlf_core.geometry.projection import sample_phases, visibility
from synlf_core.geometry.resampling import box3, enlarge, from_phases, gradients, halve, to_phases
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.layers import error_cue, squash, weighted_sum
from synlf_core.visdepth.matte import MATTE_CUES, matte_cues
from synlf_core.visdepth.star import Star

PIXEL_STEPS = 3
BLOCK_STEPS = 11


def _rival_arms(config: VisDepthConfig) -> int:
    return 8 if config.diagonal_views > 1 else 4


def cue_count(config: VisDepthConfig) -> int:
    return 4 * (19 + _rival_arms(config) + MATTE_CUES * config.use_matte) + 31


class Evidence(NamedTuple):
    cues: Tensor
    """(batch, cue, h, w), each of about unit size."""
    pixel_steps: Tensor
    """(batch, PIXEL_STEPS, 4, h, w): corrections of the disparity for the network to weigh."""
    block_steps: Tensor
    """(batch, BLOCK_STEPS, h, w): the same, from wider windows."""


def _sum_views(matrix: Tensor, values: Tensor) -> Tensor:
    return torch.bmm(matrix.expand(len(values), -1, -1), values.flatten(2)).unflatten(2, values.shape[2:])


def _residuals(views: Tensor, centre: Tensor, disparity: Tensor, offsets: Tensor) -> Tensor:
    """Side views warped onto the centre, less the centre. `centre` and `disparity` are phases."""
    return sample_phases(views, disparity, offsets).sub_(centre[:, None])


def _angular_gradient(residuals: Tensor, weights: Tensor, star: Star) -> tuple[Tensor, Tensor]:
    """The weighted least-squares slope of the residuals over (u, v), and their mean. Uses up `weights`."""
    total = weights.sum(1)
    uu, uv, vv = _sum_views(star.moments[3:], weights).unbind(1)
    plain, u, v = _sum_views(star.moments[:3], weights.mul_(residuals)).unbind(1)
    uu, vv = uu.add(total, alpha=0.1), vv.add(total, alpha=0.1)  # the visible views may lie on one line
    slope = torch.stack([vv * u - uv * v, uu * v - uv * u], 1) / (uu * vv - uv * uv)[:, None]
    return slope, plain / total


def _gauss_newton(angular: Tensor, spatial: Tensor) -> Tensor:
    """(batch, band, 2, 4, h, w): the step's numerator and denominator, for whole and for high-passed images.

    Gloss and uneven gain sit in the low frequencies, and noise in the high ones: the network picks.
    """
    blocks = [slope.mean(2, keepdim=True) for slope in (angular, spatial)]
    terms = angular.new_empty((len(angular), 3, *angular.shape[1:]))
    for band, low in enumerate([None, [box3(block) for block in blocks], blocks]):
        across, along = (angular, spatial) if low is None else (angular - low[0], spatial - low[1])
        for term, slope in enumerate([across, along]):
            terms[:, band, term].copy_(slope[:, 0]).mul_(along[:, 0]).addcmul_(slope[:, 1], along[:, 1])
    return terms


def _solve(terms: Tensor, damping: float) -> tuple[Tensor, Tensor]:
    """The step, and a cue of the texture that it rests on."""
    strength = terms[:, :, 1] + damping
    return (terms[:, :, 0] / strength).clamp_(-1, 1), strength.log_().mul_(0.25).add_(2)


def _widen(blocks: Tensor) -> Tensor:
    return enlarge(box3(halve(halve(blocks))).flatten(1, -3), 4).view_as(blocks)


def gather_evidence(
    views: Tensor,
    disparity: Tensor,
    rival: Tensor,
    star: Star,
    reduction: int,
    config: VisDepthConfig,
    dtype: torch.dtype,
) -> Evidence:
    """Test (batch, row, column) `disparity`, and a `rival` to it, on views reduced `reduction` times."""
    offsets, middle = star.offsets / reduction, star.middle_count
    centre, sides = to_phases(views[:, 0]), views[:, 1:]
    own, other = to_phases(disparity), to_phases(rival)

    seen = visibility(own.amax(1), offsets / 2)
    if not config.use_visibility:
        seen = torch.ones_like(seen)
    residuals = _residuals(sides, centre, own, offsets)
    errors = residuals.abs()
    visible_error = weighted_sum((seen / (seen.sum(1, keepdim=True) + 0.01))[:, :, None], errors.unbind(1))
    arm_errors, side_errors = _sum_views(star.means, errors).split([8, 4], 1)
    best_side = side_errors.amin(1, keepdim=True)
    rival_residuals = _residuals(sides[:, :middle], centre, other, offsets[:middle])
    matte = None
    if config.use_matte:
        matte = matte_cues(centre, disparity, other, residuals[:, :middle], rival_residuals, offsets[:middle])
    rival_errors = rival_residuals.abs_()
    best_rival = rival_errors.amin(1, keepdim=True)
    rival_errors = _sum_views(star.middle_arms[: _rival_arms(config)], rival_errors)
    # The z-buffer misses what the estimate has not found yet, so views far worse than the best side count less.
    weights = torch.addcmul((3 * best_side + 0.005).square_(), residuals, residuals, out=errors)
    weights = torch.div((seen + 0.01)[:, :, None], weights, out=weights)
    angular, mean_residual = _angular_gradient(residuals, weights, star)
    spatial = to_phases(gradients(from_phases(centre + mean_residual))).div_(reduction)  # the mean has less noise

    terms = _gauss_newton(angular, spatial)
    pixel_step, pixel_strength = _solve(terms[:, :2], 2e-5)
    blocks = terms.mean(3)
    block_step, block_strength = _solve(torch.cat([blocks, box3(blocks), _widen(blocks)], 1), 1e-6)

    level = own.mean(1, keepdim=True)
    pixel_bump = to_phases(box3(disparity) - disparity)[:, None]
    block_bump = torch.cat([box3(level), _widen(level)], 1) - level
    pixel_steps = torch.cat([pixel_step, pixel_bump.clamp(-0.2, 0.2)], 1)
    block_steps = torch.cat([block_step, block_bump.clamp(-0.2, 0.2)], 1)

    costs = [arm_errors, best_side, visible_error[:, None], rival_errors[:, :4], best_rival]
    gap = (other - own)[:, None]
    per_pixel = [
        *map(error_cue, costs),
        squash(pixel_steps, 0.1),
        pixel_strength,
        squash(pixel_bump, 0.5),
        squash(gap, 0.2),
        squash(gap, 2.0),
    ]
    per_block = [squash(block_steps, 0.1), block_strength, squash(block_bump, 1.0), _sum_views(star.means[:8], seen)]
    per_block.append(views.new_full((), len(star.views) / 12 - 1).expand_as(level))  # how full the star is
    per_block.append(error_cue(rival_errors[:, 4:]).flatten(1, 2))  # last, so that a network can grow into them
    parts = [cue.flatten(1, 2) for cue in per_pixel] + per_block + ([] if matte is None else [matte.flatten(1, 2)])
    cues = level.new_empty((len(level), cue_count(config), *level.shape[2:]), dtype=dtype)
    for slot, part in zip(cues.split([part.shape[1] for part in parts], 1), parts, strict=True):
        slot.copy_(part)  # joins and converts in one pass
    return Evidence(cues, pixel_steps, block_steps)
