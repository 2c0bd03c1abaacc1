"""The passes of `pixels` as CUDA kernels. It needs numba-cuda."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import cuda

from synlf_core.tracing.pixels import TILE_PX, Film, Shot, mark_outlines, trace_outlines, trace_roughly

vars(np).setdefault("row_stack", np.vstack)  # numba-cuda 0.30 looks it up, and NumPy 2.5 has dropped it


def _kernel(for_pixel: Callable[[Shot, Film, int, int, int], None]) -> Any:
    def kernel(shot: Shot, film: Film) -> None:
        column, row, view = cuda.grid(3)  # type: ignore[call-arg, var-annotated]
        if max(row, column) < shot.camera.size_px:
            for_pixel(shot, film, view, row, column)

    return cuda.jit(kernel)


KERNELS = [_kernel(for_pixel) for for_pixel in (trace_roughly, mark_outlines, trace_outlines)]


def _uploaded(parts: Any) -> Any:
    return type(parts)(*(cuda.to_device(part) if isinstance(part, np.ndarray) else part for part in parts))


def expose(shot: Shot, film: Film) -> None:
    """Fills the film's colours and disparity."""
    views, tiles = shot.in_tiles.shape[:2]
    shot, exposed = _uploaded(shot), _uploaded(film)
    for kernel in KERNELS:
        kernel[(tiles, tiles, views), (TILE_PX, TILE_PX)](shot, exposed)
    for part, target in zip(exposed[:2], film, strict=False):
        part.copy_to_host(target)
