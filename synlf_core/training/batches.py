"""Training batches, synthesised on the fly."""

import copy
import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from synlf_core.lightfield import CENTRE, PAPER_VIEWS, Offset, square_offsets
from synlf_core.pglf.random_fields import log_uniform
from synlf_core.pglf.sensor import blank, degrade
from synlf_core.pglf.synthesis import Layer, SynthesisConfig, synthesise
from synlf_core.training.config import TrainingConfig
from synlf_core.training.frames import Crop, Frames
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.model import search_levels
from synlf_core.visdepth.star import REACH, choose_views, radius

MARGIN_PX = 24
USES_PER_SCENE = 16
WIDE_SHARE = 0.3
LAYERED_SHARE = 0.4
"""The others have their holes filled at random, as the paper's are."""
CPU_POOL_BYTES = 1_500_000_000
GPU_POOL_SHARE = 0.15
FIRST_SCENES = 12
USUAL_SPAN, WIDE_SPAN = 9.0, 28.0
"""The most that a crop's disparities differ."""


class Scenes(NamedTuple):
    """Ideal light fields from one camera."""

    planes: Tensor
    """(batch, plane, row, column): the grey views, then the centre's red, green and blue."""
    disparity: Tensor
    offsets: tuple[Offset, ...]
    extremes: tuple[float, float]


class Batch(NamedTuple):
    views: Tensor
    """(batch, view, row, column)"""
    centre: Tensor
    """(batch, 3, row, column)"""
    disparity: Tensor
    """(batch, row, column), in the network's units; NaN where the views cannot tell it."""
    offsets: tuple[Offset, ...]
    levels: range


def random_camera(rng: np.random.Generator) -> set[Offset]:
    """The views of a 5x5 to 15x15 camera: all of its square, a round aperture, or a cross."""
    side = 9 if rng.random() < 0.5 else int(rng.choice([5, 7, 11, 13, 15]))
    shape, square = rng.random(), square_offsets(side)
    if shape < 0.05:
        return set(PAPER_VIEWS)
    if shape < 0.08:
        return {(u, v) for u, v in square if u * v == 0}
    if shape < 0.4:
        return {(u, v) for u, v in square if np.hypot(u, v) <= side / 2}
    return set(square)


def _random_disparity(rng: np.random.Generator, nearness: Tensor, spans: tuple[float, float]) -> Tensor:
    """d = α/Z + β of (batch, layer, row, column), for a random α and β each. It spans at most `spans[1]`."""
    low, high = (extreme[:, None, None, None] for extreme in nearness[:, 0].flatten(1).aminmax(dim=1))
    draws = nearness.new_tensor([(log_uniform(rng, *spans), rng.uniform(-1.5, 1.5)) for _ in range(len(nearness))])
    alpha, beta = draws.T[..., None, None, None]
    return alpha.minimum(spans[1] / (high - low + 1e-6)) * (nearness - (low + high) / 2) + beta


def _pool_bytes(device: torch.device) -> float:
    if device.type == "cuda":
        return GPU_POOL_SHARE * torch.cuda.get_device_properties(device).total_memory
    return CPU_POOL_BYTES


class BatchSource:
    """Synthesis costs more than a step, so scenes are pooled and reused, cropped, turned and degraded anew."""

    def __init__(
        self,
        config: TrainingConfig,
        network: VisDepthConfig,
        photos: Sequence[np.ndarray],
        seed: Sequence[int],
        device: torch.device,
    ) -> None:
        self.config, self.network, self.device = config, network, device
        self.rng = np.random.default_rng(seed)
        size = config.crop_px + MARGIN_PX

        def stream(zoom: int) -> Iterator[Crop]:
            frames, count = Frames(config, photos, zoom * size, (*seed, zoom)), config.batch_size // zoom**2
            # The workers share each batch, so that the first comes soon and few wait in memory.
            ahead = math.ceil(2 * count / config.workers) if config.workers else None
            pinned = device.type == "cuda"
            crops = iter(DataLoader(frames, None, num_workers=config.workers, prefetch_factor=ahead, pin_memory=pinned))
            while True:
                uploaded = ([part.to(device, non_blocking=True) for part in next(crops)] for _ in range(count))
                yield Crop(*map(torch.stack, zip(*uploaded, strict=True)))

        self.crops = stream(1)
        self.wide_crops = stream(2) if config.batch_size >= 4 and config.crop_px <= 256 else self.crops
        plane_count = len(choose_views(square_offsets(15), network)) + 4
        batch_bytes = 4 * plane_count * config.batch_size * size**2
        self.pool: deque[Scenes] = deque(maxlen=max(1, int(_pool_bytes(device) / batch_bytes)))
        off = ["defocus"] * (not config.defocus) + ["gloss", "recessed_patches"] * (not config.non_lambertian)
        self.synthesis = SynthesisConfig(**dict.fromkeys(off, 0.0))

    def next_batch(self) -> Batch:
        if len(self.pool) < min(FIRST_SCENES, self.pool.maxlen or 0) or self.rng.random() < 1 / USES_PER_SCENE:
            self.pool.append(self.new_scenes(wide=self.rng.random() < WIDE_SHARE))
            return self.augment(self.pool[-1])
        return self.augment(self.pool[self.rng.integers(len(self.pool))])

    def new_scenes(self, wide: bool = False) -> Scenes:
        """Wide scenes are fewer and larger, and so have room for the long shifts of a deep working range."""
        rng, offsets = self.rng, choose_views(random_camera(self.rng), self.network)
        scale = REACH / max(map(radius, offsets))
        images, nearness, measured = next(self.wide_crops if wide else self.crops)
        effects, deep = self.synthesis, wide and rng.random() < 0.7
        span = WIDE_SPAN / max(scale, 1) if deep else USUAL_SPAN
        disparity = _random_disparity(rng, nearness, (span / (4 if deep else 9), span))
        if wide:  # far from focus, the views near an image's edge leave the frame
            disparity += span * rng.uniform(-0.15, 0.5) if deep else rng.normal(0, 4)
        if deep and effects.defocus:  # a real lens cannot keep so deep a range sharp
            effects = effects.model_copy(update={"defocus": 0.7})
        layers = [Layer(*layer) for layer in zip(images.float().unbind(1), (scale * disparity).unbind(1), strict=True)]
        layers = layers if rng.random() < LAYERED_SHARE else layers[:1]

        twin = copy.deepcopy(rng)  # gives the colour centre the same gloss and defocus as the grey views
        colour = synthesise(layers[:1], (CENTRE,), effects, twin)[0][:, 0] + 1e-6
        layers = [layer._replace(images=layer.images.mean(1, keepdim=True)) for layer in layers]
        grey, truth = synthesise(layers, offsets, effects, rng)
        planes = torch.cat([grey[:, :, 0], grey[:, 0] * colour / colour.mean(1, keepdim=True)], 1)
        truth /= scale
        extremes = float(truth.min()), float(truth.max())
        return Scenes(planes, truth.masked_fill_(~measured, torch.nan), offsets, extremes)

    def augment(self, scenes: Scenes) -> Batch:
        rng, size = self.rng, scenes.planes.shape[-1]
        crop = size // (self.config.crop_px + MARGIN_PX) * self.config.crop_px
        views, truths = [], []
        for ideal, truth in zip(scenes.planes, scenes.disparity, strict=True):
            top, left = rng.integers(size - crop + 1, size=2)
            ideal, truth = (whole[..., top : top + crop, left : left + crop] for whole in (ideal, truth))
            ideal, truth = _turn(rng, ideal, truth, scenes.offsets)
            if rng.random() < 0.03:  # a capped lens or a blank wall: confidence must learn to say so
                recorded, truth = blank(rng, ideal), torch.full_like(truth, torch.nan)
            else:
                recorded = degrade(rng, ideal)
            if rng.random() < 0.35:  # a mono camera
                recorded[-3:] = recorded[0]
            if self.network.mirrored_pass and rng.random() < 0.4:
                recorded = recorded**self.network.mirrored_gamma
            views.append(recorded)
            truths.append(truth)
        disparity = torch.stack(truths)
        low, high = scenes.extremes
        if rng.random() < 0.1:  # things beyond the working range, and mostly too near: likewise
            cut = rng.uniform(0.4, 1) * (high - low) + rng.choice([0, rng.uniform(1, 10)])
            low, high = (low + cut, high + cut) if rng.random() < 0.25 else (low - cut, high - cut)
            low, high = (low - rng.uniform(0, 6), high) if high < scenes.extremes[1] else (low, high)
        levels = search_levels(low - rng.exponential(0.7), high + rng.exponential(0.7))
        beyond = (disparity < levels[0] - 0.5) | (disparity > levels[-1] + 0.5)
        planes = torch.stack(views)
        return Batch(planes[:, :-3], planes[:, -3:], disparity.masked_fill(beyond, torch.nan), scenes.offsets, levels)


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
    views = views.index_select(0, _symmetry(offsets, turns, flipped, views.device))
    views, truth = (image.rot90(turns, (-2, -1)) for image in (views, truth))
    return (views.flip(-1), truth.flip(-1)) if flipped else (views, truth)
