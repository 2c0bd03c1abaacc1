"""What counts as right, and the probability of it. Disparities are in the network's units (see star.REACH)."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from synlf_core.visdepth.pieces import piece

TOLERANCE_PX = 0.15
"""For a surface in focus. Defocus allows SHARE of the disparity more."""
SHARE = 0.02
FINEST_PX = 0.08
"""No camera is held to less, however much depth that is."""
RUNG_RATIO = 4
LADDER_PX = tuple(0.06 * RUNG_RATIO**rung for rung in range(4))
"""The errors whose odds the judge gives."""


class WorkingRange(NamedTuple):
    """In pixels per view step."""

    infinity: float
    """β"""
    near_limit: float


def tolerance_px(disparity: Tensor, working: WorkingRange | None = None, scale: float = 1) -> Tensor:
    """Also at most SHARE of the depth, as far as views can measure that. A thing too near need only be too near."""
    tolerance = disparity.abs().mul_(SHARE).add_(TOLERANCE_PX)
    if working is None:
        return tolerance
    tolerance = tolerance.minimum(SHARE * (disparity - working.infinity / scale)).clamp_(min=FINEST_PX)
    return tolerance.maximum(disparity - working.near_limit / scale)


@piece
def probability_within(ladder: Tensor, tolerance: Tensor) -> Tensor:
    """From (batch, rung, row, column) log odds, interpolated in the tolerance's logarithm."""
    place = (tolerance / LADDER_PX[0]).log_().div_(math.log(RUNG_RATIO))
    odds = ladder[:, 0]
    for rung, rise in enumerate(ladder.diff(dim=1).unbind(1)):
        odds = torch.addcmul(odds, rise, (place - rung).clamp_(0, 1))
    return odds.sigmoid()
