"""What PG-LF starts from."""

from typing import NamedTuple

import numpy as np


class RgbdFrame(NamedTuple):
    image: np.ndarray
    """float32 (row, column, 3), linear light."""
    depth_m: np.ndarray
    """float32 (row, column), Z along the optical axis."""
