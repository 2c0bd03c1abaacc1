"""Features of every view for matching, and of the centre view for context."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.geometry.resampling import box3, enlarge, halve, pad_edges, to_phases
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.layers import conv3, squash

FILTERS = 16


class ViewEncoder(nn.Module):
    """One encoder for all views. It is blind to brightness, and nearly so to contrast."""

    def __init__(self, config: VisDepthConfig) -> None:
        super().__init__()
        self.filters = nn.Parameter(torch.randn(FILTERS, 1, 4, 4) / 4)
        self.mix = conv3(FILTERS, config.feature_channels)

    def forward(self, views: Tensor) -> Tensor:
        """Half-resolution (batch, view, row, column) to unit (batch, view, channel, row / 2, column / 2)."""
        filters = self.filters - self.filters.mean((2, 3), keepdim=True)
        with torch.autocast(views.device.type, enabled=False):  # bfloat16 would round weak texture away
            edges = F.conv2d(pad_edges(views, 1).flatten(0, 1)[:, None], filters * 50, stride=2)
        features = self.mix(F.softsign(edges)).to(torch.float32, memory_format=torch.contiguous_format)
        features = features * (features.square().sum(1, keepdim=True) + 1e-3).rsqrt()
        return features.unflatten(0, views.shape[:2])


class ContextEncoder(nn.Module):
    def __init__(self, config: VisDepthConfig) -> None:
        super().__init__()
        self.fine = conv3(16, config.fine_channels)
        self.down = conv3(config.fine_channels, config.coarse_channels, stride=2)
        self.coarse = conv3(config.coarse_channels, config.coarse_channels)

    def forward(self, centre: Tensor) -> tuple[Tensor, Tensor]:
        """(batch, row, column) to features at a half and a quarter of that size."""
        detail = centre - box3(centre)
        shading = centre - enlarge(box3(halve(halve(centre)))[:, None], 4)[:, 0]
        bands = torch.stack([squash(detail, 0.01), squash(detail, 0.15), squash(shading, 0.05), shading], 1)
        fine = self.fine(to_phases(bands).flatten(1, 2).contiguous(memory_format=torch.channels_last))
        coarse = self.down(fine.relu())
        return fine, coarse + self.coarse(coarse.relu())
