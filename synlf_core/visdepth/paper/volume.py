"""Correlation volumes: building them, masking them by visibility, and reading them around a disparity."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from synlf_core.geometry.projection import visibility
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
    """One view's volume C_raw = Corr(f_c, f_v), at every STRIDE-th pixel. Its (u, v) `offset` lies on an axis.

    The features are (batch, channel, row, column) with a mean square of 1, so the groups' mean is a cosine.
    """
    batch, channels, rows, columns = side.shape
    x, y = (torch.arange(STRIDE // 2, size, STRIDE, device=side.device) for size in (columns, rows))
    own = centre[:, :, STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE].movedim(1, -1)
    # As a matrix for each pixel, f_c multiplies and sums by group in one fast product.
    groups = torch.eye(GROUPS, dtype=own.dtype, device=own.device).repeat(channels // GROUPS, 1)
    by_group = own[..., None] * groups * (GROUPS / channels)
    pixels, shifts = side.movedim(1, -1).flatten(1, 2), offset[:, None] * levels

    def read(whole_shifts: Tensor) -> Tensor:
        along_x, along_y = whole_shifts.long()
        index = (y[:, None, None] - along_y).clamp(0, rows - 1) * columns + (x[:, None] - along_x).clamp(0, columns - 1)
        return pixels.index_select(1, index.flatten())

    seen = read(shifts.floor()).add_(read(shifts.ceil())).mul_(0.5)  # every shift is whole, or whole and a half
    return (seen.view(batch, len(y), len(x), len(levels), channels) @ by_group).movedim(-1, 1)


def visibility_masks(disparity: Tensor, offsets: Tensor) -> Tensor:
    """V_k, (batch, view, row, column), from the operator that PG-LF renders with. Hidden and outside are 0."""
    visible = visibility(disparity, offsets / STRIDE)
    # Opening removes the specks that show through a z-buffer's cracks.
    opened = F.max_pool2d(-F.max_pool2d(-visible, 3, 1, 1), 3, 1, 1)
    return visible * F.avg_pool2d(opened, 3, 1, 1, count_include_pad=False)


def aggregate(raw: Sequence[Tensor], masks: Tensor) -> Tensor:
    """C_vis = Σ_v C_raw ⊙ V_k / Σ_v V_k, and 0 where no view sees the pixel."""
    shares = (masks / masks.sum(1, keepdim=True).clamp(min=1e-3)).to(raw[0].dtype)[..., None].split(1, 1)
    total = raw[0] * shares[0]
    for volume, share in zip(raw[1:], shares[1:], strict=True):
        total.addcmul_(volume, share)
    return total


def look_up(volume: Tensor, place: Tensor) -> Tensor:
    """(batch, LOOKUP_CHANNELS, row, column): G_k around each pixel's `place`, a fractional index of a level.

    Each scale averages pairs of the levels of the one before. Beyond the search all is 0.
    """
    pixels, windows = volume.movedim(1, -1), []
    taps = torch.arange(-LOOKUP_RADIUS, LOOKUP_RADIUS + 2, device=place.device)
    pair_means = torch.eye(GROUPS, device=place.device).repeat(2, 1) / 2  # several times faster than pooling
    for scale in range(LOOKUP_SCALES):
        if scale:
            even = F.pad(pixels, (0, 0, 0, 1)) if pixels.shape[3] % 2 else pixels
            pixels = even.unflatten(3, (-1, 2)).flatten(4) @ pair_means
        exact = (place[..., None, None] + 0.5) / 2**scale - 0.5
        wanted = exact.floor().long() + taps[:, None]
        nearest = wanted.clamp(0, pixels.shape[3] - 1)
        values = pixels.gather(3, nearest.expand(-1, -1, -1, -1, GROUPS)) * (nearest == wanted)
        windows.append(torch.lerp(values[..., :-1, :], values[..., 1:, :], (exact % 1).to(values.dtype)))
    return torch.cat(windows, 3).flatten(3).movedim(-1, 1)
