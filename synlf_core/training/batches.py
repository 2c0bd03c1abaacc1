"""Training batches: pooled light fields, cropped, turned and degraded anew for each step."""

from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from synlf_core.lightfield import Offset
from synlf_core.training.config import TrainingConfig
from synlf_core.training.degradation import aberrate, blank, degrade
from synlf_core.training.light_fields import MARGIN_PX, USUAL_SPAN, Scenes, SceneSource
from synlf_core.training.recipes import RECIPES
from synlf_core.visdepth.config import NetworkConfig, VisDepthConfig
from synlf_core.visdepth.model import search_levels
from synlf_core.visdepth.rivals import RADII, Schedule
from synlf_core.visdepth.star import radius

CPU_POOL_BYTES = 2_000_000_000
GPU_POOL_SHARE = 0.15
FIRST_SCENES = 12
MOST_POOLED = 100
"""With CUDA graphs, where each scene also holds a recording."""
MOST_LEVELS = 40
MOST_CAMERAS = 8
"""In a batch. More crops than this share cameras, or a GPU would wait for the host to degrade each."""


class Batch(NamedTuple):
    views: Tensor
    """(batch, view, row, column)"""
    centre: Tensor
    """(batch, 3, row, column)"""
    disparity: Tensor
    """(batch, row, column), in the network's units; NaN where the views cannot tell it."""
    offsets: tuple[Offset, ...]
    levels: range
    schedule: Schedule
    """To train with. The paper's network has none."""

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.views.to(device), self.centre.to(device), self.disparity.to(device), *self[3:])


class Lesson(NamedTuple):
    """Scenes keep their search and their schedule, so that one recording of a step serves all their uses."""

    scenes: Scenes
    levels: range
    schedule: Schedule


def _pool_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        return GPU_POOL_SHARE * torch.cuda.get_device_properties(device).total_memory
    return CPU_POOL_BYTES


class BatchSource:
    """Making a scene costs more than a step, so each is used many times."""

    def __init__(
        self, config: TrainingConfig, network: NetworkConfig, seed: Sequence[int], device: torch.device
    ) -> None:
        self.scenes = SceneSource(config, network, seed, device)
        self.network, self.mix, self.rng = network, self.scenes.mix, np.random.default_rng(seed)
        self.new_share = 1 / config.uses_per_scene
        plane_count = 4 * (network.axis_views + network.diagonal_views + 2)
        batch_bytes = 4 * plane_count * config.batch_size * (config.crop_px + MARGIN_PX) ** 2
        self.most_iterations = RECIPES[config.chosen_recipe].most_iterations
        room = max(1, int(_pool_bytes(device) / batch_bytes))
        self.pool: deque[Lesson] = deque(maxlen=min(room, MOST_POOLED) if config.cuda_graphs else room)

    def next_batch(self) -> Batch:
        if len(self.pool) < min(FIRST_SCENES, self.pool.maxlen or 0) or self.rng.random() < self.new_share:
            scenes = self.scenes.new_scenes()
            self.pool.append(Lesson(scenes, self._random_levels(*scenes.extremes), self._random_schedule()))
            return self._augment(*self.pool[-1])
        # A growing pool would otherwise show its first scenes far more often than its last.
        return self._augment(*self.pool[int(len(self.pool) * self.rng.random() ** 0.5)])

    def _augment(self, scenes: Scenes, levels: range, schedule: Schedule) -> Batch:
        rng, crop = self.rng, scenes.crop_px
        views, truths = [], []
        for ideal, truth in zip(scenes.planes.chunk(MOST_CAMERAS), scenes.disparity.chunk(MOST_CAMERAS), strict=True):
            top, left = rng.integers(MARGIN_PX + 1, size=2)
            ideal, truth = (whole[..., top : top + crop, left : left + crop] for whole in (ideal, truth))
            ideal, truth = _turn(rng, ideal, truth, scenes.offsets)
            capped = rng.random() < self.mix.capped
            views.append(self._recorded(ideal, scenes.offsets, capped))
            truths.append(torch.full_like(truth, torch.nan) if capped else truth)
        planes = torch.cat(views)
        return Batch(planes[:, :-3], planes[:, -3:], torch.cat(truths), scenes.offsets, levels, schedule)

    def _recorded(self, ideal: Tensor, offsets: tuple[Offset, ...], capped: bool) -> Tensor:
        rng, mix = self.rng, self.mix
        if rng.random() < mix.aberrated:
            ideal = aberrate(rng, ideal, _off_axis(offsets, ideal.device))
        recorded = blank(rng, ideal) if capped else degrade(rng, ideal)
        if rng.random() < mix.mono:
            recorded[:, -3:] = recorded[:, :1]
        if isinstance(self.network, VisDepthConfig) and self.network.mirrored_pass and rng.random() < mix.second_tone:
            return recorded**self.network.mirrored_gamma
        return recorded

    def _random_levels(self, low: float, high: float) -> range:
        rng, mix = self.rng, self.mix
        cut = rng.uniform(0.2, 0.9) * (high - low) + (rng.uniform(1, 10) if rng.random() < 0.25 else 0)
        if rng.random() < mix.too_far:
            low, high = low + cut, high + cut
        elif high - low > USUAL_SPAN and rng.random() < mix.far_too_near:
            high = low + rng.uniform(0.2, 0.9) * (high - low)
        elif rng.random() < mix.too_near:
            low, high = min(low, high - cut) - rng.uniform(0, 6), high - cut
        elif rng.random() < mix.empty_margin:
            high = max(high, low + rng.uniform(8, 24))
        return search_levels(low - rng.exponential(1), high + rng.exponential(0.7))[:MOST_LEVELS]

    def _random_schedule(self) -> Schedule:
        """Varied counts and radii, so that users can trade time for accuracy afterwards."""
        if not isinstance(self.network, VisDepthConfig):
            return Schedule((), ())
        rng, most = self.rng, self.most_iterations
        coarse, fine = (
            rng.choice(RADII, min(wanted, most) - 1 + int(rng.random() < (0.5 if wanted > most else 0.2))).tolist()
            for wanted in (self.network.coarse_iterations, self.network.fine_iterations)
        )
        return Schedule((0, *coarse), (*fine, RADII[0]))


@cache
def _off_axis(offsets: tuple[Offset, ...], device: torch.device) -> Tensor:
    """For each plane, as `aberrate` takes it."""
    distances = torch.tensor([*offsets, *[(0, 0)] * 3], dtype=torch.float32, device=device).norm(dim=1)
    return distances[:, None, None] / max(map(radius, offsets))


@cache
def _symmetry(offsets: tuple[Offset, ...], turns: int, flipped: bool, device: torch.device) -> Tensor:
    """The order of the planes once their images are turned and flipped. It stays on the device, which need not wait."""
    sources = [(-u, v) for u, v in offsets] if flipped else list(offsets)
    for _ in range(turns):
        sources = [(-v, u) for u, v in sources]
    colours = [len(offsets) + (channel + turns) % 3 for channel in ((2, 1, 0) if flipped else (0, 1, 2))]
    return torch.tensor([*map(offsets.index, sources), *colours], device=device)


def _turn(rng: np.random.Generator, views: Tensor, truth: Tensor, offsets: tuple[Offset, ...]) -> tuple[Tensor, Tensor]:
    """One of the square's eight symmetries, applied to the image and the aperture alike. It also swaps the colours."""
    turns, flipped = int(rng.integers(4)), rng.random() < 0.5
    views = views.index_select(1, _symmetry(offsets, turns, flipped, views.device))
    views, truth = (image.rot90(turns, (-2, -1)) for image in (views, truth))
    return (views.flip(-1), truth.flip(-1)) if flipped else (views, truth)
