"""Large writes straight to the disk: copying them into the page cache costs more than all else that a frame needs."""

import errno
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

Bytes = bytes | memoryview
BLOCK = 2**16
"""A direct write's offset, length and address are multiples of the disk's block size, which divides this."""
LEAST_DIRECT = 2**20


def write_at(path: Path, offset: int, parts: Sequence[Bytes]) -> None:
    """The parts, one after another, into a file that exists."""
    size = sum(map(len, parts))
    if size < LEAST_DIRECT:
        _write(os.open(path, os.O_WRONLY), offset, memoryview(b"".join(parts)))
        return
    room = np.empty(size + BLOCK, np.uint8)
    aligned_as_in_file = room[(offset - room.ctypes.data) % BLOCK :][:size]
    data = np.concatenate([np.frombuffer(part, np.uint8) for part in parts], out=aligned_as_in_file).data
    first, last = -offset % BLOCK, size - (offset + size) % BLOCK
    _write(_open_direct(path), offset + first, data[first:last])
    write_at(path, offset, [data[:first]])
    write_at(path, offset + last, [data[last:]])


def _open_direct(path: Path) -> int:
    try:
        return os.open(path, os.O_WRONLY | os.O_DIRECT)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return os.open(path, os.O_WRONLY)  # this file system has no direct writes


def _write(descriptor: int, offset: int, data: memoryview) -> None:
    try:
        while data:
            written = os.pwrite(descriptor, data, offset)
            data, offset = data[written:], offset + written
    finally:
        os.close(descriptor)
