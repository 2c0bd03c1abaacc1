"""A depth for the pixels that have none, so that a frame can be rendered. It is never a label."""

import numpy as np

from synlf_core.errors import SynLFError


def fill_unknown(depth_m: np.ndarray) -> np.ndarray:
    """Each hole takes the farthest of the known depths next to it along its row and its column.

    A depth camera's holes are mostly shadows on the background, so this keeps objects from growing into them.
    """
    known = np.isfinite(depth_m)
    if not known.any():
        raise SynLFError("no pixel has a depth. Leave this frame out.")
    filled = np.where(known, depth_m, 0).astype(np.float32)
    while not known.all():  # twice at most: the first pass completes a row
        sides = [np.rot90(_carry_right(np.rot90(filled, turns), np.rot90(known, turns)), -turns) for turns in range(4)]
        filled = np.max(sides, axis=0)
        known |= known.any(axis=0) | known.any(axis=1, keepdims=True)
    return filled


def _carry_right(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    last_known = np.maximum.accumulate(np.where(known, np.arange(known.shape[1]), 0), axis=1)
    return np.take_along_axis(values, last_known, axis=1)
