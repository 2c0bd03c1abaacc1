"""The loss over every stage of the network."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from synlf_core.geometry.resampling import halve_disparity
from synlf_core.visdepth.model import TOLERANCE_PX, Trace
from synlf_core.visdepth.update import Estimate

GAMMA = 0.8


def _disparity_loss(disparity: Tensor, truth: Tensor) -> Tensor:
    """L1, and a logarithmic term that keeps small errors from drowning among those at edges."""
    error = (disparity - truth.nan_to_num()).abs() * truth.isfinite()
    return (error + 0.25 * torch.log1p(error / 0.04)).mean()


def _confidence_loss(estimate: Estimate, truth: Tensor) -> Tensor:
    """One logit answers for three tolerances, so that it ranks small errors as well as large ones."""
    error = (estimate.disparity.detach() - truth).abs()
    losses = [
        F.binary_cross_entropy_with_logits(
            estimate.certainty + 2 * math.log(factor), (error < factor * TOLERANCE_PX).float()
        )
        for factor in (0.4, 1, 2.5)
    ]
    return torch.stack(losses).mean()


def _search_loss(logits: Tensor, levels: range, truth: Tensor) -> Tensor:
    """Cross-entropy against each block's histogram, so that a thin object stays as a second peak."""
    steps = torch.arange(levels.start, levels.stop, device=truth.device)[:, None, None]
    histogram = F.avg_pool2d((1 - (truth[:, None] - steps).abs()).clamp(min=0).nan_to_num(), 2)
    unknown = (1 - histogram.sum(1, keepdim=True)).clamp(min=0) / len(levels)
    return F.cross_entropy(logits, histogram + unknown)


def visdepth_loss(trace: Trace, truth: Tensor) -> Tensor:
    """`truth` is (batch, row, column) in the network's units, and NaN where only the confidence is taught."""
    half = halve_disparity(truth)
    loss = 0.25 * _search_loss(trace.logits, trace.levels, half)
    loss = loss + 0.2 * _disparity_loss(trace.initial, halve_disparity(half))
    for estimates, target, weight in ((trace.coarse, half, 0.7), (trace.fine, truth, 1.0)):
        shares = [GAMMA**age for age in reversed(range(len(estimates)))]
        for estimate, share in zip(estimates, shares, strict=True):
            stage = _disparity_loss(estimate.disparity, target) + 0.15 * _confidence_loss(estimate, target)
            loss = loss + weight * share / sum(shares) * stage
    return loss
