"""The RGB-D frames that training starts from: procedural scenes, and crops of the user's data."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from synlf_core.datasets import fill_unknown, open_rgbd
from synlf_core.datasets.rgbd_frame import RgbdFrame
from synlf_core.errors import SynLFError
from synlf_core.io.images import SUFFIXES, read_image
from synlf_core.pglf.random_fields import log_uniform
from synlf_core.pglf.synthesis import SUPERSAMPLING, supersample
from synlf_core.procedural.collage import random_scene
from synlf_core.training.config import TrainingConfig

PHOTO_SIDE_PX = 1024


class Crop(NamedTuple):
    """Two layers: what the centre view sees, and what lies behind it. A recorded frame has its one layer twice."""

    images: Tensor
    """float16 (layer, 3, row, column), supersampled."""
    nearness: Tensor
    """(layer, row, column), supersampled: inverse depth, scaled to span about 1."""
    measured: Tensor
    """(row, column), at the views' size: False where the depth was filled in."""


@lru_cache(maxsize=1)
def read_photos(folder: Path | None) -> list[np.ndarray]:
    """uint8 RGB, cut to PHOTO_SIDE_PX. Each worker reads its own: sending them would start workers one by one."""
    if folder is None:
        return []
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise SynLFError(f"{folder}: no photographs here. Add some, or leave --textures out.")
    corners = (read_image(path)[:PHOTO_SIDE_PX, :PHOTO_SIDE_PX] for path in paths)
    photos = (cv2.normalize(corner, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U) for corner in corners)
    return [photo if photo.ndim == 3 else cv2.cvtColor(photo, cv2.COLOR_GRAY2RGB) for photo in photos]


def worker_rng(seed: Sequence[int]) -> np.random.Generator:
    worker = get_worker_info()
    return np.random.default_rng([*seed, 1 + (worker.id if worker else 0)])


class Frames(IterableDataset[Crop]):
    """An endless stream of square crops."""

    def __init__(self, config: TrainingConfig, size: int, seed: Sequence[int]) -> None:
        self.textures, self.size, self.seed = config.textures, size, seed
        self.recorded = open_rgbd(config.rgbd) if config.rgbd else ()
        self.recorded_share = config.rgbd_share if config.rgbd else 0

    def __iter__(self) -> Iterator[Crop]:
        rng = worker_rng(self.seed)
        while True:
            if rng.random() < self.recorded_share:
                yield self._crop(rng, self._frame_with_depth(rng))
            else:
                scene = random_scene(rng, SUPERSAMPLING * self.size, read_photos(self.textures))
                images, depths_m = (torch.from_numpy(np.stack(layers)) for layers in zip(*scene, strict=True))
                measured = torch.ones(self.size, self.size, dtype=torch.bool)
                yield Crop(images.half().movedim(3, 1).contiguous(), 1 / depths_m, measured)

    def _frame_with_depth(self, rng: np.random.Generator) -> RgbdFrame:
        """Hypersim has frames with none."""
        for index in rng.permutation(len(self.recorded))[:100]:
            frame = self.recorded[index]
            if np.isfinite(frame.depth_m).any():
                return frame
        raise SynLFError("the frames in --rgbd have no depth. Check their depth files.")

    def _crop(self, rng: np.random.Generator, frame: RgbdFrame) -> Crop:
        nearness = 1 / fill_unknown(frame.depth_m)
        # A small crop holds little of the frame's depth, so stretch it.
        stretch = log_uniform(rng, 1, max(min(nearness.shape) / self.size, 1))
        nearness *= stretch / max(float(np.ptp(nearness)), 0.1 * float(nearness.mean()))
        planes = np.dstack([frame.image, nearness, np.isfinite(frame.depth_m)]).astype(np.float32)
        top, left = (rng.integers(max(side - self.size, 0) + 1) for side in nearness.shape)
        planes = planes[top : top + self.size, left : left + self.size]
        planes = np.pad(planes, [*((0, self.size - side) for side in planes.shape[:2]), (0, 0)], "reflect")
        crop = torch.from_numpy(planes).movedim(2, 0)
        image, fine_nearness = supersample(crop[None, :3], crop[None, 3])
        return Crop(image.half().repeat(2, 1, 1, 1), fine_nearness.repeat(2, 1, 1), crop[4] > 0)
