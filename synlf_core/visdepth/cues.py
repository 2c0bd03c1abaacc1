"""The named planes that a network reads. A layout's order is part of the checkpoint format."""

from collections.abc import Mapping

import torch
from torch import Tensor

from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.gauss_newton import (
    BLOCK_SOLUTIONS,
    BLOCK_STEPS,
    PIXEL_SOLUTIONS,
    PIXEL_STEPS,
    UNEXPLAINED_CUES,
)
from synlf_core.visdepth.matte import MATTE_CUES

Layout = Mapping[str, int]
"""How many planes each cue has."""
PER_PIXEL = 4
"""Networks work on 2x2 blocks, so a cue with a value for each pixel has this many planes."""


def refiner_layout(config: VisDepthConfig) -> Layout:
    return {
        "arm_errors": 8 * PER_PIXEL,
        "best_side_error": PER_PIXEL,
        "visible_error": PER_PIXEL,
        "rival_axis_errors": 4 * PER_PIXEL,
        "best_rival_error": PER_PIXEL,
        "pixel_steps": PIXEL_STEPS * PER_PIXEL,
        "pixel_texture": PIXEL_SOLUTIONS * PER_PIXEL,
        "pixel_bump": PER_PIXEL,
        "small_rival_gap": PER_PIXEL,
        "large_rival_gap": PER_PIXEL,
        "block_steps": BLOCK_STEPS,
        "block_texture": BLOCK_SOLUTIONS,
        "block_bumps": BLOCK_STEPS - BLOCK_SOLUTIONS,
        "arm_visibility": 8,
        "view_count": 1,
        "rival_diagonal_errors": 4 * PER_PIXEL * (config.diagonal_views > 1),
        "matte": MATTE_CUES * PER_PIXEL * config.use_matte,
        "unexplained": UNEXPLAINED_CUES * config.second_layer,
    }


def plane_count(layout: Layout) -> int:
    return sum(layout.values())


def unpack(layout: Layout, planes: Tensor) -> dict[str, Tensor]:
    """Views into (batch, plane, h, w)."""
    return dict(zip(layout, planes.split(list(layout.values()), 1), strict=True))


def pack(layout: Layout, cues: Mapping[str, Tensor], dtype: torch.dtype) -> Tensor:
    """(batch, plane, h, w) from (batch, ..., h, w) cues."""
    return torch.cat([cues[name].flatten(1, -3).to(dtype) for name, count in layout.items() if count], 1)
