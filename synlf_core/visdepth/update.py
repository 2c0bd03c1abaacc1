"""One refinement: a ConvGRU weighs the evidence, corrects the disparity, and lets each pixel follow a neighbour."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from synlf_core.geometry.resampling import dilate, erode, from_phases, pad_edges, to_phases
from synlf_core.visdepth.evidence import BLOCK_STEPS, CUES, PIXEL_STEPS, Evidence
from synlf_core.visdepth.layers import FromPlanes, Surround, ToPlanes, conv3

NEIGHBOURS = ((1, 0), (0, 1), (-1, 0), (0, -1), (2, 2), (-2, 2), (-2, -2), (2, -2))
CHOICES = len(NEIGHBOURS) + 2  # with the pixel itself and its rival


class Estimate(NamedTuple):
    disparity: Tensor
    """(batch, row, column)"""
    certainty: Tensor
    """(batch, row, column): the logit of the confidence."""


def across_the_edge(disparity: Tensor, radius: int) -> Tensor:
    """The disparity nearby that differs most from each pixel's own: the other side of an edge."""
    near, far = dilate(disparity, radius), erode(disparity, radius)
    return torch.where(near + far > 2 * disparity, near, far)


class ConvGRU(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.update = nn.Conv2d(2 * channels, channels, 1)
        self.reset = nn.Conv2d(2 * channels, channels, 1)
        self.proposal = conv3(2 * channels, channels)

    def forward(self, hidden: Tensor, message: Tensor) -> Tensor:
        both = torch.cat([hidden, message], 1)
        proposal = self.proposal(torch.cat([self.reset(both).sigmoid_() * hidden, message], 1)).tanh_()
        return torch.lerp(hidden, proposal, self.update(both).sigmoid_())


class Refiner(nn.Module):
    """Works at half the disparity's resolution, on 2x2 blocks."""

    def __init__(self, channels: int, surround_levels: int) -> None:
        super().__init__()
        self.read = FromPlanes(CUES, channels)
        self.mix = conv3(channels, channels)
        self.surround = Surround(channels, surround_levels)
        self.gru = ConvGRU(channels)
        self.head = conv3(channels, channels)
        self.decide = ToPlanes(channels, BLOCK_STEPS + 4 * (PIXEL_STEPS + 2 + CHOICES))
        with torch.no_grad():  # start as a plain Gauss-Newton step that keeps each pixel's own value
            self.decide.weight.mul_(0.1)
            self.decide.bias.zero_()
            self.decide.bias[4] = 0.6
            self.decide.bias[-4:] = 1.0

    def forward(
        self, hidden: Tensor, context: Tensor, evidence: Evidence, disparity: Tensor, rival: Tensor
    ) -> tuple[Tensor, Estimate]:
        message = (self.read(evidence.cues) + context).relu_()
        message = self.mix(message).add_(self.surround(message + hidden)).add_(message).relu_()
        hidden = self.gru(hidden, message)
        block_gains, per_pixel = self.decide(self.head(hidden).add_(message).relu_()).tensor_split([BLOCK_STEPS], 1)
        pixel_gains, free_step, certainty, choice = per_pixel.unflatten(1, (-1, 4)).split(
            [PIXEL_STEPS, 1, 1, CHOICES], 1
        )

        step = (pixel_gains * evidence.pixel_steps).sum(1) + 0.1 * free_step[:, 0]
        corrected = disparity + from_phases(step + (block_gains * evidence.block_steps).sum(1, keepdim=True))
        rows, columns = disparity.shape[1:]
        padded = pad_edges(corrected, 2)
        shifted = [padded[:, 2 + y : 2 + y + rows, 2 + x : 2 + x + columns] for x, y in NEIGHBOURS]
        candidates = to_phases(torch.stack([*shifted, rival, corrected], 1))
        chosen = ((3 * choice).softmax(1) * candidates).sum(1)
        return hidden, Estimate(from_phases(chosen), from_phases(3 * certainty[:, 0]))
