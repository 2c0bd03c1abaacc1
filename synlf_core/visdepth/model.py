"""The network: search at quarter resolution, then refine at half and at full resolution."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.geometry.resampling import double_disparity, halve
from synlf_core.lightfield import Offset
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.encoder import ContextEncoder, ViewEncoder
from synlf_core.visdepth.evidence import Evidence, gather_evidence
from synlf_core.visdepth.layers import FromPlanes, double, squash
from synlf_core.visdepth.search import Regulariser, correlate, two_peaks
from synlf_core.visdepth.star import Star, star_of
from synlf_core.visdepth.update import Estimate, Refiner, across_the_edge

SIZE_MULTIPLE = 16
TOLERANCE_PX = 0.15
"""Confidence is the probability of an error below this, in the network's units (see star.REACH)."""


class Prediction(NamedTuple):
    disparity: Tensor
    """(batch, row, column), in pixels per view step."""
    confidence: Tensor
    """(batch, row, column), from 0 to 1."""


class Trace(NamedTuple):
    """Every stage's answer, in the network's units, for the loss."""

    levels: range
    logits: Tensor
    initial: Tensor
    coarse: list[Estimate]
    fine: list[Estimate]


def search_levels(low: float, high: float) -> range:
    """Whole disparities that cover the range, with room to find that something lies just outside it."""
    return range(math.floor(low - 0.5), math.ceil(high + 0.5) + 1)


class VisDepth(nn.Module):
    def __init__(self, config: VisDepthConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = ViewEncoder(config)
        self.context = ContextEncoder(config)
        self.regulariser = Regulariser(config)
        self.start_coarse = FromPlanes(3, config.coarse_channels)
        self.coarse = Refiner(config.coarse_channels, surround_levels=2)
        self.start_fine = nn.Conv2d(config.coarse_channels, config.fine_channels, 1)
        self.fine = Refiner(config.fine_channels, surround_levels=1)
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Conv3d):
                module.weight.data = module.weight.data.movedim(1, -1).contiguous().movedim(-1, 1)  # channels-last

    def forward(
        self,
        views: Tensor,
        offsets: tuple[Offset, ...],
        disparity_range: tuple[float, float],
        iterations: int | None = None,
    ) -> Prediction:
        """Grey (batch, view, row, column) `views` of any size, at the `offsets` that `choose_views` gave."""
        rows, columns = views.shape[-2:]
        star = star_of(offsets, views.device)
        if rows % SIZE_MULTIPLE or columns % SIZE_MULTIPLE:
            views = F.pad(views, (0, -columns % SIZE_MULTIPLE, 0, -rows % SIZE_MULTIPLE), mode="replicate")
        levels = search_levels(disparity_range[0] / star.scale, disparity_range[1] / star.scale)
        fine_iterations = iterations or self.config.fine_iterations
        last = self.trace(views, star, levels, self.config.coarse_iterations, fine_iterations).fine[-1]
        return Prediction(last.disparity[:, :rows, :columns] * star.scale, last.certainty[:, :rows, :columns].sigmoid())

    def trace(self, views: Tensor, star: Star, levels: range, coarse_iterations: int, fine_iterations: int) -> Trace:
        # In logarithms exposure drops out, and texture counts by its contrast.
        exposure = views[:, :1].mean((2, 3), keepdim=True).clamp(min=1e-6)
        full = torch.addcdiv(views.new_full((), 0.15), views, exposure).clamp_(min=0.03).log_()
        half = halve(full)
        fine_context, coarse_context = self.context(full[:, 0])
        logits = self.regulariser(correlate(self.encoder(half), star, levels), coarse_context)
        best, second = two_peaks(logits, levels)

        peaks = [best.probability, second.probability.sqrt(), squash(second.disparity - best.disparity, 2.0)]
        coarse_context = coarse_context + self.start_coarse(2 * torch.stack(peaks, 1).detach())
        hidden = coarse_context.tanh()
        disparity, rival = (double_disparity(peak.disparity.detach()) for peak in (best, second))
        coarse = []
        for iteration in range(coarse_iterations):
            if iteration:
                rival = across_the_edge(disparity, 3 if iteration == 1 else 2)
            hidden, estimate = self.coarse(
                hidden, coarse_context, self._evidence(half, disparity, rival, star, 2), disparity, rival
            )
            coarse.append(estimate)
            disparity = estimate.disparity.detach()

        hidden = double(self.start_fine(hidden)).tanh_()
        disparity = double_disparity(disparity)
        fine = []
        for _ in range(fine_iterations):
            rival = across_the_edge(disparity, 2)
            hidden, estimate = self.fine(
                hidden, fine_context, self._evidence(full, disparity, rival, star, 1), disparity, rival
            )
            fine.append(estimate)
            disparity = estimate.disparity.detach()
        return Trace(levels, logits, best.disparity, coarse, fine)

    def _evidence(self, views: Tensor, disparity: Tensor, rival: Tensor, star: Star, reduction: int) -> Evidence:
        with torch.autocast(views.device.type, enabled=False):  # coordinates and disparities stay in float32
            return gather_evidence(views, disparity, rival, star, reduction, self.config.use_visibility)
