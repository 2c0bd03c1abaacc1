"""The paper's loss: L1 on the first disparity and on every iteration, and a gradient term on the last."""

from collections.abc import Sequence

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


def disparity_loss(initial: Tensor, steps: Sequence[Tensor], truth: Tensor) -> Tensor:
    """L_init + L_gru + λ·L_grad. Each disparity meets the truth at its own resolution: full, half or quarter."""
    half = halve_disparity(truth)
    truths = {each.shape: each for each in (truth, half, halve_disparity(half))}
    loss = _mean_absolute(initial - truths[initial.shape])
    for age, step in enumerate(reversed(steps)):
        loss = loss + GAMMA**age * _mean_absolute(step - truths[step.shape])
    return loss + GRADIENT_WEIGHT * gradient_loss(steps[-1], truth)


def paper_loss(trace: Trace, truth: Tensor) -> Tensor:
    """For our networks. The confidence, which the paper lacks, adds a term."""
    judged, truth, last = judge_loss(trace, truth), searched(truth, trace.levels), trace.fine[-1]
    loss = disparity_loss(trace.initial, [estimate.disparity for estimate in trace.coarse + trace.fine], truth)
    return loss + confidence_loss(last.disparity, last.certainty, truth) + judged
