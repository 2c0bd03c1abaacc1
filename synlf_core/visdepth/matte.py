"""How much of each pixel the nearer of its two disparities covers.

Views that look past an edge show the background behind a pixel. A pixel differs from that background in proportion
to its coverage, and a neighbour that is wholly covered gives the scale.
"""

import torch
from torch import Tensor, nn

from synlf_core.geometry.projection import sample_phases
from synlf_core.geometry.resampling import box3, dilate, from_phases, to_phases
from synlf_core.visdepth.layers import ToPlanes, error_cue, squash

MATTE_CUES = 14


def _background_seen(disparity: Tensor, near: Tensor, far: Tensor, offsets: Tensor) -> Tensor:
    """(batch, view, 4, h, w): 1 where nothing at `near` stands between a view and the point at `far`."""
    in_the_way = sample_phases(disparity[:, None].expand(-1, len(offsets), -1, -1), (far - near)[:, 0], offsets)
    return in_the_way.sub_(far).div_(-0.4 * (near - far) - 0.05).add_(1.2).clamp_(0.001, 1)


def matte_cues(
    centre: Tensor, disparity: Tensor, rival: Tensor, own_residuals: Tensor, rival_residuals: Tensor, offsets: Tensor
) -> Tensor:
    """(batch, MATTE_CUES, 4, h, w). `centre`, `rival` and the (batch, view, ...) residuals are phases."""
    own, other = to_phases(disparity)[:, None], rival[:, None]
    side, is_near = squash(own - other, 0.2), (own > other).float()
    far_residuals = torch.lerp(own_residuals, rival_residuals, is_near)
    near_error = torch.lerp(rival_residuals, own_residuals, is_near).abs_().mean(1, keepdim=True)
    seen = _background_seen(disparity, own.maximum(other), own.minimum(other), offsets)
    total = seen.sum(1, keepdim=True)
    far_residuals *= seen
    residual = far_residuals.sum(1, keepdim=True) / total
    far_error = far_residuals.abs_().sum(1, keepdim=True) / total

    # Gloss shifts the background's residuals together, and noise scatters them: pixels on it tell how much.
    on_background = (side < 0.3) + 0.01

    def background_mean(values: Tensor) -> Tensor:
        sums = box3(box3(torch.cat([values * on_background, on_background], 1).mean(2, keepdim=True)))
        return sums[:, :1] / sums[:, 1:]

    residuals = torch.cat([residual, residual - background_mean(residual.clamp(-0.1, 0.1))], 1)
    noise = background_mean(residuals[:, 1:].abs().clamp_(max=0.1))
    contrast = from_phases(residuals.expm1().abs_().mul_(centre[:, None].exp()))  # light mixes linearly
    covered = torch.cat([dilate(contrast[:, :1], 1), dilate(contrast[:, 1:], 2)], 1)
    coverage = to_phases(2 * contrast / (covered + 0.003) - 1)

    errors = error_cue(torch.cat([residuals.abs(), near_error, far_error, noise.expand_as(own)], 1))
    for_near = torch.cat([coverage, errors[:, 3:4] - errors[:, 2:3], errors[:, 1:2] - errors[:, 4:]], 1)
    return torch.cat([errors[:, :4], for_near, for_near * side, side, 2 * total / len(offsets) - 1], 1)


class MatteHead(nn.Module):
    """A small network for each pixel, shared by the four of a block, that adds to its vote for the rival."""

    def __init__(self, channels: int, width: int = 24) -> None:
        super().__init__()
        self.block = ToPlanes(channels, [1.0] * width)
        self.pixel = nn.Linear(MATTE_CUES, width, bias=False)
        self.vote = nn.Linear(width, 1, bias=False)
        nn.init.zeros_(self.vote.weight)

    def forward(self, cues: Tensor, features: Tensor) -> Tensor:
        """(batch, 4, h, w)"""
        hidden = torch.bmm(self.pixel.weight.expand(len(cues), -1, -1), cues.flatten(2)).unflatten(2, cues.shape[2:])
        hidden = (hidden + self.block(features).to(hidden.dtype)[:, :, None]).relu_()
        votes = torch.bmm(self.vote.weight.expand(len(cues), -1, -1), hidden.flatten(2))
        return 4 * votes.float().view(len(cues), *cues.shape[2:])
