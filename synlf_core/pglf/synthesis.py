"""PG-LF from end to end: splat, fill, perturb and defocus."""

from collections.abc import Sequence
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


class Layer(NamedTuple):
    """Surfaces as the centre view has them, at SUPERSAMPLING times the views' size."""

    images: Tensor
    """(batch, channel, row, column)"""
    disparity: Tensor
    """(batch, row, column), in the views' units."""


class Projected(NamedTuple):
    views: Tensor
    """(batch, view, channel, row, column)"""
    view_disparity: Tensor
    """(batch, view, row, column): the disparity of what each view sees."""


def supersample(images: Tensor, disparity: Tensor) -> Layer:
    """Enlarge (batch, channel, row, column) `images` and their disparity, to get views of their own size."""
    enlarged = F.interpolate(images, scale_factor=SUPERSAMPLING, mode="bicubic").clamp_(min=0)
    return Layer(enlarged, enlarge_disparity(disparity, SUPERSAMPLING))


def project_views(
    layers: Sequence[Layer], offsets: tuple[Offset, ...], rng: np.random.Generator, recessed_share: float = 0
) -> Projected:
    """Sharp views. The first layer is what the centre view sees; any others lie behind it, and show in its holes."""
    front = layers[0]
    steps = SUPERSAMPLING * front.disparity.new_tensor(offsets)
    seen, hidden = splat_disparity(front.disparity, steps), []
    for layer in layers[1:]:
        behind = splat_disparity(layer.disparity, steps)
        # At a tie both hold the same surface, and only the hidden layer has no object's colour next to it.
        hidden.append((layer.images, (behind >= seen)[:, :, None]))
        seen = seen.maximum(behind)
    known = seen.isfinite()
    seen = torch.where(known, seen, front.disparity.amin((1, 2))[:, None, None, None])

    def colours(samples: slice, disparity: Tensor) -> Tensor:
        fetched = fetch(front.images[samples], disparity, steps)
        for images, shows in hidden:
            fetched = torch.where(shows[samples], fetch(images[samples], disparity, steps), fetched)
        return fetched

    surfaces = colours(slice(None), seen)
    for index in np.flatnonzero(rng.random(len(seen)) < recessed_share):
        one = slice(index, index + 1)
        patches = recessed_patches(rng, front.images[index], front.disparity[index])
        recess = fetch(patches[None, None], seen[one], steps)[:, :, 0]
        transparency = min(rng.uniform(0.4, 1.3), 1.0)
        surfaces[one].lerp_(colours(one, seen[one] - recess), transparency)
    coverage = shrink(known.float(), SUPERSAMPLING)
    filling = random_filling(rng, shrink(surfaces, SUPERSAMPLING), coverage == 1, offsets)
    views = shrink(surfaces.mul_(known[:, :, None]), SUPERSAMPLING).addcmul_(1 - coverage[:, :, None], filling)
    return Projected(views, seen[PIXEL_CENTRES].contiguous())


def synthesise(
    layers: Sequence[Layer], offsets: tuple[Offset, ...], config: SynthesisConfig, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """The views of `project_views` with random imaging effects, and their true (batch, row, column) disparity."""
    views, view_disparity = project_views(layers, offsets, rng, config.recessed_patches)
    steps, truth = views.new_tensor(offsets), layers[0].disparity[PIXEL_CENTRES].contiguous()
    for sample, seen, labels in zip(views, view_disparity, truth, strict=True):
        if rng.random() < config.gloss:
            sample[:] = add_gloss(rng, sample, seen, labels, steps)
        if rng.random() < config.defocus:
            # A focus away from d = 0 stands for the same scene at larger disparities, without their wide shifts.
            focus = float(rng.normal(0, rng.choice([0, 0, 3, 9])))
            sample[:] = defocus(sample, seen, rng.uniform(0.1, 0.45), int(rng.integers(3, 16)), focus)
    return views, truth
