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
from synlf_core.visdepth.judge import Judge
from synlf_core.visdepth.layers import FromPlanes, Surround, add_doubled
from synlf_core.visdepth.pieces import piece
from synlf_core.visdepth.prior import Prior
from synlf_core.visdepth.rivals import PLAUSIBLE, Schedule, rival_of
from synlf_core.visdepth.search import Regulariser, Search, correlate
from synlf_core.visdepth.star import Star, star_of
from synlf_core.visdepth.tolerance import TOLERANCE_PX, WorkingRange, probability_within, tolerance_px
from synlf_core.visdepth.update import Estimate, Refiner

SIZE_MULTIPLE = 16
MOST_ROUNDS = 4
"""Of the model's own number of iterations. The disparity has settled by then, and more would only let it drift."""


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
    ladder: Tensor | None = None
    """The judge's verdict on the last of them."""

    def prediction(self, working: WorkingRange | None = None, scale: float = 1) -> Prediction:
        disparity, certainty, _ = self.fine[-1]
        if self.ladder is None:
            return Prediction(disparity, certainty.sigmoid())
        return Prediction(disparity, probability_within(self.ladder, tolerance_px(disparity, working, scale)))


class Stage(NamedTuple):
    """What stays the same over the iterations at one resolution."""

    views: Tensor
    reduction: int
    context: Tensor
    peaks: Tensor
    """(batch, 2, row, column): the search's best disparity, and its second where that is PLAUSIBLE."""


class State(NamedTuple):
    hidden: Tensor
    disparity: Tensor


def search_levels(low: float, high: float) -> range:
    """Whole disparities that cover the range, with room to find that something lies just outside it."""
    return range(math.floor(low - 0.5), math.ceil(high + 0.5) + 1)


def _mirror(images: Tensor) -> Tensor:
    """About the diagonal from the top right, which is its own inverse."""
    return images.flip(-2, -1).mT.contiguous()


def _logarithm(images: Tensor, exposure: Tensor) -> Tensor:
    """In logarithms exposure drops out, and texture counts by its contrast."""
    return torch.addcdiv(images.new_full((), 0.15), images, exposure).clamp_(min=0.03).log_()


class VisDepth(nn.Module):
    def __init__(self, config: VisDepthConfig) -> None:
        super().__init__()
        self.config = config
        self.encoder = ViewEncoder(config)
        self.context = ContextEncoder(config)
        self.regulariser = Regulariser(config)
        self.start_coarse = FromPlanes(3, config.coarse_channels)
        surround = Surround(config.coarse_channels, 4 if config.wide_context else 2, deep=config.wide_context)
        self.coarse = Refiner(config, config.coarse_channels, surround)
        self.start_fine = nn.Conv2d(config.coarse_channels, config.fine_channels, 1)
        self.fine = Refiner(config, config.fine_channels, Surround(config.fine_channels, 1))
        self.judge = Judge(config) if config.judge_channels else None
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
        working: WorkingRange | None = None,
    ) -> Prediction:
        """Grey (batch, view, row, column) `views` of any size, at the `offsets` that `choose_views` gave.

        `centre` is the centre view again, (batch, channel, row, column), in colour if the camera has it.
        """
        usual = self.config.fine_iterations
        schedule = Schedule.of(self.config.coarse_iterations, min(iterations or usual, MOST_ROUNDS * usual))
        star = star_of(offsets, views.device)
        levels = search_levels(disparity_range[0] / star.scale, disparity_range[1] / star.scale)
        disparity, confidence = self._one_pass(views, centre, star, levels, schedule, working)
        if self.config.mirrored_pass:
            mirrored_star = star_of(tuple((-v, -u) for u, v in offsets), views.device)
            # Views may be linear or gamma-encoded. With a second tone curve, one pass is near linear either way.
            toned = [_mirror(images).clamp_(min=0).pow_(self.config.mirrored_gamma) for images in (views, centre)]
            second = self._one_pass(toned[0], toned[1], mirrored_star, levels, schedule, working)
            other, other_confidence = map(_mirror, second)
            allowed = (
                2 * tolerance_px(disparity.minimum(other), working, star.scale) if self.judge else 2 * TOLERANCE_PX
            )
            agreement = (2 - (disparity - other).abs() / allowed).clamp(0, 1)  # else the mean is in mid-air
            disparity, confidence = (disparity + other) / 2, agreement * (confidence + other_confidence) / 2
        return Prediction(disparity * star.scale, confidence)

    def _one_pass(
        self, views: Tensor, centre: Tensor, star: Star, levels: range, schedule: Schedule, working: WorkingRange | None
    ) -> Prediction:
        rows, columns = views.shape[-2:]
        if rows % SIZE_MULTIPLE or columns % SIZE_MULTIPLE:
            padding = (0, -columns % SIZE_MULTIPLE, 0, -rows % SIZE_MULTIPLE)
            views, centre = (F.pad(image, padding, mode="replicate") for image in (views, centre))
        disparity, confidence = self.trace(views, centre, star, levels, schedule).prediction(working, star.scale)
        return Prediction(disparity[:, :rows, :columns], confidence[:, :rows, :columns])

    def trace(self, views: Tensor, centre: Tensor, star: Star, levels: range, schedule: Schedule) -> Trace:
        full, half, colour = self._logarithms(views, centre)
        fine_context, coarse_context = self._contexts(full[:, :1], colour)
        if self.prior is not None:
            coarse_context = coarse_context + self.prior(colour)
        searched = star.middle_count + star.outer_count + star.inner_count * self.config.inner_views
        features = self._features(half, 1 + searched)
        with torch.autocast(half.device.type, enabled=False):
            volume = correlate(features, star, levels)
        search, stage, start = self._search(volume, searched, levels, half, coarse_context)
        rough, coarse = self._refine(self.coarse, stage, star, start, schedule.coarse)

        stage, start = self._descend(stage.peaks, rough, full, fine_context)
        state = start
        fine: list[Estimate] = []
        for radii in schedule.rounds(self.config.fine_iterations):  # a longer memory than in training would drift
            state, estimates = self._refine(self.fine, stage, star, state._replace(hidden=start.hidden), radii)
            fine = (fine if self.training else []) + estimates

        disparity, certainty, _ = fine[-1]
        ladder = None
        if self.judge is not None:
            ladder = self.judge(full, half, star, search, disparity, certainty, rough.hidden, state.hidden)
        return Trace(levels, search.logits, search.best.disparity, coarse, fine, ladder)

    @piece
    def _logarithms(self, views: Tensor, centre: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of the views, whole and halved, and of the centre view."""
        exposure = views[:, :1].mean((2, 3), keepdim=True).clamp(min=1e-6)
        full = _logarithm(views, exposure)
        return full, halve(full), _logarithm(centre if self.config.use_colour else views[:, :1], exposure)

    @piece
    def _search(
        self, volume: Tensor, view_count: int, levels: range, half: Tensor, context: Tensor
    ) -> tuple[Search, Stage, State]:
        """What the search finds, and the coarse stage that starts from it."""
        total = volume.sum(1)
        search = Search.of(levels, self.regulariser(volume, total, context), total.detach().float() / view_count)
        context = context + self.start_coarse(search.doubts())
        plausible = search.second.disparity.masked_fill(search.second.probability < PLAUSIBLE, math.nan)
        peaks = torch.stack([search.best.disparity, plausible], 1).detach()
        stage = Stage(half, 2, context, F.interpolate(peaks, scale_factor=2))
        return search, stage, State(F.hardtanh(context), enlarge_disparity(search.best.disparity.detach()))

    @piece
    def _descend(self, peaks: Tensor, rough: State, full: Tensor, context: Tensor) -> tuple[Stage, State]:
        hidden = F.hardtanh(add_doubled(context, self.start_fine(rough.hidden)), inplace=True)
        stage = Stage(full, 1, context, F.interpolate(peaks, scale_factor=2))
        return stage, State(hidden, enlarge_disparity(rough.disparity))

    @piece
    def _features(self, half: Tensor, view_count: int) -> Tensor:
        return self.encoder(half[:, :view_count])

    @piece
    def _contexts(self, grey: Tensor, colour: Tensor) -> tuple[Tensor, Tensor]:
        red, green, blue = colour.expand(-1, 3, -1, -1).unbind(1)
        return self.context(grey, torch.stack([red - green, blue - green], 1))

    def _refine(
        self, refiner: Refiner, stage: Stage, star: Star, start: State, radii: tuple[int, ...]
    ) -> tuple[State, list[Estimate]]:
        state, estimates = start, []
        for radius in radii:
            rival = rival_of(state.disparity, radius, *stage.peaks.unbind(1))
            state, estimate = self._iterate(refiner, stage, star, state, rival)
            estimates.append(estimate)
        return state, estimates

    @piece
    def _iterate(
        self, refiner: Refiner, stage: Stage, star: Star, state: State, rival: Tensor
    ) -> tuple[State, Estimate]:
        hidden, disparity = state
        with torch.autocast(hidden.device.type, enabled=False):  # coordinates and disparities stay in float32
            evidence = gather_evidence(stage.views, disparity, rival, star, stage.reduction, self.config, hidden.dtype)
        hidden, disparity, estimate = refiner(hidden, stage.context, evidence, disparity, rival)
        return State(hidden, disparity), estimate
