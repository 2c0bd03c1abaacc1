"""From sensor values to light: subtract black, then divide by white. Strips are (channel, y, x)."""

import numpy as np
import torch
from torch import Tensor

MAX_GAIN = 16  # between the micro-images there is only noise to amplify


def channels_first(image: Tensor) -> Tensor:
    return image[None] if image.ndim == 2 else image.permute(2, 0, 1)


def grey(strip: Tensor) -> Tensor:
    """(R + 2G + B) / 4, which is also what smoothing makes of a Bayer mosaic."""
    return strip if len(strip) == 1 else torch.add(strip[0], strip[1], alpha=2).add_(strip[2]).mul_(0.25)[None]


def gain_map(white: np.ndarray, black: np.ndarray | float, pixels: tuple[slice, slice]) -> Tensor:
    """float16 (channel, y, x), from 1 up: what makes these pixels of the white image even. Saturation stays flat."""
    white, black = np.atleast_3d(white), np.atleast_3d(black)
    black = np.broadcast_to(black, (*white.shape[:2], black.shape[2]))
    step = 2 * (len(white) // 1000) + 1  # odd, to meet every colour of a mosaic
    peak = max(float(np.percentile(white[::step, ::step].astype(np.float32) - black[::step, ::step], 99.5)), 1.0)
    white, black = white[pixels], black[pixels]
    gain = torch.empty(max(white.shape[2], black.shape[2]), *white.shape[:2], dtype=torch.float16)
    for top in range(0, len(white), 64):
        rows = slice(top, top + 64)
        light = torch.from_numpy(np.subtract(white[rows], black[rows], dtype=np.float32))
        gain[:, rows] = peak / channels_first(light).clamp(peak / MAX_GAIN, peak)
    return gain
