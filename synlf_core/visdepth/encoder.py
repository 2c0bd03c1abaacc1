"""Features of every view for matching, and of the centre view for context."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.geometry.resampling import box3, enlarge, halve, pad_edges, to_phases
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.layers import FromPlanes, conv3, residual_blocks, squash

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
        padded = pad_edges(views, 1).flatten(0, 1)[..., None].movedim(-1, 1)  # channels-last
        with torch.autocast(views.device.type, enabled=False):  # bfloat16 would round weak texture away
            edges = F.conv2d(padded, filters * 20, stride=2)
        features = self.mix(F.hardtanh(edges, inplace=True)).contiguous()
        scale = ((features * features).sum(1, keepdim=True) + 1e-3).rsqrt()
        return (features * scale.to(features.dtype)).unflatten(0, views.shape[:2])


class ContextEncoder(nn.Module):
    def __init__(self, config: VisDepthConfig) -> None:
        super().__init__()
        self.blocks = FromPlanes(32, 32)
        self.fine = conv3(32, config.fine_channels)
        self.down = conv3(config.fine_channels, config.coarse_channels, stride=2)
        self.coarse = conv3(config.coarse_channels, config.coarse_channels)
        self.fine_blocks = residual_blocks(config.fine_channels, config.context_blocks)
        self.coarse_blocks = residual_blocks(config.coarse_channels, config.context_blocks)

    def forward(self, centre: Tensor, chroma: Tensor) -> tuple[Tensor, Tensor]:
        """Log brightness and two log colour ratios, (batch, 1 and 2, row, column), at a half and a quarter size."""
        planes = torch.cat([centre, chroma], 1)
        detail = planes - box3(planes)
        shading = planes - enlarge(box3(halve(halve(planes))), 4)
        bands = [squash(detail, 0.1), squash(shading, 0.1), squash(detail[:, :1], 0.01), shading[:, :1]]
        fine = self.fine(self.blocks(to_phases(torch.cat(bands, 1)).flatten(1, 2)))
        fine = self.fine_blocks(fine)
        coarse = self.down(fine.relu())
        return fine, self.coarse_blocks(coarse + self.coarse(coarse.relu()))
