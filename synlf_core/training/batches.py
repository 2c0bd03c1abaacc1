"""Training batches, synthesised on the fly."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from synlf_core.lightfield import Offset, square_offsets
from synlf_core.pglf.random_fields import log_uniform
from synlf_core.pglf.scenes import random_scene
from synlf_core.pglf.sensor import degrade
from synlf_core.pglf.synthesis import SynthesisConfig, synthesise
from synlf_core.training.config import TrainingConfig
from synlf_core.visdepth.model import search_levels
from synlf_core.visdepth.star import REACH, choose_views, radius

MARGIN_PX = 32
USES_PER_SCENE = 5
POOL_PIXELS = 12_000_000


class Scenes(NamedTuple):
    """Ideal light fields from one camera."""

    views: Tensor
    disparity: Tensor
    offsets: tuple[Offset, ...]


class Batch(NamedTuple):
    views: Tensor
    """(batch, view, row, column)"""
    disparity: Tensor
    """(batch, row, column), in the network's units; NaN where the views cannot tell it."""
    offsets: tuple[Offset, ...]
    levels: range


def random_camera(rng: np.random.Generator) -> tuple[Offset, ...]:
    """The views in use of a 5x5 to 15x15 camera: all of its square, a round aperture, or the paper's cross."""
    side = 9 if rng.random() < 0.5 else int(rng.choice([5, 7, 11, 13, 15]))
    shape, square = rng.random(), square_offsets(side)
    if shape < 0.08:
        return choose_views({(u, v) for u, v in square if u * v == 0})
    if shape < 0.4:
        return choose_views({(u, v) for u, v in square if np.hypot(u, v) <= side / 2})
    return choose_views(set(square))


class BatchSource:
    """Synthesis costs more than a step, so scenes are pooled and reused, cropped, turned and degraded anew."""

    def __init__(self, config: TrainingConfig, photos: Sequence[np.ndarray], seed: Sequence[int], device: torch.device):
        self.config, self.photos, self.device = config, photos, device
        self.rng = np.random.default_rng(seed)
        self.size = config.crop_px + MARGIN_PX
        self.pool: deque[Scenes] = deque(maxlen=max(1, POOL_PIXELS // (config.batch_size * self.size**2)))
        off = ["defocus"] * (not config.defocus) + ["gloss", "recessed_patches"] * (not config.non_lambertian)
        self.synthesis = SynthesisConfig(**dict.fromkeys(off, 0.0))

    def next_batch(self) -> Batch:
        if len(self.pool) < min(40, self.pool.maxlen or 0) or self.rng.random() < 1 / USES_PER_SCENE:
            self.pool.append(self.new_scenes())
            return self.augment(self.pool[-1])
        return self.augment(self.pool[self.rng.integers(len(self.pool))])

    def new_scenes(self) -> Scenes:
        rng, offsets = self.rng, random_camera(self.rng)
        scale = REACH / max(map(radius, offsets))
        widest = 13 if rng.random() < 0.12 else 7
        views, truths = [], []
        for _ in range(self.config.batch_size):
            frame = random_scene(rng, 2 * self.size, self.photos)
            inverse_depth = torch.from_numpy(1 / frame.depth_m).to(self.device)
            low, high = float(inverse_depth.min()), float(inverse_depth.max())
            alpha = min(log_uniform(rng, widest / 5, 1.2 * widest), 1.2 * widest / (high - low + 1e-6))
            disparity = alpha * (inverse_depth - (low + high) / 2) + rng.uniform(-1.5, 1.5)
            grey = torch.from_numpy(frame.image @ np.full(3, 1 / 3, np.float32)).to(self.device)
            light_field, truth = synthesise(grey[None], disparity * scale, offsets, self.synthesis, rng)
            views.append(light_field.views[:, 0])
            truths.append(truth / scale)
        return Scenes(torch.stack(views), torch.stack(truths), offsets)

    def augment(self, scenes: Scenes) -> Batch:
        rng, crop = self.rng, self.config.crop_px
        views, truths = [], []
        for ideal, truth in zip(scenes.views, scenes.disparity, strict=True):
            top, left = rng.integers(MARGIN_PX + 1, size=2)
            ideal, truth = (whole[..., top : top + crop, left : left + crop] for whole in (ideal, truth))
            ideal, truth = _turn(rng, ideal, truth, scenes.offsets)
            if rng.random() < 0.015:  # a capped lens or a blank wall: confidence must learn to say so
                ideal, truth = torch.ones_like(ideal), torch.full_like(truth, torch.nan)
            views.append(degrade(rng, ideal))
            truths.append(truth)
        disparity = torch.stack(truths)
        low, high = float(scenes.disparity.min()), float(scenes.disparity.max())
        if rng.random() < 0.06:  # things beyond the working range: likewise
            cut = rng.uniform(0.4, 0.8) * (high - low)
            low, high = (low + cut, high + cut) if rng.random() < 0.3 else (low - cut, high - cut)
        levels = search_levels(low - rng.exponential(0.7), high + rng.exponential(0.7))
        beyond = (disparity < levels[0] - 0.5) | (disparity > levels[-1] + 0.5)
        return Batch(torch.stack(views), disparity.masked_fill(beyond, torch.nan), scenes.offsets, levels)


def _turn(rng: np.random.Generator, views: Tensor, truth: Tensor, offsets: tuple[Offset, ...]) -> tuple[Tensor, Tensor]:
    """One of the square's eight symmetries, applied to the image and the aperture alike."""
    for _ in range(rng.integers(4)):
        views, truth = views[[offsets.index((-v, u)) for u, v in offsets]].rot90(1, (1, 2)), truth.rot90()
    if rng.random() < 0.5:
        views, truth = views[[offsets.index((-u, v)) for u, v in offsets]].flip(2), truth.flip(1)
    return views, truth
