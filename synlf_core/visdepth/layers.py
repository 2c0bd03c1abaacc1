"""Small parts that the network's stages share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def conv3(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


def squash(values: Tensor, knee: float) -> Tensor:
    """Into (-1, 1): linear below `knee`, and like a sign far above it."""
    return values / values.abs().add_(knee)


def double(features: Tensor) -> Tensor:
    """Nearest-neighbour enlargement of the last two axes."""
    return F.interpolate(features, scale_factor=(1, 2, 2)[5 - features.ndim :])


class FromPlanes(nn.Linear):
    """A 1x1 convolution from contiguous planes to channels-last. The matrix product transposes for free."""

    def forward(self, planes: Tensor) -> Tensor:
        weight = self.weight.T.expand(len(planes), -1, -1)
        mixed = torch.bmm(planes.flatten(2).mT, weight)
        return mixed.add_(self.bias.to(mixed.dtype)).unflatten(1, planes.shape[2:]).movedim(-1, 1)


class ToPlanes(nn.Linear):
    """A 1x1 convolution from channels-last to contiguous float32 planes."""

    def forward(self, features: Tensor) -> Tensor:
        mixed = torch.bmm(self.weight.expand(len(features), -1, -1), features.flatten(2))
        return mixed.float().add_(self.bias[:, None]).unflatten(2, features.shape[2:])


class Surround(nn.Module):
    """Context from `levels` coarser scales, at the input's size."""

    def __init__(self, channels: int, levels: int) -> None:
        super().__init__()
        self.down = nn.Conv2d(channels, channels, 2, stride=2)
        self.coarser = Surround(channels, levels - 1) if levels > 1 else None
        self.mix = conv3(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        reduced = self.down(features).relu_()
        if self.coarser is not None:
            reduced = (reduced + self.coarser(reduced)).relu_()
        return double(self.mix(reduced))
