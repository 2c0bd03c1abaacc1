"""Convolutions for images and for volumes alike."""

import torch
from torch import Tensor, nn

STRIDE = 4
"""Volumes and iterations are at a quarter of the resolution."""


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1, axes: int = 2, gain: float = 1) -> nn.Module:
    """Channels-last. It scales a signal by about `gain`, since there are no normalisation layers to do so."""
    layer = (nn.Conv2d if axes == 2 else nn.Conv3d)(inputs, outputs, size, stride, size // 2)
    weight = torch.randn(outputs, *[size] * axes, inputs) * gain / (inputs * size**axes) ** 0.5
    layer.weight, layer.bias = nn.Parameter(weight.movedim(-1, 1)), nn.Parameter(torch.zeros(outputs))
    return layer


def conv_relu(inputs: int, outputs: int, size: int = 3, stride: int = 1, axes: int = 2) -> nn.Module:
    return nn.Sequential(conv(inputs, outputs, size, stride, axes, gain=2**0.5), nn.ReLU(inplace=True))


class Residual(nn.Sequential):
    def __init__(self, channels: int, axes: int = 2) -> None:
        super().__init__(conv_relu(channels, channels, axes=axes), conv(channels, channels, axes=axes, gain=0.3))

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features).add_(features)
