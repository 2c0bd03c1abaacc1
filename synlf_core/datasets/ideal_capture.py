"""What an ideal plenoptic camera records of an RGB-D frame, by PG-LF."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from synlf_core.calibration import Calibration, Camera, Depth, Grid, Sensor
from synlf_core.datasets.holes import fill_unknown
from synlf_core.datasets.rgbd import linear_to_srgb
from synlf_core.datasets.rgbd_frame import RgbdFrame
from synlf_core.errors import SynLFError
from synlf_core.geometry.depth import disparity_from_depth
from synlf_core.io.images import MAX_PIXELS
from synlf_core.lenslet.usable import MAX_SHIFT_PX
from synlf_core.lightfield import Offset, check_view_size, square_offsets
from synlf_core.pglf.defocus import PAPER_BLUR_PER_DISPARITY, PAPER_SLICES, defocus
from synlf_core.pglf.non_lambertian import add_gloss
from synlf_core.pglf.synthesis import Layer, project_views, supersample

SHIFT_PX = 8
"""Unless α and β are given, the outermost view shifts the nearest and the farthest things by this."""
RANGE_MARGIN_PX = 0.5
FARTHEST_M = 1000.0
BATCH_PIXELS = 1_000_000


class Effects(NamedTuple):
    defocus: bool = False
    non_lambertian: bool = False
    seed: int = 0


@dataclass(frozen=True)
class IdealCapture:
    raw: np.ndarray
    """uint8 sRGB. Each micro-image is a square of views in a black frame one pixel wide."""
    side: int
    calibration: Calibration
    true_depth_m: np.ndarray

    def view(self, offset: Offset) -> np.ndarray:
        """Shares the raw frame's memory."""
        pitch = self.side + 2
        return self.raw[pitch // 2 + offset[1] :: pitch, pitch // 2 + offset[0] :: pitch]


def depth_model(depth_m: np.ndarray, side: int, alpha_beta: tuple[float, float] | None) -> Depth:
    """With a working range that holds the frame, a few stray depths aside."""
    far, near = np.percentile(1 / depth_m, [0.1, 99.9]).tolist()
    reach = side // 2
    if alpha_beta:
        alpha, beta = alpha_beta
    else:
        alpha = 2 * SHIFT_PX / reach / max(near - far, near / 10)
        beta = -alpha * (near + far) / 2
    near, far = near + RANGE_MARGIN_PX / alpha, max(far - RANGE_MARGIN_PX / alpha, min(1 / FARTHEST_M, near / 2))
    if max(alpha * near + beta, -alpha * far - beta) * reach > MAX_SHIFT_PX:
        raise SynLFError(
            f"its disparities would run from {alpha * far + beta:.1f} to {alpha * near + beta:.1f} px, beyond the "
            f"limit of ±{MAX_SHIFT_PX / reach:.0f} px. Check --alpha, --beta and the depth's unit."
        )
    return Depth(alpha=alpha, beta=beta, min_m=1 / near, max_m=1 / far)


def capture_rgbd(
    frame: RgbdFrame,
    columns: int,
    side: int,
    focal_px: float,
    alpha_beta: tuple[float, float] | None,
    effects: Effects,
    device: torch.device,
) -> IdealCapture:
    """`side` x `side` views, each `columns` wide. `focal_px` is the frame's; α and β are in the views' pixels."""
    height, width = frame.depth_m.shape
    rows, pitch = round(height * columns / width), side + 2
    check_view_size(rows, columns, source="--columns")
    if rows * columns * pitch**2 > MAX_PIXELS:
        raise SynLFError(f"the raw frame would exceed {MAX_PIXELS // 10**6} megapixels. Lower --columns or --views.")
    dense_m = fill_unknown(frame.depth_m)
    metric = depth_model(dense_m, side, alpha_beta)
    calibration = Calibration(
        sensor=Sensor(width_px=columns * pitch, height_px=rows * pitch),
        grid=Grid(layout="rect", pitch_px=pitch, rotation_deg=0, origin_px=(pitch // 2, pitch // 2)),
        depth=metric,
        camera=Camera(
            fx=focal_px * columns / width, fy=focal_px * rows / height, cx=(columns - 1) / 2, cy=(rows - 1) / 2
        ),
    )

    image = cv2.resize(frame.image, (columns, rows), interpolation=cv2.INTER_AREA)
    true_m, dense_m = (
        cv2.resize(depth_m, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT)  # a mean would float in mid-air
        for depth_m in (frame.depth_m, dense_m)
    )
    layer = supersample(
        torch.from_numpy(image).to(device).permute(2, 0, 1)[None].contiguous(),
        disparity_from_depth(torch.from_numpy(dense_m).to(device)[None], metric.alpha, metric.beta),
    )
    capture = IdealCapture(np.zeros((rows * pitch, columns * pitch, 3), np.uint8), side, calibration, true_m)
    offsets, count = square_offsets(side), max(BATCH_PIXELS // true_m.size, 1)
    for first in tqdm(range(0, len(offsets), count), unit="batch", disable=None, leave=False):
        batch = offsets[first : first + count]
        views = _render(layer, batch, effects).clamp(0, 1).permute(0, 2, 3, 1).cpu().numpy()
        for offset, view in zip(batch, views, strict=True):
            capture.view(offset)[:] = np.rint(255 * linear_to_srgb(view))
    return capture


def _render(layer: Layer, offsets: tuple[Offset, ...], effects: Effects) -> Tensor:
    rng = np.random.default_rng(effects.seed)  # anew for each batch of views, so that all show the same scene
    (views,), (seen,) = project_views([layer], offsets, rng, float(effects.non_lambertian))
    if effects.non_lambertian:
        views = add_gloss(rng, views, seen, layer.disparity[0], views.new_tensor(offsets))
    return defocus(views, seen, PAPER_BLUR_PER_DISPARITY, PAPER_SLICES) if effects.defocus else views
