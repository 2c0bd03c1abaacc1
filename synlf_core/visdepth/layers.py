"""Small parts that the network's stages share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def conv3(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


def squash(values: Tensor, knee: float) -> Tensor:
    """Into (-1, 1): linear below `knee`, and like a sign far above it."""
    return values / values.abs().add_(knee)


def error_cue(errors: Tensor) -> Tensor:
    """Matching errors as logarithms of about unit size."""
    return (errors + 0.002).log_().mul_(0.7).add_(2.8)


def weighted_sum(weights: Tensor, terms: Sequence[Tensor]) -> Tensor:
    """Over axis 1 of `weights`, without ever holding all the products."""
    first, *others = weights.unbind(1)
    total = first * terms[0]
    for weight, term in zip(others, terms[1:], strict=True):
        total.addcmul_(weight, term)
    return total


def add_doubled(fine: Tensor, coarse: Tensor) -> Tensor:
    """`fine` with each pixel of `coarse` added to a 2x2 block of it. Both are channels-last."""
    blocks = fine.movedim(1, -1).flatten(-2).unflatten(-2, (-1, 2))
    pairs = torch.cat([coarse.movedim(1, -1)] * 2, -1).flatten(-2)  # whole rows add faster than single pixels
    return (blocks + pairs[..., None, :]).view(fine.movedim(1, -1).shape).movedim(-1, 1)


class FromPlanes(nn.Linear):
    """A 1x1 convolution from contiguous planes to channels-last. The matrix product transposes for free."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)

    def forward(self, planes: Tensor) -> Tensor:
        weight = self.weight.T.expand(len(planes), -1, -1)
        mixed = torch.bmm(planes.flatten(2).mT, weight)
        return mixed.unflatten(1, planes.shape[2:]).movedim(-1, 1)


class ToPlanes(nn.Linear):
    """A 1x1 convolution from channels-last to contiguous float32 planes. An output with a gain learns faster."""

    gains: Tensor

    def __init__(self, inputs: int, gains: Sequence[float]) -> None:
        super().__init__(inputs, len(gains))
        self.register_buffer("gains", torch.tensor(gains)[:, None], persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        pixels = features.movedim(1, -1).flatten(1, -2)
        mixed = torch.bmm((self.weight * self.gains).expand(len(features), -1, -1), pixels.mT)
        return mixed.float().add_(self.bias[:, None] * self.gains).unflatten(2, features.shape[2:])


class ResidualBlock(nn.Module):
    """It starts as the identity."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = conv3(channels, channels), nn.Conv2d(channels, channels, 1, bias=False)
        nn.init.zeros_(self.second.weight)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()).add_(features)


def residual_blocks(channels: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(ResidualBlock(channels) for _ in range(count)))


class Surround(nn.Module):
    """Context from `levels` coarser scales, at half the input's size. It starts blind to all but the first."""

    def __init__(self, channels: int, levels: int, deep: bool = False) -> None:
        """`deep` gives the coarser scales, which cost little, a residual block each."""
        super().__init__()
        self.down = nn.Conv2d(channels, channels, 2, stride=2)
        self.blocks = nn.Sequential()
        self.coarser = Surround(channels, levels - 1, deep) if levels > 1 else None
        self.mix = conv3(channels, channels)
        if self.coarser is not None:
            self.coarser.blocks = residual_blocks(channels, int(deep))
            for weight in self.coarser.mix.parameters():
                nn.init.zeros_(weight)

    def forward(self, features: Tensor) -> Tensor:
        reduced = self.down(features).relu_()
        if self.coarser is not None:
            rows, columns = reduced.shape[-2:]
            even = F.pad(reduced, (0, columns % 2, 0, rows % 2)) if rows % 2 or columns % 2 else reduced
            reduced = add_doubled(even, self.coarser(even)).relu_()[..., :rows, :columns]
        return self.mix(self.blocks(reduced))
