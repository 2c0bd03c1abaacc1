"""PG-LF from end to end: splat, fill, perturb and defocus."""

from typing import NamedTuple

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor
from torch.nn import functional as F

from synlf_core.geometry.resampling import enlarge_disparity, shrink
from synlf_core.lightfield import Offset
from synlf_core.pglf.defocus import defocus
from synlf_core.pglf.non_lambertian import add_gloss, recessed_patches
from synlf_core.pglf.splatting import fetch, random_filling, splat_disparity

SUPERSAMPLING = 3
"""Rendering large and reducing keeps resampling blur from giving the disparity away."""
PIXEL_CENTRES = np.s_[..., 1::SUPERSAMPLING, 1::SUPERSAMPLING]


class SynthesisConfig(BaseModel):
    """The share of samples that get each effect. Zero switches it off."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    defocus: float = Field(default=0.2, ge=0, le=1)
    gloss: float = Field(default=0.5, ge=0, le=1)
    recessed_patches: float = Field(default=0.1, ge=0, le=1)


class Projected(NamedTuple):
    views: Tensor
    """(batch, view, channel, row, column)"""
    view_disparity: Tensor
    """(batch, view, row, column): the disparity of what each view sees."""


def supersample(images: Tensor, disparity: Tensor) -> tuple[Tensor, Tensor]:
    """Enlarge (batch, channel, row, column) `images` and their disparity, to get views of their own size."""
    enlarged = F.interpolate(images, scale_factor=SUPERSAMPLING, mode="bicubic").clamp_(min=0)
    return enlarged, enlarge_disparity(disparity, SUPERSAMPLING)


def project_views(
    images: Tensor, disparity: Tensor, offsets: tuple[Offset, ...], rng: np.random.Generator, recessed_share: float = 0
) -> Projected:
    """Sharp views at a third of the size of the (batch, channel, row, column) `images`.

    `disparity` is (batch, row, column): it has the images' size and the views' units.
    """
    steps = torch.tensor(offsets, dtype=torch.float32, device=images.device)
    fine_steps = SUPERSAMPLING * steps
    seen = splat_disparity(disparity, fine_steps)
    known = seen.isfinite()
    seen = seen.clamp_(min=disparity.amin((1, 2))[:, None, None, None])

    surfaces = fetch(images, seen, fine_steps)
    for index in np.flatnonzero(rng.random(len(images)) < recessed_share):
        one = slice(index, index + 1)
        recess = fetch(recessed_patches(rng, disparity[index])[None, None], seen[one], fine_steps)[:, :, 0]
        transparency = min(rng.uniform(0.4, 1.3), 1.0)
        surfaces[one].lerp_(fetch(images[one], seen[one] - recess, fine_steps), transparency)
    coverage = shrink(known.float(), SUPERSAMPLING)[:, :, None]
    unmasked = shrink(surfaces, SUPERSAMPLING)
    views = shrink(surfaces.mul_(known[:, :, None]), SUPERSAMPLING)
    for sample, whole, covered in zip(views, unmasked, coverage, strict=True):
        sample += (1 - covered) * random_filling(rng, whole, covered[:, 0] == 1, steps)
    return Projected(views, seen[PIXEL_CENTRES])


def synthesise(
    images: Tensor, disparity: Tensor, offsets: tuple[Offset, ...], config: SynthesisConfig, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """The views of `project_views` with random imaging effects, and their true (batch, row, column) disparity."""
    views, view_disparity = project_views(images, disparity, offsets, rng, config.recessed_patches)
    steps, truth = views.new_tensor(offsets), disparity[PIXEL_CENTRES].contiguous()
    for sample, seen, labels in zip(views, view_disparity, truth, strict=True):
        if rng.random() < config.gloss:
            sample[:] = add_gloss(rng, sample, seen, labels, steps)
        if rng.random() < config.defocus:
            # A focus away from d = 0 stands for the same scene at larger disparities, without their wide shifts.
            focus = float(rng.normal(0, rng.choice([0, 0, 3, 9])))
            sample[:] = defocus(sample, seen, rng.uniform(0.1, 0.45), int(rng.integers(3, 12)), focus)
    return views, truth
