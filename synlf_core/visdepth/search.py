"""The first disparity: per-view correlation, 3D regularisation and soft-argmin, at quarter resolution."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.geometry.resampling import from_phases
from synlf_core.lightfield import Offset
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.layers import ToPlanes, add_doubled, squash, weighted_sum
from synlf_core.visdepth.pieces import piece
from synlf_core.visdepth.star import ARMS, Star, arm_of, radius


def _along_arm(padded: Tensor, margin: int, arm: Offset, shifts: range) -> Tensor:
    """A (batch, channel, shift, row, column) view of `padded`: the image as read at -shift·arm.

    Strides cannot be negative, so `shifts` must run the way that moves forward in memory.
    """
    rows, pitch = padded.shape[2] - 2 * margin, padded.shape[3]
    step = -(arm[1] * pitch + arm[0])
    first, last = (margin * (pitch + 1) + shift * step for shift in (shifts[0], shifts[-1]))
    windows = padded.flatten(2)[..., first : last + rows * pitch].unfold(2, rows * pitch, shifts.step * step)
    return windows.unflatten(3, (rows, pitch))[..., : pitch - 2 * margin]


class _Match(torch.autograd.Function):
    """Dot products at every shift along an arm. Autograd's own way back through overlapping views is slow."""

    @staticmethod
    def forward(ctx: Any, centre: Tensor, padded: Tensor, margin: int, arm: Offset, shifts: range) -> Tensor:
        ctx.save_for_backward(centre, padded)
        ctx.window = margin, arm, shifts
        return weighted_sum(centre[:, :, None], _along_arm(padded, *ctx.window).unbind(1))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None, None]:
        centre, padded = ctx.saved_tensors
        by_shift = gradients[0][:, :, None]
        to_padded = torch.zeros_like(padded)
        for window, gradient in zip(_along_arm(to_padded, *ctx.window).unbind(2), by_shift.unbind(1), strict=True):
            window.addcmul_(centre, gradient)
        return weighted_sum(by_shift, _along_arm(padded, *ctx.window).unbind(2)), to_padded, None, None, None


def correlate(features: Tensor, star: Star, levels: range) -> Tensor:
    """(batch, arm, level, row, column): how well each arm's views match the centre at each disparity.

    Correlation is linear, so it is taken at whole-pixel shifts along the arm and interpolated to the levels.
    """
    margin = max(-levels[0], levels[-1], 0) + 2
    return _correlate(features[:, 0], F.pad(features[:, 1:], (margin,) * 4), margin, star, levels)


@piece
def _correlate(centre: Tensor, padded: Tensor, margin: int, star: Star, levels: range) -> Tensor:
    disparities = torch.arange(levels.start, levels.stop, device=centre.device)
    arms: dict[int, Tensor] = {}
    for side, view in zip(padded.unbind(1), star.views, strict=False):
        arm, shift_per_level = arm_of(view), radius(view) * star.scale / 4
        shifts = range(math.floor(levels[0] * shift_per_level), math.ceil(levels[-1] * shift_per_level) + 1)
        shifts = shifts[::-1] if ARMS[arm][::-1] > (0, 0) else shifts
        matches = _Match.apply(centre, side, margin, ARMS[arm], shifts).flatten(2)
        if shift_per_level == 1:  # the shifts are the levels
            matches = matches if shifts.step > 0 else matches.flip(1)
            arms[arm] = arms[arm] + matches if arm in arms else matches
            continue
        taken = torch.arange(shifts.start, shifts.stop, shifts.step, device=centre.device)
        weights = (1 - (disparities[:, None] * shift_per_level - taken).abs()).clamp(min=0)
        weights = weights.to(matches.dtype).expand(len(matches), -1, -1)
        arms[arm] = arms[arm].baddbmm_(weights, matches) if arm in arms else torch.bmm(weights, matches)
    missing = arms[0].new_zeros(()).expand_as(arms[0])
    return torch.stack([arms.get(arm, missing) for arm in range(len(ARMS))], 1).unflatten(3, centre.shape[2:])


class Regulariser(nn.Module):
    """A 3D hourglass, gated by the centre view. It never strides along disparity, so any range suits it."""

    def __init__(self, config: VisDepthConfig) -> None:
        super().__init__()
        width = config.volume_channels
        self.stem = nn.Conv3d(len(ARMS), width, (1, 2, 2), (1, 2, 2))
        self.gate = nn.Conv2d(config.coarse_channels, width, 2, stride=2)
        self.down = nn.ModuleList(nn.Conv3d(width, width, (3, 2, 2), (1, 2, 2), (1, 0, 0)) for _ in range(2))
        self.bottom = nn.Conv3d(width, width, 3, padding=1)
        self.up = nn.ModuleList(nn.Conv3d(width, width, (1, 3, 3), padding=(0, 1, 1)) for _ in range(2))
        self.score = ToPlanes(width, [4.0] * 4)

    def forward(self, volume: Tensor, total: Tensor, context: Tensor) -> Tensor:
        """(batch, level, row, column) logits. `total` is the volume's sum over the arms."""
        fine = self.stem(volume.contiguous(memory_format=torch.channels_last_3d)).relu_()
        fine = fine * self.gate(context).sigmoid()[:, :, None]
        middle = self.down[0](fine).relu_()
        rows, columns = middle.shape[-2:]
        middle = F.pad(middle, (0, columns % 2, 0, rows % 2))
        low = self.bottom(self.down[1](middle).relu_())
        middle = self.up[0](add_doubled(middle, low).relu_()[..., :rows, :columns])
        fine = self.up[1](add_doubled(fine, middle).relu_()).relu_()
        return from_phases(self.score(fine).transpose(1, 2)).add_(total, alpha=0.2)


class Peak(NamedTuple):
    disparity: Tensor
    probability: Tensor


def two_peaks(logits: Tensor, levels: range) -> tuple[Peak, Peak]:
    """Soft-argmin around each of the two likeliest disparities, so that an edge is not averaged into mid-air."""
    remaining = F.pad(logits.softmax(1), (0, 0, 0, 0, 1, 1))
    around = torch.arange(3, device=logits.device)[:, None, None]
    peaks = []
    for _ in range(2):
        window = remaining[:, 1:-1].max(1, keepdim=True).indices + around
        mass = remaining.gather(1, window) + 1e-12
        probability = mass.sum(1)
        peaks.append(Peak((mass * window).sum(1) / probability + (levels.start - 1), probability))
        remaining = remaining.scatter(1, window, 0.0)
    return peaks[0], peaks[1]


class Search(NamedTuple):
    """What the search found, as (batch, [level,] row, column) at quarter resolution."""

    levels: range
    logits: Tensor
    best: Peak
    second: Peak
    best_match: Tensor
    """The views' mean correlation at the best level."""
    other_match: Tensor
    """The highest away from it. Unlike the second peak, it owes nothing to what the regulariser thinks likely."""

    @classmethod
    def of(cls, levels: range, logits: Tensor, matches: Tensor) -> "Search":
        """Uses up `matches`."""
        best, second = two_peaks(logits, levels)
        nearest = (best.disparity.detach()[:, None] + (0.5 - levels.start)).long().clamp_(0, len(levels) - 1)
        best_match = matches.gather(1, nearest)[:, 0]
        window = (nearest + torch.arange(-1, 2, device=logits.device)[:, None, None]).clamp_(0, len(levels) - 1)
        return cls(levels, logits, best, second, best_match, matches.scatter_(1, window, 0.0).amax(1))

    def doubts(self) -> Tensor:
        """(batch, 3, row, column) cues."""
        gap = squash(self.second.disparity - self.best.disparity, 2.0)
        return 2 * torch.stack([self.best.probability, self.second.probability.sqrt(), gap], 1).detach()

    def support(self, disparity: Tensor) -> Tensor:
        """The probability of the two levels around each pixel of a full-resolution `disparity`."""
        below = (F.pixel_unshuffle(disparity[:, None], 4) - self.levels.start).long().clamp_(0, len(self.levels) - 2)
        probability = self.logits.softmax(1)
        return F.pixel_shuffle(probability.gather(1, below) + probability.gather(1, below + 1), 4)[:, 0]
