"""The network: search at quarter resolution, then refine at half and at full resolution."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.geometry.resampling import enlarge_disparity, halve
from synlf_core.lightfield import Offset
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.encoder import ContextEncoder, ViewEncoder
from synlf_core.visdepth.evidence import gather_evidence
from synlf_core.visdepth.layers import FromPlanes, add_doubled, squash
from synlf_core.visdepth.prior import Prior
from synlf_core.visdepth.rivals import PLAUSIBLE, Schedule, rival_of
from synlf_core.visdepth.search import Regulariser, correlate, two_peaks
from synlf_core.visdepth.star import Star, star_of
from synlf_core.visdepth.update import Estimate, Refiner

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


def _mirror(images: Tensor) -> Tensor:
    """About the diagonal from the top right, which is its own inverse."""
    return images.flip(-2, -1).mT.contiguous()


class VisDepth(nn.Module):
    def __init__(self, config: VisDepthConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = ViewEncoder(config)
        self.context = ContextEncoder(config)
        self.regulariser = Regulariser(config)
        self.start_coarse = FromPlanes(3, config.coarse_channels)
        self.coarse = Refiner(config, config.coarse_channels, surround_levels=2)
        self.start_fine = nn.Conv2d(config.coarse_channels, config.fine_channels, 1)
        self.fine = Refiner(config, config.fine_channels, surround_levels=1)
        for module in self.modules():
            if isinstance(module, nn.Conv2d | nn.Conv3d):
                module.weight.data = module.weight.data.movedim(1, -1).contiguous().movedim(-1, 1)  # channels-last
        self.prior = Prior(config.prior, config.coarse_channels) if config.prior else None

    def forward(
        self,
        views: Tensor,
        centre: Tensor,
        offsets: tuple[Offset, ...],
        disparity_range: tuple[float, float],
        iterations: int | None = None,
    ) -> Prediction:
        """Grey (batch, view, row, column) `views` of any size, at the `offsets` that `choose_views` gave.

        `centre` is the centre view again, (batch, channel, row, column), in colour if the camera has it.
        """
        schedule = Schedule.of(self.config.coarse_iterations, iterations or self.config.fine_iterations)
        star = star_of(offsets, views.device)
        levels = search_levels(disparity_range[0] / star.scale, disparity_range[1] / star.scale)
        disparity, confidence = self._one_pass(views, centre, star, levels, schedule)
        if self.config.mirrored_pass:
            mirrored_star = star_of(tuple((-v, -u) for u, v in offsets), views.device)
            # Views may be linear or gamma-encoded. With a second tone curve, one pass is near linear either way.
            toned = [_mirror(images).clamp_(min=0).pow_(self.config.mirrored_gamma) for images in (views, centre)]
            second = self._one_pass(toned[0], toned[1], mirrored_star, levels, schedule)
            other, other_confidence = map(_mirror, second)
            agreement = (2 - (disparity - other).abs() / (2 * TOLERANCE_PX)).clamp(0, 1)  # else the mean is in mid-air
            disparity, confidence = (disparity + other) / 2, agreement * (confidence + other_confidence) / 2
        return Prediction(disparity * star.scale, confidence)

    def _one_pass(self, views: Tensor, centre: Tensor, star: Star, levels: range, schedule: Schedule) -> Prediction:
        rows, columns = views.shape[-2:]
        if rows % SIZE_MULTIPLE or columns % SIZE_MULTIPLE:
            padding = (0, -columns % SIZE_MULTIPLE, 0, -rows % SIZE_MULTIPLE)
            views, centre = (F.pad(image, padding, mode="replicate") for image in (views, centre))
        last = self.trace(views, centre, star, levels, schedule).fine[-1]
        return Prediction(last.disparity[:, :rows, :columns], last.certainty[:, :rows, :columns].sigmoid())

    def trace(self, views: Tensor, centre: Tensor, star: Star, levels: range, schedule: Schedule) -> Trace:
        # In logarithms exposure drops out, and texture counts by its contrast.
        exposure = views[:, :1].mean((2, 3), keepdim=True).clamp(min=1e-6)
        centre = centre if self.config.use_colour else views[:, :1]
        full, colour = (
            torch.addcdiv(views.new_full((), 0.15), image, exposure).clamp_(min=0.03).log_()
            for image in (views, centre)
        )
        red, green, blue = colour.expand(-1, 3, -1, -1).unbind(1)
        half = halve(full)
        fine_context, coarse_context = self.context(full[:, :1], torch.stack([red - green, blue - green], 1))
        if self.prior is not None:
            coarse_context = coarse_context + self.prior(colour)
        features = self.encoder(half[:, : 1 + star.searched_count])
        with torch.autocast(views.device.type, enabled=False):
            volume = correlate(features, star, levels)
        logits = self.regulariser(volume, coarse_context)
        del features, volume
        best, second = two_peaks(logits, levels)

        doubts = [best.probability, second.probability.sqrt(), squash(second.disparity - best.disparity, 2.0)]
        coarse_context = coarse_context + self.start_coarse(2 * torch.stack(doubts, 1).detach())
        hidden = F.hardtanh(coarse_context)
        disparity = enlarge_disparity(best.disparity.detach())
        plausible = second.disparity.masked_fill(second.probability < PLAUSIBLE, math.nan)
        peaks = F.interpolate(torch.stack([best.disparity, plausible], 1).detach(), scale_factor=2)

        def refine(refiner: Refiner, context: Tensor, images: Tensor, radii: tuple[int, ...]) -> list[Estimate]:
            nonlocal hidden, disparity
            estimates, reduction = [], full.shape[-1] // images.shape[-1]
            for radius in radii:
                rival = rival_of(disparity, radius, *peaks.unbind(1))
                with torch.autocast(views.device.type, enabled=False):  # coordinates and disparities stay in float32
                    evidence = gather_evidence(images, disparity, rival, star, reduction, self.config, hidden.dtype)
                hidden, disparity, estimate = refiner(hidden, context, evidence, disparity, rival)
                estimates.append(estimate)
            return estimates

        coarse = refine(self.coarse, coarse_context, half, schedule.coarse)
        hidden = F.hardtanh(add_doubled(fine_context, self.start_fine(hidden)), inplace=True)
        disparity, peaks = enlarge_disparity(disparity), F.interpolate(peaks, scale_factor=2)
        return Trace(levels, logits, best.disparity, coarse, refine(self.fine, fine_context, full, schedule.fine))
