"""Three numbers as a tuple, which Numba keeps in registers."""

import math
from typing import Any

import numpy as np
from numba import njit

Vector = tuple[float, float, float]
_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": True, "error_model": "numpy"}
_INLINED: dict[str, Any] = {"forceinline": True, "_nrt": False}
compiled = njit(**_OPTIONS, **_INLINED)
"""For functions that make no arrays. Counting references to those passed in would double a ray's time."""
compiled_loop = njit(**_OPTIONS)


@compiled
def vector(values: np.ndarray) -> Vector:
    return values[0], values[1], values[2]


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@compiled
def along(start: Vector, direction: Vector, distance: float) -> Vector:
    return start[0] + distance * direction[0], start[1] + distance * direction[1], start[2] + distance * direction[2]


@compiled
def unit(a: Vector) -> Vector:
    return scaled(a, 1 / math.sqrt(dot(a, a) + 1e-30))
