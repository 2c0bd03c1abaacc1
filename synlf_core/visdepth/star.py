"""Which views the network reads: a few on each of a star's eight arms."""

from collections.abc import Collection
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from synlf_core.errors import SynLFError
from synlf_core.lightfield import CENTRE, Offset
from synlf_core.visdepth.config import NetworkConfig

ARMS: tuple[Offset, ...] = ((1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1))
AXES = (0, 2, 4, 6)
REACH = 4
"""Inside the network every star has this radius, so that one checkpoint serves every camera."""


def radius(offset: Offset) -> int:
    return max(abs(offset[0]), abs(offset[1]))


def arm_of(offset: Offset) -> int:
    return ARMS.index((offset[0] // radius(offset), offset[1] // radius(offset)))


def choose_views(available: Collection[Offset], config: NetworkConfig) -> tuple[Offset, ...]:
    """The centre, then each arm's middle view, then each arm's outer view, then any `inner_views`, then the rest.

    Diagonal arms may be missing, and an arm with one view has no middle one.
    """
    longest = config.max_radius or max(map(radius, available), default=0)
    arms = [[(u * r, v * r) for r in range(1, longest + 1) if (u * r, v * r) in available] for u, v in ARMS]
    if CENTRE not in available or any(len(arm) < 2 for arm in arms[::2]):
        raise SynLFError(
            "too few usable views: depth needs the centre view and two more to its left, right, top and bottom. "
            "Use at least 5x5 views, or open the main lens's aperture."
        )
    middle, outer, rest = [], [], []
    for arm, wanted in zip(arms, [config.axis_views, config.diagonal_views] * 4, strict=True):
        count = min(wanted, len(arm))
        spread = [arm[-(-len(arm) * (step + 1) // count) - 1] for step in range(count)]
        if spread:
            outer.append(spread.pop())
        if spread:
            middle.append(spread.pop((len(spread) - 1) // 2))
        rest += spread
    if config.inner_views:
        rest = list(dict.fromkeys([arm[0] for arm in arms[::2] if arm[0] not in middle] + rest))
    return (CENTRE, *middle, *outer, *rest)


class Star(NamedTuple):
    """The side views of `choose_views`, and the matrices that sum over them."""

    views: tuple[Offset, ...]
    scale: float
    """The camera's disparity over the network's."""
    offsets: Tensor
    """(view, 2), scaled to REACH."""
    middle_count: int
    outer_count: int
    inner_count: int
    """Of the views beside the centre, those that are not middle views."""
    innermost: Tensor
    """Which views are the nearest to the centre's right, bottom, left and top."""
    means: Tensor
    """(12, view): the mean along each arm, then over the right, lower, left and upper views."""
    middle_arms: Tensor
    """(8, middle view): which arm each is on, the four axes first."""
    moments: Tensor
    """(6, view): 1, u, v, u², uv and v²."""

    @property
    def outer(self) -> slice:
        """Which views end the arms."""
        return slice(self.middle_count, self.middle_count + self.outer_count)


def sum_views(matrix: Tensor, values: Tensor) -> Tensor:
    """One of a star's matrices, applied to (batch, view, ...)."""
    return torch.bmm(matrix.expand(len(values), -1, -1), values.flatten(2)).unflatten(2, values.shape[2:])


def _new_star(chosen: tuple[Offset, ...], device: torch.device) -> Star:
    views = chosen[1:]
    scale = REACH / max(map(radius, views))
    arms = [arm_of(view) for view in views]
    middle_count = sum(arms.count(arm) > 1 for arm in set(arms))
    outwards = sorted(views, key=radius)
    innermost = [views.index(outwards[[arm_of(view) for view in outwards].index(arm)]) for arm in AXES]
    offsets = np.array(views) * scale
    on_arm = np.eye(len(ARMS))[:, arms]
    u, v = offsets.T
    members = np.concatenate([on_arm, np.stack([u, v, -u, -v]) > 0])
    matrix = partial(torch.tensor, dtype=torch.float32, device=device)
    with torch.inference_mode(False):  # a kept star outlives the caller's mode
        return Star(
            views,
            scale,
            matrix(offsets),
            middle_count,
            outer_count=len(set(arms)),
            inner_count=sum(index >= middle_count for index in innermost),
            innermost=torch.tensor(innermost, device=device),
            means=matrix(members / members.sum(1).clip(min=1)[:, None]),
            middle_arms=matrix(np.concatenate([on_arm[::2], on_arm[1::2]])[:, :middle_count]),
            moments=matrix(np.stack([np.ones_like(u), u, v, u * u, u * v, v * v])),
        )


_kept_star = cache(_new_star)  # never evicted: a recorded CUDA graph points at its tensors


def star_of(chosen: tuple[Offset, ...], device: torch.device) -> Star:
    """A tracer's tensors hold no values, so a star made under one is not kept."""
    return (_new_star if torch.compiler.is_compiling() else _kept_star)(chosen, device)
