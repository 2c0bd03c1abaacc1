"""Where the centre view repeats itself. If it does so after Δ pixels along both axes, d ± Δ fits as well as d."""

import torch
from torch import Tensor

from synlf_core.geometry.resampling import box3, halve

STRIDE, LONGEST_PX = 4, 32
NOISE = 0.02


def _mismatch(image: Tensor, longest_px: int) -> Tensor:
    """(batch, shift, row / 8, column / 8): the mean difference from the image 1 to `longest_px` further right."""
    rows, width = image[:, 1::STRIDE], image.shape[-1]
    # Each row starts one pixel later, or a pattern could have the same phase at every sample.
    starts = torch.arange(rows.shape[1], device=image.device)[:, None] % STRIDE
    columns = (torch.arange(width + longest_px, device=image.device) + starts).clamp_(max=width - 1)
    windows = rows.gather(2, columns.expand(len(rows), -1, -1)).unfold(-1, longest_px + 1, STRIDE)
    differences = (windows[..., 1:] - windows[..., :1]).abs_()
    return halve(differences.movedim(-1, 1))


def repetition(centre: Tensor, span_px: float) -> Tensor:
    """(batch, row / 8, column / 8), from 0 to 1: how far the mismatch falls again at some shift within `span_px`."""
    longest_px = max(2, min(round(span_px), LONGEST_PX))
    mismatch = box3((_mismatch(centre, longest_px) + _mismatch(centre.mT, longest_px).mT).contiguous())
    worst, fall = mismatch[:, 0], torch.zeros_like(mismatch[:, 0])
    for each in mismatch[:, 1:].unbind(1):
        worst = worst.maximum(each)
        fall = fall.maximum((worst - each) / (worst + NOISE))
    return fall
