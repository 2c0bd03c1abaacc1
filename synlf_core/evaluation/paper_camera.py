"""The paper's camera, simulated by PG-LF from RGB-D frames. Its scores are not those of real captures."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from synlf_core.datasets import fill_unknown, open_rgbd
from synlf_core.datasets.rgbd_frame import RgbdFrame
from synlf_core.evaluation.captures import PAPER_ALPHA, PAPER_BETA, Capture, Views, paper_calibration
from synlf_core.geometry.depth import disparity_from_depth
from synlf_core.lightfield import LightField, Offset, square_offsets
from synlf_core.pglf.defocus import PAPER_BLUR_PER_DISPARITY, PAPER_SLICES, defocus
from synlf_core.pglf.synthesis import project_views, supersample

NEAR_M, FAR_M = 0.5, 2.5
FULL_WELL, READ_NOISE = 10_000, 5
"""Electrons."""


def simulated_captures(root: Path, stretched: bool) -> dict[str, Callable[[], Capture]]:
    frames = open_rgbd(root)
    return {
        f"simulated/{root.name}/{index:04}": partial(_capture, frames, index, stretched) for index in range(len(frames))
    }


def _capture(frames: Sequence[RgbdFrame], index: int, stretched: bool) -> Capture:
    """The scene is scaled to end at FAR_M. If it is too deep, or `stretched`, it is made to begin at NEAR_M."""
    frame = frames[index]
    far, near = (disparity_from_depth(z, PAPER_ALPHA, PAPER_BETA) for z in (FAR_M, NEAR_M))
    nearness = 1 / fill_unknown(frame.depth_m)
    nearest_m = NEAR_M if stretched else max(NEAR_M, FAR_M * nearness.min() / nearness.max())
    span = far, disparity_from_depth(nearest_m, PAPER_ALPHA, PAPER_BETA)
    disparity = np.interp(nearness, [nearness.min(), nearness.max()], span).astype(np.float32)
    truth = np.where(np.isfinite(frame.depth_m), disparity, np.float32("nan"))
    read = partial(_photograph, frame.image, disparity)
    return Capture(Views(square_offsets(9), read), truth, (far, near), paper_calibration(NEAR_M, FAR_M))


def _photograph(image: np.ndarray, disparity: np.ndarray, offsets: Sequence[Offset]) -> LightField:
    """Grey 8-bit views, defocused and with a sensor's noise."""
    rng = np.random.default_rng(0)
    grey = supersample(torch.from_numpy(image.mean(2))[None, None], torch.from_numpy(disparity)[None])
    views, view_disparity = project_views([grey], tuple(offsets), rng)
    light = defocus(views[0], view_disparity[0], PAPER_BLUR_PER_DISPARITY, PAPER_SLICES).numpy().clip(min=0)
    electrons = light * (FULL_WELL / np.percentile(light[0], 99.5))
    electrons = electrons + np.sqrt(electrons + READ_NOISE**2) * rng.standard_normal(light.shape, np.float32)
    recorded = np.round(255 * (electrons / FULL_WELL).clip(0, 1)) / 255
    return LightField(torch.from_numpy(recorded).float(), tuple(offsets))
