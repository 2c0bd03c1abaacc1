"""The smooth polynomial surfaces that describe grid distortion and field curvature."""

from collections.abc import Iterator, Sequence

import numpy as np

from synlf_core.calibration.model import Calibration


def term_count(degree: int) -> int:
    return (degree + 1) * (degree + 2) // 2


def terms(x_px: np.ndarray, y_px: np.ndarray, size: tuple[int, ...], number: int) -> Iterator[np.ndarray]:
    """The first `number` of 1, x, y, x², xy, y², ... at positions in an image of `size` (rows, columns)."""
    x, y = (2 * x_px + 1) / size[1] - 1, (2 * y_px + 1) / size[0] - 1
    row = [np.ones_like(x + y)]
    while number > len(row):
        yield from row
        number -= len(row)
        row = [term * x for term in row] + [row[-1] * y]
    yield from row[:number]


def design_matrix(points_px: np.ndarray, size: tuple[int, ...], number: int) -> np.ndarray:
    """(point, term), for fitting coefficients to points (point, 2)."""
    return np.stack(list(terms(points_px[:, 0], points_px[:, 1], size, number)), axis=1)


def evaluate(coefficients: Sequence[float], x_px: np.ndarray, y_px: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    total = np.zeros(np.broadcast_shapes(x_px.shape, y_px.shape))
    for coefficient, term in zip(coefficients, terms(x_px, y_px, size, len(coefficients)), strict=True):
        total += coefficient * term
    return total


def field_curvature(calibration: Calibration, rows: int, columns: int) -> np.ndarray | None:
    """float32 (rows, columns) to subtract from disparity, or None if there is no correction."""
    if calibration.depth is None or not calibration.depth.field_curvature_px:
        return None
    x, y = np.arange(columns, dtype=np.float32)[None], np.arange(rows, dtype=np.float32)[:, None]
    return evaluate(calibration.depth.field_curvature_px, x, y, (rows, columns)).astype(np.float32)
