"""One refinement: a ConvGRU weighs the evidence, corrects the disparity, and lets each pixel follow a neighbour."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from synlf_core.geometry.resampling import from_phases, shifted_phases, to_phases
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.cues import PER_PIXEL, plane_count, refiner_layout, unpack
from synlf_core.visdepth.evidence import Evidence
from synlf_core.visdepth.gauss_newton import BLOCK_STEPS, PIXEL_STEPS
from synlf_core.visdepth.layers import FromPlanes, Surround, ToPlanes, add_doubled, conv3, residual_blocks, weighted_sum
from synlf_core.visdepth.matte import MatteHead
from synlf_core.visdepth.rivals import nearer_side, take_sides

NEIGHBOURS = ((1, 0), (0, 1), (-1, 0), (0, -1), (2, 2), (-2, 2), (-2, -2), (2, -2))
CHOICES = len(NEIGHBOURS) + 2  # with the pixel itself and its rival


class Choice(NamedTuple):
    """What each pixel chose among, as (batch, CHOICES, 4, h, w) phases."""

    logits: Tensor
    candidates: Tensor


class Estimate(NamedTuple):
    disparity: Tensor
    """(batch, row, column)"""
    certainty: Tensor
    """(batch, row, column): the logit of the confidence."""
    choice: Choice | None = None
    """Kept only while a network with a matte trains."""


def _odds(logits: Tensor) -> Tensor:
    return (logits - logits.detach().amax(1, keepdim=True)).exp_()


class ConvGRU(nn.Module):
    """It sums its two inputs where the usual one stacks them, and clips for tanh: half the time on a CPU."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gates = nn.Conv2d(channels, 2 * channels, 1)
        self.proposal = conv3(channels, channels)

    def forward(self, hidden: Tensor, message: Tensor) -> Tensor:
        update, reset = self.gates(hidden + message).sigmoid_().chunk(2, 1)
        proposal = F.hardtanh(self.proposal(torch.addcmul(message, reset, hidden)), -2, 2, inplace=True)
        return torch.lerp(hidden, proposal, update)


class Refiner(nn.Module):
    """Works at half the disparity's resolution, on 2x2 blocks."""

    def __init__(self, config: VisDepthConfig, channels: int, surround: Surround) -> None:
        super().__init__()
        self.layout = refiner_layout(config)
        self.read = FromPlanes(plane_count(self.layout), channels)
        self.mix = conv3(channels, channels)
        self.surround = surround
        self.blocks = residual_blocks(channels, config.residual_blocks)
        self.gru = ConvGRU(channels)
        self.head = conv3(channels, channels)
        self.matte = MatteHead(channels) if config.use_matte else None
        self.near_bias = config.near_bias
        self.decide = ToPlanes(
            channels, [1.0] * (BLOCK_STEPS + 4 * PIXEL_STEPS) + [0.1] * 4 + [3.0] * 4 * (1 + CHOICES)
        )
        with torch.no_grad():  # start as a plain Gauss-Newton step that keeps each pixel's own value
            self.decide.weight.mul_(0.1)
            self.decide.bias.zero_()
            self.decide.bias[4] = 0.6
            self.decide.bias[-4:] = 1.0

    def forward(
        self, hidden: Tensor, context: Tensor, evidence: Evidence, disparity: Tensor, rival: Tensor
    ) -> tuple[Tensor, Tensor, Estimate]:
        """The hidden state and the disparity for the next iteration, and this one's answer."""
        message = (self.read(evidence.cues) + context).relu_()
        message = add_doubled(self.mix(message).add_(message), self.surround(message + hidden)).relu_()
        message = self.blocks(message)
        hidden = self.gru(hidden, message)
        features = self.head(hidden).add_(message).relu_()
        block_gains, per_pixel = self.decide(features).tensor_split([BLOCK_STEPS], 1)
        pixel_gains, free_step, certainty, choice = per_pixel.unflatten(1, (-1, 4)).split(
            [PIXEL_STEPS, 1, 1, CHOICES], 1
        )

        step = weighted_sum(pixel_gains, evidence.pixel_steps.unbind(1)) + free_step[:, 0]
        step = step + weighted_sum(block_gains, evidence.block_steps.unbind(1))[:, None]
        corrected = disparity + from_phases(step)
        candidates = [*shifted_phases(corrected, NEIGHBOURS), to_phases(rival), to_phases(corrected)]
        certainty = from_phases(certainty[:, 0])
        if self.matte is None:
            odds = _odds(choice)
            chosen = from_phases(weighted_sum(odds, candidates) / odds.sum(1))
            return hidden, chosen.detach(), Estimate(chosen, certainty)

        vote = self.matte(unpack(self.layout, evidence.cues)["matte"].unflatten(1, (-1, PER_PIXEL)), features)[:, None]
        choice = torch.cat([choice[:, :-2], choice[:, -2:-1] + vote, choice[:, -1:]], 1)
        stacked = torch.stack(candidates, 1)
        if self.near_bias and not self.training:  # training would learn to undo it
            choice = choice.add(nearer_side(stacked), alpha=self.near_bias)
        hedged, decided = map(from_phases, take_sides(_odds(choice), stacked))
        kept = Choice(choice, stacked.detach()) if choice.requires_grad else None
        return hidden, decided, Estimate(hedged, certainty, kept)
