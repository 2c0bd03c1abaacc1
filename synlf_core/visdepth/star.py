"""Which views the network reads: a star of eight arms, with an inner and an outer view on each."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from synlf_core.errors import SynLFError
from synlf_core.lightfield import CENTRE, Offset

ARMS: tuple[Offset, ...] = ((1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1))
REACH = 4
"""Inside the network every star has this radius, so that one checkpoint serves every camera."""


def radius(offset: Offset) -> int:
    return max(abs(offset[0]), abs(offset[1]))


def arm_of(offset: Offset) -> int:
    return ARMS.index((offset[0] // radius(offset), offset[1] // radius(offset)))


def choose_views(available: Collection[Offset]) -> tuple[Offset, ...]:
    """The centre, then each arm's inner view, then each arm's outer view. Diagonal arms may be missing."""
    longest = max(map(radius, available), default=0)
    arms = [[(u * r, v * r) for r in range(1, longest + 1) if (u * r, v * r) in available] for u, v in ARMS]
    if CENTRE not in available or any(len(arm) < 2 for arm in arms[::2]):
        raise SynLFError(
            "too few usable views: depth needs the centre view and two more to its left, right, top and bottom. "
            "Use at least 5x5 views, or open the main lens's aperture."
        )
    inner = [arm[(len(arm) - 1) // 2] for arm in arms if arm]
    outer = [arm[-1] for arm in arms if len(arm) > 1]
    return (CENTRE, *inner, *outer)


@dataclass(frozen=True)
class Star:
    """The side views of `choose_views`, and the matrices that sum over them."""

    views: tuple[Offset, ...]
    scale: float
    """The camera's disparity over the network's."""
    offsets: Tensor
    """(view, 2), scaled to REACH."""
    arm_mean: Tensor
    """(8, view): the mean along each arm."""
    side_mean: Tensor
    """(4, inner view): the mean over the right, lower, left and upper inner views."""
    moments: Tensor
    """(4, view): 1, u², uv and v²."""

    @property
    def inner_count(self) -> int:
        return self.side_mean.shape[1]


@lru_cache(maxsize=64)
def star_of(chosen: tuple[Offset, ...], device: torch.device) -> Star:
    views = chosen[1:]
    scale = REACH / max(map(radius, views))
    arms = [arm_of(view) for view in views]
    with torch.inference_mode(False):  # the cache outlives the caller's mode
        offsets = torch.tensor(views, device=device) * scale
        on_arm = torch.eye(len(ARMS), device=device)[:, arms]
        on_side = (offsets.new_tensor(ARMS[::2]) @ offsets[: len(set(arms))].T > 0).float()
        u, v = offsets.T
        return Star(
            views,
            scale,
            offsets,
            arm_mean=on_arm / on_arm.sum(1, keepdim=True).clamp(min=1),
            side_mean=on_side / on_side.sum(1, keepdim=True),
            moments=torch.stack([torch.ones_like(u), u * u, u * v, v * v]),
        )
