"""PG-LF as the paper has it: colours are splatted at the views' own size, and every hole is filled at random."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from synlf_core.geometry.resampling import shrink
from synlf_core.lightfield import Offset
from synlf_core.pglf.defocus import PAPER_BLUR_PER_DISPARITY, PAPER_SLICES, defocus
from synlf_core.pglf.non_lambertian import recessed_patches
from synlf_core.pglf.splatting import random_filling, splat_colours, splat_disparity
from synlf_core.pglf.synthesis import PIXEL_CENTRES, SUPERSAMPLING, Layer, SynthesisConfig

PUBLISHED_SHARES = SynthesisConfig(defocus=0.3, gloss=0, recessed_patches=0.5)


def synthesise_as_published(
    layers: Sequence[Layer], offsets: tuple[Offset, ...], config: SynthesisConfig, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Takes and returns what `synthesise` does. The paper knows neither hidden layers nor gloss."""
    images, truth = shrink(layers[0].images, SUPERSAMPLING), layers[0].disparity[PIXEL_CENTRES].contiguous()
    steps, apparent = truth.new_tensor(offsets), truth.clone()
    for index in np.flatnonzero(rng.random(len(truth)) < config.recessed_patches):
        apparent[index] -= recessed_patches(rng, images[index], truth[index])

    splatted, known = splat_colours(images, apparent, steps)
    filling = random_filling(rng, splatted, known, offsets, black_share=1 / 3, constant_share=1 / 3)
    views = torch.where(known[:, :, None], splatted, filling)
    for index in np.flatnonzero(rng.random(len(truth)) < config.defocus):
        # The surface sets the blur, so that the centre view shows nothing of the patches.
        seen = splat_disparity(truth[index, None], steps)[0].clamp_(min=truth[index].min())
        views[index] = defocus(views[index], seen, PAPER_BLUR_PER_DISPARITY, int(rng.integers(3, PAPER_SLICES + 1)))
    return views, truth
