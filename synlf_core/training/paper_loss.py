"""The paper's loss: L1 on the first disparity and on every iteration, and a gradient term on the last."""

import torch
from torch import Tensor

from synlf_core.geometry.resampling import halve_disparity
from synlf_core.training.loss import confidence_loss, judge_loss, searched
from synlf_core.visdepth.model import Trace

GAMMA = 0.9
GRADIENT_WEIGHT = 2.0
GRADIENT_SCALES = 4


def _mean_absolute(values: Tensor) -> Tensor:
    """Over the values that are not NaN."""
    return values.nan_to_num().abs().sum() / values.isfinite().sum().clamp(min=1)


def _normalised(disparity: Tensor, known: Tensor) -> Tensor:
    """Each map less its median, over its mean absolute deviation. Only `known` pixels count."""
    median = disparity.masked_fill(~known, torch.nan).flatten(1).nanmedian(1).values.nan_to_num()
    centred = torch.where(known, disparity - median[:, None, None], 0)
    deviation = centred.abs().sum((1, 2), keepdim=True) / known.sum((1, 2), keepdim=True).clamp(min=1)
    return centred / deviation.clamp(min=0.01)


def gradient_loss(disparity: Tensor, truth: Tensor) -> Tensor:
    """Blind to the scale and the shift of either map."""
    known = truth.isfinite()
    difference = (_normalised(disparity, known) - _normalised(truth.nan_to_num(), known)).masked_fill(~known, torch.nan)
    scales = (difference[:, :: 2**level, :: 2**level] for level in range(GRADIENT_SCALES))
    return torch.stack([_mean_absolute(scale.diff(dim=axis)) for scale in scales for axis in (1, 2)]).sum()


def paper_loss(trace: Trace, truth: Tensor) -> Tensor:
    """Each stage meets the truth at its own resolution. The confidence, which the paper lacks, adds a term."""
    judged, truth = judge_loss(trace, truth), searched(truth, trace.levels)
    half = halve_disparity(truth)
    stages = [(estimate, half) for estimate in trace.coarse] + [(estimate, truth) for estimate in trace.fine]
    loss = _mean_absolute(trace.initial - halve_disparity(half))
    for age, (estimate, target) in enumerate(reversed(stages)):
        loss = loss + GAMMA**age * _mean_absolute(estimate.disparity - target)
    last = trace.fine[-1]
    return loss + GRADIENT_WEIGHT * gradient_loss(last.disparity, truth) + confidence_loss(last, truth) + judged
