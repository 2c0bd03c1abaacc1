"""Ideal light fields to train on, from PG-LF and from the ray tracer."""

import copy
import math
import os
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset

from synlf_core.errors import SynLFError
from synlf_core.lightfield import CENTRE, PAPER_VIEWS, Offset, square_offsets
from synlf_core.pglf.as_published import synthesise_as_published
from synlf_core.pglf.random_fields import log_uniform
from synlf_core.pglf.synthesis import Layer, synthesise
from synlf_core.tracing.cells import random_cell
from synlf_core.tracing.rendering import Exposure, expose_on_cpu, render
from synlf_core.training.config import TrainingConfig
from synlf_core.training.frames import Crop, Frames, read_photos, worker_rng
from synlf_core.training.mix import Mix
from synlf_core.visdepth.config import NetworkConfig
from synlf_core.visdepth.star import REACH, choose_views, radius

MARGIN_PX = 24
"""A scene is this much wider than the crops that are cut from it."""
USUAL_SPAN, DEEP_SPAN = 9.0, 28.0
"""The most that a PG-LF crop's disparities differ."""


class Scenes(NamedTuple):
    """Ideal light fields from one camera."""

    planes: Tensor
    """(batch, plane, row, column): the grey views, then the centre's red, green and blue."""
    disparity: Tensor
    """In the network's units."""
    offsets: tuple[Offset, ...]
    extremes: tuple[float, float]
    crop_px: int


def random_views(rng: np.random.Generator, mix: Mix, network: NetworkConfig) -> tuple[Offset, ...]:
    """What the network reads of a 5x5 to 15x15 camera."""
    side = 9 if rng.random() < mix.nine_by_nine else int(rng.choice([5, 7, 7, 11, 13, 15]))
    square = square_offsets(side)
    apertures = {
        "paper": set(PAPER_VIEWS),
        "cross": {(u, v) for u, v in square if u * v == 0},
        "round": {(u, v) for u, v in square if np.hypot(u, v) <= side / 2},
        "square": set(square),
    }
    aperture = apertures[str(rng.choice(list(mix.apertures), p=list(mix.apertures.values())))]
    return choose_views(aperture, network)


def _zooms(config: TrainingConfig) -> tuple[int, int]:
    """Of usual and of wide batches."""
    return 1, 2 if config.batch_size >= 4 and config.crop_px <= 256 else 1


def _random_disparity(rng: np.random.Generator, nearness: Tensor, spans: tuple[float, float]) -> Tensor:
    """d = α/Z + β of (batch, layer, row, column), for a random α and β each. It spans at most `spans[1]`."""
    low, high = (extreme[:, None, None, None] for extreme in nearness[:, 0].flatten(1).aminmax(dim=1))
    draws = nearness.new_tensor([(log_uniform(rng, *spans), rng.uniform(-1.5, 1.5)) for _ in range(len(nearness))])
    alpha, beta = draws.T[..., None, None, None]
    return alpha.minimum(spans[1] / (high - low + 1e-6)) * (nearness - (low + high) / 2) + beta


def _give_way(_worker: int) -> None:
    """The process that feeds the GPU must never wait for a core."""
    os.nice(10)


def _exposure(on_gpu: bool) -> Exposure:
    if not on_gpu:
        return expose_on_cpu
    from synlf_core.tracing.on_gpu import expose

    return expose


class TracedScenes(IterableDataset[Scenes]):
    def __init__(self, config: TrainingConfig, network: NetworkConfig, seed: Sequence[int]) -> None:
        self.config, self.mix, self.network, self.seed = config, Mix.of(config), network, seed

    def __iter__(self) -> Iterator[Scenes]:
        rng, mix = worker_rng(self.seed), self.mix
        photos, expose = read_photos(self.config.textures), _exposure(self.config.gpu_tracing)
        while True:
            zoom, offsets = _zooms(self.config)[rng.random() < mix.wide], random_views(rng, mix, self.network)
            crop_px, reach = zoom * self.config.crop_px, max(map(radius, offsets))
            relief = log_uniform(rng, 0.15, 0.7) if rng.random() < mix.shallow else 1
            planes, truths = [], []
            for _ in range(self.config.batch_size // zoom**2):
                cell = random_cell(rng, crop_px + MARGIN_PX, reach / relief, mix.cells, photos)
                views, truth = render(*cell, offsets, expose)
                planes.append(np.concatenate([views @ np.full(3, 1 / 3, np.float32), np.moveaxis(views[0], 2, 0)]))
                truths.append(truth * (reach / REACH))
            disparity = torch.from_numpy(np.stack(truths))
            extremes = float(disparity.min()), float(disparity.max())
            yield Scenes(torch.from_numpy(np.stack(planes)), disparity, offsets, extremes, crop_px)


class SceneSource:
    def __init__(
        self, config: TrainingConfig, network: NetworkConfig, seed: Sequence[int], device: torch.device
    ) -> None:
        self.config, self.mix, self.network, self.device = config, Mix.of(config), network, device
        if config.gpu_tracing and not (device.type == "cuda" and find_spec("numba_cuda")):
            raise SynLFError("--gpu-tracing needs --device cuda, and the extra: pip install '.[gpu-tracing]'.")
        self.rng = np.random.default_rng([*seed, 4])
        self.crops = {zoom: self._crops(zoom, (*seed, zoom)) for zoom in _zooms(config)}
        self.traced = self._loaded(TracedScenes(config, network, (*seed, 3)), 1, config.gpu_tracing)

    def _loaded(self, items: IterableDataset, count: int, uses_gpu: bool = False) -> Iterator:
        """The workers share each `count` items, so that the first come soon and few wait in memory."""
        workers = self.config.workers
        ahead = max(2, math.ceil(2 * count / workers)) if workers else None
        yield from DataLoader(
            items,
            None,
            num_workers=workers,
            prefetch_factor=ahead,
            pin_memory=self.device.type == "cuda",
            worker_init_fn=_give_way,
            multiprocessing_context="spawn" if workers and uses_gpu else None,  # a fork cannot use CUDA
        )

    def _crops(self, zoom: int, seed: Sequence[int]) -> Iterator[Crop]:
        count = self.config.batch_size // zoom**2
        crops = self._loaded(Frames(self.config, zoom * self.config.crop_px + MARGIN_PX, seed), count)
        while True:
            uploaded = ([part.to(self.device, non_blocking=True) for part in next(crops)] for _ in range(count))
            yield Crop(*map(torch.stack, zip(*uploaded, strict=True)))

    def new_scenes(self) -> Scenes:
        if self.rng.random() >= self.mix.traced:
            return self.synthesised(wide=self.rng.random() < self.mix.wide)
        planes, disparity, offsets, (low, high), crop_px = next(self.traced)
        offsets = tuple((u, v) for u, v in offsets)  # the loader turns tuples into lists
        return Scenes(planes.to(self.device), disparity.to(self.device), offsets, (low, high), crop_px)

    def synthesised(self, wide: bool) -> Scenes:
        rng, mix, zoom = self.rng, self.mix, _zooms(self.config)[wide]
        offsets = random_views(rng, mix, self.network)
        scale = REACH / max(map(radius, offsets))
        images, nearness, measured = next(self.crops[zoom])
        deep = wide and rng.random() < mix.deep
        span = DEEP_SPAN / max(scale, 1) if deep else USUAL_SPAN
        disparity = _random_disparity(rng, nearness, (span / (4 if deep else 9), span))
        if wide:  # far from focus, the views near an image's edge leave the frame
            disparity += span * rng.uniform(-0.15, 0.5) if deep else rng.normal(0, 4)
        effects = mix.synthesis.model_copy(update={"defocus": mix.deep_defocus}) if deep else mix.synthesis
        layers = [Layer(*layer) for layer in zip(images.float().unbind(1), (scale * disparity).unbind(1), strict=True)]
        layers = layers if rng.random() < mix.layered else layers[:1]

        views_of = synthesise_as_published if mix.as_published else synthesise
        twin = copy.deepcopy(rng)  # gives the colour centre the same gloss and defocus as the grey views
        colour = views_of(layers[:1], (CENTRE,), effects, twin)[0][:, 0] + 1e-6
        layers = [layer._replace(images=layer.images.mean(1, keepdim=True)) for layer in layers]
        grey, truth = views_of(layers, offsets, effects, rng)
        planes = torch.cat([grey[:, :, 0], grey[:, 0] * colour / colour.mean(1, keepdim=True)], 1)
        truth /= scale
        extremes = float(truth.min()), float(truth.max())
        return Scenes(planes, truth.masked_fill_(~measured, torch.nan), offsets, extremes, zoom * self.config.crop_px)
