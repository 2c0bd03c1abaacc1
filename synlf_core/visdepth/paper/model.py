"""The paper's network from end to end."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.lightfield import PAPER_VIEWS, Offset
from synlf_core.visdepth.config import PaperConfig
from synlf_core.visdepth.model import Prediction
from synlf_core.visdepth.paper.encoders import ContextEncoder, FeatureEncoder
from synlf_core.visdepth.paper.initialisation import Hourglass, soft_argmin
from synlf_core.visdepth.paper.layers import STRIDE, conv, conv_relu
from synlf_core.visdepth.paper.update import Fusion, Update, convex_upsample
from synlf_core.visdepth.paper.volume import (
    GROUPS,
    LEVEL_STEP,
    LOOKUP_CHANNELS,
    aggregate,
    correlate,
    disparity_levels,
    look_up,
    visibility_masks,
)
from synlf_core.visdepth.prior import Prior
from synlf_core.visdepth.tolerance import WorkingRange

SIZE_MULTIPLE = 4 * STRIDE
MONO_CHANNELS, DETAIL_CHANNELS = 64, 64


class PaperTrace(NamedTuple):
    initial: Tensor
    """d₀, at a quarter of the resolution."""
    steps: list[Tensor]
    """d_1 to d_K at full resolution. Outside training, d_K alone."""
    certainty: Tensor
    """The log odds that d_K is right, which the paper lacks and the filters need."""


class PaperVisDepth(nn.Module):
    offsets: Tensor

    def __init__(self, config: PaperConfig) -> None:
        super().__init__()
        self.config, hidden = config, config.hidden_channels
        self.register_buffer("offsets", torch.tensor(PAPER_VIEWS[1:], dtype=torch.float32), persistent=False)
        self.encoder, self.context = FeatureEncoder(config.feature_channels), ContextEncoder(hidden)
        self.cost, self.fusion, self.update = conv(GROUPS, 1, 1, axes=3), Fusion(), Update(hidden)
        nn.init.constant_(self.cost.get_parameter("weight"), -1)  # d₀ starts as plain matching
        self.detail = conv_relu(config.feature_channels * STRIDE**2, DETAIL_CHANNELS, 1)
        self.mix = nn.Sequential(conv_relu(hidden + DETAIL_CHANNELS, 64), conv(64, 9 * STRIDE**2, 1, gain=0.3))
        self.confidence = nn.Sequential(
            conv_relu(hidden + DETAIL_CHANNELS + LOOKUP_CHANNELS, 64, 1),
            conv_relu(64, 64),
            conv(64, STRIDE**2, gain=0.3),
        )
        self.hourglass = Hourglass(MONO_CHANNELS if config.prior else None)
        self.prior = Prior(config.prior, MONO_CHANNELS) if config.prior else None

    def forward(
        self,
        views: Tensor,
        centre: Tensor,
        offsets: tuple[Offset, ...],
        disparity_range: tuple[float, float],
        iterations: int | None = None,
        working: WorkingRange | None = None,
    ) -> Prediction:
        """As `VisDepth.forward`. It reads no colour `centre`, and its confidence is the same in any `working` range."""
        rows, columns = views.shape[2:]
        padded = F.pad(views, (0, -columns % SIZE_MULTIPLE, 0, -rows % SIZE_MULTIPLE), mode="replicate")
        _, steps, certainty = self.trace(padded, offsets, disparity_range, iterations)
        return Prediction(steps[-1][:, :rows, :columns], certainty[:, :rows, :columns].sigmoid())

    def trace(
        self,
        views: Tensor,
        offsets: tuple[Offset, ...],
        disparity_range: tuple[float, float],
        iterations: int | None = None,
    ) -> PaperTrace:
        """The sides of the (batch, view, row, column) `views` are multiples of SIZE_MULTIPLE."""
        images = [views[:, offsets.index(offset), None] for offset in PAPER_VIEWS]
        mono = None if self.prior is None else self.prior.features(images[0])
        spread, mean = torch.std_mean(images[0], (2, 3), keepdim=True)
        centre, *sides = ((image - mean) / (spread + 0.05 * mean.abs() + 1e-6) for image in images)
        levels = disparity_levels(*disparity_range, views.device)

        features = self.encoder(centre)
        pairs = zip(sides, self.offsets, strict=True)
        raw = [correlate(features, self.encoder(side), offset, levels) for side, offset in pairs]
        every_view = aggregate(raw, views.new_ones(1, len(raw), 1, 1))
        regularised = self.hourglass(every_view, mono)
        disparity = initial = soft_argmin(self.cost(regularised)[:, 0], levels)

        hidden, contexts = self.context(centre)
        detail = self.detail(F.pixel_unshuffle(features, STRIDE))
        from_regularised = self.fusion.regularised(regularised)
        unmasked = None if self.config.use_visibility else self.fusion(every_view, from_regularised)
        steps = []
        for remaining in reversed(range(iterations or self.config.iterations)):
            disparity, fused = disparity.detach(), unmasked
            if fused is None:
                fused = self.fusion(aggregate(raw, visibility_masks(disparity, self.offsets)), from_regularised)
            matches = look_up(fused, (disparity - levels[0]) / LEVEL_STEP)
            hidden, residual = self.update(hidden, contexts, matches, disparity)
            disparity = disparity + residual
            if self.training or not remaining:
                steps.append(convex_upsample(disparity, self.mix(torch.cat([hidden[0], detail], 1))))

        # Detached, so that the paper's loss alone trains the paper's network.
        certainty = self.confidence(torch.cat([hidden[0], detail, matches], 1).detach())
        return PaperTrace(initial, steps, F.pixel_shuffle(certainty.float(), STRIDE)[:, 0])
