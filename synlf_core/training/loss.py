"""The loss over every stage of the network."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from synlf_core.geometry.resampling import dilate, erode, halve_disparity, to_phases
from synlf_core.visdepth.model import Trace
from synlf_core.visdepth.rivals import EDGE_STEP
from synlf_core.visdepth.tolerance import LADDER_PX, TOLERANCE_PX
from synlf_core.visdepth.update import Estimate

GAMMA = 0.8
SHARP_PX = 5
JUDGE_WEIGHT = 0.6
MISTAKE_WEIGHT = 3
GAP_RADIUS_PX = 4


def _errors(disparity: Tensor, truth: Tensor) -> Tensor:
    """Far from focus a pixel of error is less depth, and harder to avoid."""
    return (disparity - truth.nan_to_num()).abs() / (truth.nan_to_num().abs() / SHARP_PX).clamp(min=1)


def _disparity_loss(disparity: Tensor, truth: Tensor) -> Tensor:
    """L1, with a logarithmic term so that small errors still count, and a squared one against wild guesses."""
    error = _errors(disparity, truth) * truth.isfinite()
    squared = F.huber_loss(error, torch.zeros_like(error), reduction="none", delta=3)
    return (error + 0.45 * torch.log1p(error / 0.04) + 0.3 * squared).mean((1, 2))


def _choice_loss(estimate: Estimate, truth: Tensor) -> Tensor:
    """Cross-entropy for the candidate nearest the truth. Unlike L1, it still pulls when a choice is sure and wrong."""
    if estimate.choice is None:
        return truth.new_zeros(())
    logits, candidates = estimate.choice
    costs = (candidates - to_phases(truth)[:, None]).abs_().nan_to_num_()
    fits = costs.sub_(costs.amin(1, keepdim=True)).mul_(-1 / 0.15).clamp_(min=-12)
    return (logits.logsumexp(1) - (logits + fits).logsumexp(1)).mean((1, 2, 3))


def confidence_loss(disparity: Tensor, certainty: Tensor, truth: Tensor) -> Tensor:
    """One logit answers for three tolerances, so that it ranks small errors as well as large ones."""
    error = (disparity.detach() - truth).abs()
    losses = [
        F.binary_cross_entropy_with_logits(certainty + 2 * math.log(factor), (error < factor * TOLERANCE_PX).float())
        for factor in (0.4, 1, 2.5)
    ]
    return torch.stack(losses).mean()


def judged_error(disparity: Tensor, truth: Tensor) -> Tensor:
    """A pixel on an edge may take the nearer side, which is safe. Else no pixel of a wire could be sure.

    In a narrow gap it may not, or filling the gap would pass for right.
    """
    nearest, bridged = dilate(truth, 1), erode(dilate(truth, GAP_RADIUS_PX), GAP_RADIUS_PX)
    excused = (nearest - truth > EDGE_STEP) & (bridged - truth < EDGE_STEP)
    return (disparity - truth).abs().minimum((disparity - nearest.where(excused, truth)).abs())


def judge_loss(trace: Trace, truth: Tensor) -> Tensor:
    """Cross-entropy on every rung. A pixel with no truth is wrong on all of them.

    Mistakes weigh more, so that the judge spends itself on nearly sure pixels. The shift keeps its odds true.
    """
    if trace.ladder is None:
        return truth.new_zeros(())
    error = judged_error(trace.fine[-1].disparity.detach(), truth)
    right = torch.stack([error < px for px in LADDER_PX], 1).float()
    weights = MISTAKE_WEIGHT - (MISTAKE_WEIGHT - 1) * right
    return F.binary_cross_entropy_with_logits(trace.ladder - math.log(MISTAKE_WEIGHT), right, weights)


def searched(truth: Tensor, levels: range) -> Tensor:
    """NaN beyond the search, where only the confidence is taught."""
    return truth.masked_fill((truth < levels[0] - 0.5) | (truth > levels[-1] + 0.5), torch.nan)


def _search_loss(logits: Tensor, levels: range, truth: Tensor) -> Tensor:
    """Cross-entropy against each block's histogram, so that a thin object stays as a second peak."""
    steps = torch.arange(levels.start, levels.stop, device=truth.device)[:, None, None]
    histogram = F.avg_pool2d((1 - (truth[:, None] - steps).abs()).clamp(min=0).nan_to_num(), 2)
    unknown = (1 - histogram.sum(1, keepdim=True)).clamp(min=0) / len(levels)
    return F.cross_entropy(logits, histogram + unknown, reduction="none").mean((1, 2))


def visdepth_loss(trace: Trace, truth: Tensor) -> Tensor:
    """`truth` is (batch, row, column) in the network's units, and NaN where only the confidence is taught."""
    judged, truth = judge_loss(trace, truth), searched(truth, trace.levels)
    half = halve_disparity(truth)
    per_crop = 0.25 * _search_loss(trace.logits, trace.levels, half)
    per_crop = per_crop + 0.2 * _disparity_loss(trace.initial, halve_disparity(half))
    confidence = []
    for estimates, target, weight in ((trace.coarse, half, 0.7), (trace.fine, truth, 1.0)):
        shares = [GAMMA**age for age in reversed(range(len(estimates)))]
        for estimate, share in zip(estimates, shares, strict=True):
            stage = _disparity_loss(estimate.disparity, target) + 0.4 * _choice_loss(estimate, target)
            per_crop = per_crop + weight * share / sum(shares) * stage
            confidence.append(
                weight * share / sum(shares) * confidence_loss(estimate.disparity, estimate.certainty, target)
            )
    # A crop too dark or plain to solve has large, noisy gradients, which would drown those of the others.
    difficulty = (_errors(trace.fine[-1].disparity.detach(), truth) + 0 * truth).nanmean((1, 2)).nan_to_num(1.0)
    doubt = 0.2 * torch.stack(confidence).sum() + JUDGE_WEIGHT * judged
    return (per_crop * (0.12 / (difficulty + 0.04)).sqrt()).mean() + doubt
