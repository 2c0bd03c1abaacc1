"""The first disparity: per-view correlation, 3D regularisation and soft-argmin, at quarter resolution."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.layers import FromPlanes, ToPlanes, double
from synlf_core.visdepth.star import ARMS, Star, arm_of, radius


def correlate(features: Tensor, star: Star, levels: range) -> Tensor:
    """(batch, arm, level, row, column): how well each arm's views match the centre at each disparity.

    Correlation is linear, so it is taken at whole-pixel shifts along the arm and interpolated to the levels.
    """
    batch, _, _, rows, columns = features.shape
    margin = max(-levels[0], levels[-1], 0) + 1
    volume: list[Tensor] = [features.new_zeros(()).expand(batch, len(levels), rows * columns)] * len(ARMS)
    disparities = torch.arange(levels.start, levels.stop, device=features.device)
    centre, *sides = features.unbind(1)
    for side, view in zip(sides, star.views, strict=True):
        arm, shift_per_level = arm_of(view), radius(view) * star.scale / 4
        first, last = math.floor(levels[0] * shift_per_level), math.ceil(levels[-1] * shift_per_level)
        padded = F.pad(side, (margin,) * 4)
        starts = [(margin - shift * ARMS[arm][1], margin - shift * ARMS[arm][0]) for shift in range(first, last + 1)]
        matches = torch.stack([(padded[..., y : y + rows, x : x + columns] * centre).sum(1) for y, x in starts], 1)
        shifts = torch.arange(first, last + 1, device=features.device)
        weights = (1 - (disparities[:, None] * shift_per_level - shifts).abs()).clamp(min=0)
        volume[arm] = volume[arm] + weights @ matches.flatten(2)
    return torch.stack(volume, 1).unflatten(3, (rows, columns))


class Regulariser(nn.Module):
    """A 3D hourglass, gated by the centre view. It never strides along disparity, so any range suits it."""

    def __init__(self, config: VisDepthConfig) -> None:
        super().__init__()
        width = config.volume_channels
        self.stem = FromPlanes(len(ARMS), width)
        self.gate = nn.Conv2d(config.coarse_channels, width, 1)
        self.down = nn.ModuleList(nn.Conv3d(width, width, (3, 2, 2), (1, 2, 2), (1, 0, 0)) for _ in range(2))
        self.bottom = nn.Sequential(
            nn.Conv3d(width, 2 * width, 3, padding=1),
            nn.ReLU(True),
            nn.Conv3d(2 * width, width, (1, 3, 3), 1, (0, 1, 1)),
        )
        self.up = nn.ModuleList(nn.Conv3d(width, width, (1, 3, 3), padding=(0, 1, 1)) for _ in range(2))
        self.score = ToPlanes(width, 1)

    def forward(self, volume: Tensor, context: Tensor) -> Tensor:
        """(batch, level, row, column) logits."""
        fine = self.stem(volume).relu_() * self.gate(context).sigmoid()[:, :, None]
        middle = self.down[0](fine).relu_()
        low = self.down[1](middle).relu_()
        middle = self.up[0](double(self.bottom(low)).add_(middle).relu_())
        fine = self.up[1](double(middle).add_(fine)).relu_()
        return 4 * self.score(fine)[:, 0] + volume.mean(1)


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
