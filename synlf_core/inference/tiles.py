"""Large views in overlapping tiles, so that the network's memory does not grow with them."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from synlf_core.visdepth.model import Prediction
from synlf_core.visdepth.tolerance import tolerance_px

MOST_SAMPLES = 24_000_000
"""In one tile, over all its views."""
MEMORY_RATIO = 20
"""A sample in a tile takes this many times the memory of one that waits, so larger views get smaller tiles."""
ALIGNMENT_PX = 64
"""The network's coarsest block. Tiles that start on one see the same blocks as the whole."""
CONTEXT_PX, BLEND_PX = 40, 32

Predict = Callable[[Tensor, Tensor], Prediction]


def _starts(length: int, longest: int, overlap: int) -> tuple[range, int]:
    """Where the fewest tiles of one length start, and that length. The last may overhang."""
    if length <= longest:
        return range(1), length
    most_step = max((longest - overlap) // ALIGNMENT_PX, 1) * ALIGNMENT_PX
    count = math.ceil((length - overlap) / most_step)
    step = math.ceil((length - overlap) / count / ALIGNMENT_PX) * ALIGNMENT_PX
    return range(0, length - overlap, step), step + overlap


def _along(axis: int, longest: int, margin: int, predict: Predict) -> Predict:
    def stitched(views: Tensor, centre: Tensor) -> Prediction:
        length = views.shape[axis]
        starts, side = _starts(length, longest, 2 * margin + BLEND_PX)
        if len(starts) == 1:
            return predict(views, centre)
        whole = Prediction(*views.new_empty((2, 1, *views.shape[1:])))
        ramp = torch.linspace(0, 1, BLEND_PX + 2, device=views.device)[1:-1].view(-1, *[1] * (-1 - axis))
        for start in starts:
            first = min(start, length - side)  # all tiles have one size, which compiled code needs
            tile = predict(views.narrow(axis, first, side), centre.narrow(axis, first, side))
            own = start + margin + BLEND_PX if start else 0
            if start:
                old = Prediction(*(each.narrow(axis, own - BLEND_PX, BLEND_PX) for each in whole))
                new = Prediction(*(each.narrow(axis, own - BLEND_PX - first, BLEND_PX) for each in tile))
                gap = (new.disparity - old.disparity).abs() / tolerance_px(old.disparity)
                old.confidence.lerp_(new.confidence, ramp).mul_((2 - gap).clamp(0, 1))  # else the mix is in mid-air
                old.disparity.lerp_(new.disparity, ramp)
            for target, source in zip(whole, tile, strict=True):
                target.narrow(axis, own, first + side - own).copy_(source.narrow(axis, own - first, first + side - own))
        return whole

    return stitched


def in_tiles(predict: Predict, views: Tensor, centre: Tensor, shift_px: float) -> Prediction:
    """`shift_px` is how far a thing in the working range may move between the centre view and another."""
    count, rows, columns = views.shape
    waiting = views.numel() - MOST_SAMPLES
    if waiting <= 0:
        return predict(views, centre)
    pixels = max(MOST_SAMPLES - waiting // MEMORY_RATIO, MOST_SAMPLES // 3) // count
    side = math.isqrt(pixels)
    margin = min(math.ceil((shift_px + CONTEXT_PX) / 8) * 8, side // 32 * 8)
    tallest, widest = max(side, pixels // columns), max(side, pixels // rows)
    return _along(-2, tallest, margin, _along(-1, widest, margin, predict))(views, centre)
