"""What the views say about the current disparity. No weights here, and no gradient passes.

Per-pixel values are held as phases, (batch, channel, 4, h, w), because the ConvGRU works on 2x2 blocks.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from synlf_core.geometry.projection import sample_phases, visibility
from synlf_core.geometry.resampling import box3, to_phases
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.cues import pack, refiner_layout
from synlf_core.visdepth.gauss_newton import Solutions, gauss_newton, widen
from synlf_core.visdepth.layers import error_cue, squash, weighted_sum
from synlf_core.visdepth.matte import matte_cues
from synlf_core.visdepth.star import Star, sum_views

Cues = dict[str, Tensor]


class Evidence(NamedTuple):
    cues: Tensor
    """(batch, plane, h, w) in `refiner_layout`, each of about unit size."""
    pixel_steps: Tensor
    """(batch, PIXEL_STEPS, 4, h, w): corrections of the disparity for the network to weigh."""
    block_steps: Tensor
    """(batch, BLOCK_STEPS, h, w): the same, from wider windows."""


def residuals_at(views: Tensor, centre: Tensor, disparity: Tensor, offsets: Tensor) -> Tensor:
    """Side views warped onto the centre, less the centre. `centre` and `disparity` are phases."""
    return sample_phases(views, disparity, offsets).sub_(centre[:, None])


def _fit(residuals: Tensor, seen: Tensor, star: Star) -> tuple[Cues, Tensor]:
    """How well the views match, and a weight for each residual."""
    errors = residuals.abs()
    visible_error = weighted_sum((seen / (seen.sum(1, keepdim=True) + 0.01))[:, :, None], errors.unbind(1))
    arm_errors, side_errors = sum_views(star.means, errors).split([8, 4], 1)
    best_side = side_errors.amin(1, keepdim=True)
    # The z-buffer misses what the estimate has not found yet, so views far worse than the best side count less.
    weights = errors.square_().add_((3 * best_side + 0.005).square_())
    cues = {
        "arm_errors": error_cue(arm_errors),
        "best_side_error": error_cue(best_side),
        "visible_error": error_cue(visible_error),
        "arm_visibility": sum_views(star.means[:8], seen),
        "view_count": seen.new_full((), len(star.views) / 12 - 1).expand_as(seen[:, :1]),
    }
    return cues, weights.reciprocal_().mul_((seen + 0.01)[:, :, None])


def _rival_fit(residuals: Tensor, gap: Tensor, star: Star, diagonals: bool) -> Cues:
    """The same of the rival, in the middle views alone. Uses up `residuals`."""
    errors = residuals.abs_()
    arm_errors = error_cue(sum_views(star.middle_arms, errors) if diagonals else errors)  # else one view on each axis
    return {
        "rival_axis_errors": arm_errors[:, :4],
        "rival_diagonal_errors": arm_errors[:, 4:],
        "best_rival_error": error_cue(errors.amin(1)),
        "small_rival_gap": squash(gap, 0.2),
        "large_rival_gap": squash(gap, 2.0),
    }


def _steps(disparity: Tensor, own: Tensor, pixels: Solutions, blocks: Solutions) -> tuple[Cues, Tensor, Tensor]:
    """The solutions, joined by steps towards the mean of each pixel's and each block's surroundings."""
    level = own.mean(1, keepdim=True)
    pixel_bump = to_phases(box3(disparity) - disparity)[:, None]
    block_bumps = torch.cat([box3(level), widen(level)], 1) - level
    pixel_steps = torch.cat([pixels.steps, pixel_bump.clamp(-0.2, 0.2)], 1)
    block_steps = torch.cat([blocks.steps, block_bumps.clamp(-0.2, 0.2)], 1)
    cues = {
        "pixel_steps": squash(pixel_steps, 0.1),
        "pixel_texture": pixels.texture,
        "pixel_bump": squash(pixel_bump, 0.5),
        "block_steps": squash(block_steps, 0.1),
        "block_texture": blocks.texture,
        "block_bumps": squash(block_bumps, 1.0),
    }
    return cues, pixel_steps, block_steps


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
    residuals = residuals_at(sides, centre, own, offsets)
    rival_residuals = residuals_at(sides[:, :middle], centre, other, offsets[:middle])

    seen = visibility(own.amax(1), offsets / 2)
    cues, weights = _fit(residuals, seen if config.use_visibility else torch.ones_like(seen), star)
    if config.use_matte:
        cues["matte"] = matte_cues(centre, disparity, other, residuals[:, :middle], rival_residuals, offsets[:middle])
    cues |= _rival_fit(rival_residuals, other - own, star, config.diagonal_views > 1)
    pixels, blocks, cues["unexplained"] = gauss_newton(centre, residuals, weights, star, reduction)
    step_cues, *steps = _steps(disparity, own, pixels, blocks)
    return Evidence(pack(refiner_layout(config), cues | step_cues, dtype), *steps)
