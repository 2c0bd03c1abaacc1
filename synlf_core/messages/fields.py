"""A message as plain data, which rclpy and rosbags each turn into their own classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Fields = dict[str, Any]
"""Every field of a message but its header. A nested message is a dict, and `uint8[]` a flat uint8 array."""


def flat_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """The array's little-endian bytes, without a copy where it already is stored that way."""
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
