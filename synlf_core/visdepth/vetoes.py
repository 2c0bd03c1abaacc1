"""Where the views cannot tell the disparity, however sure a network is. These tests learn nothing, so hold anywhere."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from synlf_core.geometry.resampling import box3, dilate, erode, halve
from synlf_core.visdepth.second_layer import SecondLayer

REPEATING = 0.5
"""Of `repetition`. Photographs and random textures stay below it."""
LAYERED = 0.65
"""Of `SecondLayer.evidence`. Noise, gloss and a real lens's faults stay below it."""
LEAST_STRUCTURE = 1.2
"""A window's variance over that of its noise. A blank one has about 1."""
WINDOW_RADIUS, SPREAD_RADIUS = 2, 7
"""In blocks of 4x4 pixels."""
SAME_LEVEL = 1.5
"""In standard deviations of a pixel's noise."""


def _doubled(image: Tensor) -> Tensor:
    return F.interpolate(image[:, None], scale_factor=2)[:, 0]


def _blank(centre: Tensor, residuals: Tensor) -> Tensor:
    """At half resolution, 1 in a window that shows only noise, and on as much of that surface as lies near it.

    An edge that is in the window belongs to one side only, but a network gives its depth to both.
    """
    count = residuals.shape[1] + 1
    offset = residuals.sum(1) / count
    noise = (residuals.square().sum(1) / count - offset.square()) / (count - 1)
    mean = centre + offset
    blocks = [terms.mean(1) for terms in (mean, mean.square(), noise)]
    level, squares, noise = box3(box3(halve(torch.stack(blocks, 1)))).unbind(1)
    noise = noise.clamp(min=0) + 1e-6
    structured = squares - level.square() >= LEAST_STRUCTURE * noise

    lightest = _doubled(dilate(level.masked_fill(structured, -math.inf), SPREAD_RADIUS))
    darkest = _doubled(erode(level.masked_fill(structured, math.inf), SPREAD_RADIUS))
    allowed = _doubled(SAME_LEVEL * dilate(noise.masked_fill(structured, 0), SPREAD_RADIUS).sqrt())
    same = (blocks[0] - lightest).abs().minimum((blocks[0] - darkest).abs()) < allowed
    return _doubled(dilate((~structured).float(), WINDOW_RADIUS)).maximum(dilate(erode(same.float(), 1), 1))


def vetoed(centre: Tensor, residuals: Tensor, repeats: Tensor, layer: SecondLayer | None = None) -> Tensor:
    """(batch, row, column): blank surfaces, patterns that fit a second disparity, and what lies behind another layer.

    `centre` and the (batch, view, ...) `residuals` are phases, and `repeats` is the centre view's `repetition`.
    """
    doubted = _doubled((dilate(erode(repeats, 1), 2) > REPEATING).float())  # one block may repeat by chance
    if layer is not None:
        covered = erode(dilate(layer.evidence, 2), 2) > LAYERED  # a pane has clean spots
        doubted = doubted.maximum(_doubled(covered.float())).maximum(layer.veiled)
    return _doubled(_doubled(doubted).maximum(_blank(centre, residuals))) > 0
