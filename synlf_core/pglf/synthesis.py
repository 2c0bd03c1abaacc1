"""PG-LF from end to end: splat, fill, perturb and defocus."""

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor

from synlf_core.geometry.resampling import halve, halve_disparity
from synlf_core.lightfield import LightField, Offset
from synlf_core.pglf.defocus import defocus
from synlf_core.pglf.non_lambertian import add_gloss, recessed_patches
from synlf_core.pglf.splatting import fetch, random_filling, splat_disparity


class SynthesisConfig(BaseModel):
    """The share of samples that get each effect. Zero switches it off."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    defocus: float = Field(0.25, ge=0, le=1)
    gloss: float = Field(0.5, ge=0, le=1)
    recessed_patches: float = Field(0.1, ge=0, le=1)


def synthesise(
    image: Tensor, disparity: Tensor, offsets: tuple[Offset, ...], config: SynthesisConfig, rng: np.random.Generator
) -> tuple[LightField, Tensor]:
    """A light field and its true disparity, both at half the size of the (channel, row, column) `image`.

    `disparity` has the image's size and the result's units. Rendering large and reducing keeps resampling blur
    from giving the disparity away.
    """
    steps = torch.tensor(offsets, dtype=torch.float32, device=image.device)
    seen = splat_disparity(disparity, 2 * steps)
    seen[steps.abs().sum(1) == 0] = disparity
    known = seen.isfinite()
    seen = seen.clamp_(min=disparity.min())

    apparent = seen
    if rng.random() < config.recessed_patches:
        apparent = seen - fetch(recessed_patches(rng, disparity)[None], seen, 2 * steps)[:, 0]
    coverage = halve(known.float())[:, None]
    views = halve(fetch(image, apparent, 2 * steps) * known[:, None])
    views += (1 - coverage) * random_filling(rng, views, coverage[:, 0] == 1, steps)

    view_disparity = seen[:, ::2, ::2]
    if rng.random() < config.gloss:
        views = add_gloss(rng, views, view_disparity, steps)
    if rng.random() < config.defocus:
        # A focus away from d = 0 stands for the same scene at larger disparities, without their wide shifts.
        focus = float(rng.normal(0, 3)) if rng.random() < 0.4 else 0.0
        views = defocus(views, view_disparity, rng.uniform(0.1, 0.45), int(rng.integers(3, 8)), focus)
    return LightField(views, offsets), halve_disparity(disparity)
