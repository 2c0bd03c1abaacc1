"""Correlation volumes: building them, masking them by visibility, and reading them around a disparity."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from synlf_core.geometry.projection import sample_views, visibility
from synlf_core.visdepth.paper.layers import STRIDE

GROUPS = 8
LEVEL_STEP = 0.5
LOOKUP_RADIUS, LOOKUP_SCALES = 2, 4
LOOKUP_CHANNELS = GROUPS * LOOKUP_SCALES * (2 * LOOKUP_RADIUS + 1)


def disparity_levels(low: float, high: float, device: torch.device) -> Tensor:
    """The multiples of LEVEL_STEP that cover the range."""
    first, last = math.floor(low / LEVEL_STEP + 1e-6), math.ceil(high / LEVEL_STEP - 1e-6)
    return LEVEL_STEP * torch.arange(first, last + 1, device=device)


def correlate(centre: Tensor, side: Tensor, offset: Tensor, levels: Tensor) -> Tensor:
    """One view's C_raw = Corr(f_c, f_v), as (batch, row, column, level, group), at every STRIDE-th pixel.

    The features are (batch, channel, row, column) and of unit length, so the groups' mean is a cosine.
    """
    middle = STRIDE // 2
    x, y = (torch.arange(middle, size, STRIDE, device=levels.device) for size in (side.shape[3], side.shape[2]))
    positions = torch.stack(torch.meshgrid(x.repeat_interleave(len(levels)), y, indexing="xy")).float()
    shifts = levels.repeat(len(x)).expand(len(side), 1, len(y), -1)
    seen = sample_views(side[:, None].float(), positions, shifts, offset[None])[:, 0].unflatten(3, (len(x), -1))
    products = seen * (GROUPS * centre[:, :, middle::STRIDE, middle::STRIDE, None])
    return products.unflatten(1, (GROUPS, -1)).sum(2).movedim(1, -1).to(centre.dtype)


def visibility_masks(disparity: Tensor, offsets: Tensor) -> Tensor:
    """V_k, (batch, view, row, column), from the operator that PG-LF renders with. Hidden and outside are 0."""
    visible = visibility(disparity, offsets / STRIDE)
    # Opening removes the specks that show through a z-buffer's cracks.
    opened = F.max_pool2d(-F.max_pool2d(-visible, 3, 1, 1), 3, 1, 1)
    return visible * F.avg_pool2d(opened, 3, 1, 1, count_include_pad=False)


def aggregate(raw: Tensor, masks: Tensor) -> Tensor:
    """The volume C_vis = Σ_v C_raw ⊙ V_k / Σ_v V_k, and 0 where no view sees the pixel.

    `raw` is (batch, row, column, view, level, group).
    """
    shares = (masks / masks.sum(1, keepdim=True).clamp(min=1e-3)).movedim(1, -1).to(raw.dtype)
    return (shares[..., None, :] @ raw.flatten(4))[..., 0, :].unflatten(3, raw.shape[4:]).movedim(-1, 1)


def look_up(volume: Tensor, place: Tensor) -> Tensor:
    """(batch, LOOKUP_CHANNELS, row, column): G_k around each pixel's `place`, a fractional index of a level.

    Each scale averages pairs of the levels of the one before. Beyond the search all is 0.
    """
    pixels, windows = volume.movedim(1, -1), []
    taps = torch.arange(-LOOKUP_RADIUS, LOOKUP_RADIUS + 2, device=place.device)
    for scale in range(LOOKUP_SCALES):
        if scale:
            even = F.pad(pixels, (0, 0, 0, 1)) if pixels.shape[3] % 2 else pixels
            pixels = (
                F.avg_pool2d(even.flatten(1, 2).movedim(-1, 1), (1, 2)).movedim(1, -1).unflatten(1, place.shape[1:])
            )
        exact = (place[..., None, None] + 0.5) / 2**scale - 0.5
        wanted = exact.floor().long() + taps[:, None]
        nearest = wanted.clamp(0, pixels.shape[3] - 1)
        values = pixels.gather(3, nearest.expand(-1, -1, -1, -1, GROUPS)) * (nearest == wanted)
        windows.append(torch.lerp(values[..., :-1, :], values[..., 1:, :], (exact % 1).to(values.dtype)))
    return torch.cat(windows, 3).flatten(3).movedim(-1, 1)
