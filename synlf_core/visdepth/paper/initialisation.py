"""Prior-guided initialisation: C_reg = Φ(C_raw, F_mono), and d₀ from it."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.visdepth.paper.layers import Residual, conv, conv_relu
from synlf_core.visdepth.paper.volume import GROUPS

WIDTHS = (GROUPS, 16, 32, 48)


class Hourglass(nn.Module):
    """Φ. At each scale F_mono turns each channel up or down, alike at every disparity, since it knows no scale."""

    def __init__(self, mono_channels: int | None) -> None:
        super().__init__()
        self.stem = conv_relu(GROUPS, GROUPS, axes=3)
        self.down = nn.ModuleList(
            nn.Sequential(conv_relu(fine, coarse, stride=2, axes=3), Residual(coarse, axes=3))
            for fine, coarse in pairwise(WIDTHS)
        )
        self.up = nn.ModuleList(conv(coarse, fine, axes=3, gain=0.5) for fine, coarse in pairwise(WIDTHS))
        self.last = conv(GROUPS, GROUPS, axes=3, gain=0.3)
        self.modulation = (
            nn.ModuleList(conv(mono_channels, width) for width in WIDTHS) if mono_channels else nn.ModuleList()
        )

    def forward(self, volume: Tensor, mono: Tensor | None) -> Tensor:
        """`volume` is the mean of C_raw over the views, and `mono` has its rows and columns."""
        features, scales = volume, []
        for scale, layer in enumerate([self.stem, *self.down]):
            features = layer(features)
            if mono is not None:
                features = (
                    features
                    * (2 * self.modulation[scale](F.avg_pool2d(mono, 2**scale, ceil_mode=True)).sigmoid())[..., None]
                )
            scales.append(features)
        for layer, finer in zip(self.up[::-1], scales[-2::-1], strict=True):
            rows, columns, levels = finer.shape[2:]
            features = (finer + F.interpolate(layer(features), scale_factor=2)[..., :rows, :columns, :levels]).relu_()
        return self.last(features) + volume


def soft_argmin(costs: Tensor, levels: Tensor) -> Tensor:
    """d₀ = Σ_d d · softmax(-cost), from (batch, row, column, level)."""
    return ((-costs.float()).softmax(-1) * levels).sum(-1)
