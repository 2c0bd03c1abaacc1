"""Reading square grey textures without aliasing."""

import math

import cv2
import numpy as np

from synlf_core.tracing.vectors import compiled

SIDE, LEVELS = 256, 7


def with_reductions(texture: np.ndarray) -> np.ndarray:
    """A SIDE x SIDE texture and its halvings, flattened one after another."""
    sides = (SIDE >> level for level in range(LEVELS))
    return np.concatenate([cv2.resize(texture, (side, side), interpolation=cv2.INTER_AREA).ravel() for side in sides])


@compiled
def _mirrored(index: int, side: int) -> int:
    index &= 2 * side - 1
    return min(index, 2 * side - 1 - index)


@compiled
def bilinear(textures: np.ndarray, which: int, level: int, x: float, y: float) -> float:
    """At texel (x, y) of the full size, from the top left corner. The texture repeats by mirroring."""
    side = SIDE >> level
    start = 4 * (SIDE * SIDE - side * side) // 3
    x, y = x * side / SIDE - 0.5, y * side / SIDE - 0.5
    column, row = int(math.floor(x)), int(math.floor(y))  # noqa: RUF046 (on a GPU they are floats)
    left, right = _mirrored(column, side), _mirrored(column + 1, side)
    top, bottom = start + side * _mirrored(row, side), start + side * _mirrored(row + 1, side)
    x, y = x - column, y - row
    upper = textures[which, top + left] * (1 - x) + textures[which, top + right] * x
    lower = textures[which, bottom + left] * (1 - x) + textures[which, bottom + right] * x
    return upper + (lower - upper) * y


@compiled
def filtered(textures: np.ndarray, which: int, x: float, y: float, width: float) -> float:
    """The mean over about `width` texels."""
    if width <= 1:
        return bilinear(textures, which, 0, x, y)
    level = min(math.log2(width), LEVELS - 1.001)
    finer = bilinear(textures, which, int(level), x, y)
    return finer + (bilinear(textures, which, int(level) + 1, x, y) - finer) * (level - int(level))
