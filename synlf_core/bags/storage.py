"""rosbags' storages, with a `commit` after which what was written outlasts `kill -9` and a full disk.

They take each message in parts, which rosbags' Writer passes on unseen.
"""

import struct
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, cast

from rosbags.interfaces import Connection
from rosbags.rosbag2.enums import CompressionMode
from rosbags.rosbag2.storage_mcap import McapWriter
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

from synlf_core.bags.mcap_layout import (
    CHUNK,
    CHUNK_HEAD,
    ENDING,
    MESSAGE,
    MESSAGE_HEAD,
    MESSAGE_INDEX,
    PRIVATE,
    RECORD_HEAD,
)
from synlf_core.bags.uncached import Bytes, write_at

CHUNK_BYTES = 2**20


class Sqlite3Storage(Sqlite3Writer):
    def __init__(self, path: Path, compression: CompressionMode) -> None:
        super().__init__(path, compression)
        # The file changes only within a commit, which does not wait for the disk.
        self.conn.executescript("PRAGMA cache_spill = OFF; PRAGMA synchronous = OFF")

    def write(self, connection: Connection, timestamp: int, parts: list[Bytes]) -> None:  # type: ignore[override]
        super().write(connection, timestamp, b"".join(parts))

    def commit(self) -> None:
        self.conn.commit()


class McapStorage(McapWriter):
    def __init__(self, path: Path, compression: CompressionMode) -> None:
        super().__init__(path, compression)
        self._file = _GrowingMcap(self.path, self.bio)
        self.bio = cast(BinaryIO, self._file)  # type: ignore[assignment]

    def write(self, connection: Connection, timestamp: int, parts: list[Bytes]) -> None:  # type: ignore[override]
        """A large message gets a chunk of its own, since McapWriter would copy it four times."""
        if sum(map(len, parts)) < CHUNK_BYTES:
            super().write(connection, timestamp, b"".join(parts))
            return
        if self.chunk.bio.tell():
            self.close_chunk()
        self.message_start_time = min(timestamp, self.message_start_time)
        self.message_end_time = max(timestamp, self.message_end_time)
        self.channel_stats[connection.id] += 1
        self._write_chunk_of_one(connection.id, timestamp, parts)

    def _write_chunk_of_one(self, channel: int, at_ns: int, parts: list[Bytes]) -> None:
        data_bytes = sum(map(len, parts))
        message = _head(MESSAGE, MESSAGE_HEAD.pack(channel, 0, at_ns, at_ns), data_bytes)
        size = len(message) + data_bytes
        chunk = _head(CHUNK, CHUNK_HEAD.pack(at_ns, at_ns, size, 0, 0) + struct.pack("<Q", size), size)
        index = _head(MESSAGE_INDEX, struct.pack("<HIQQ", channel, 16, at_ns, 0))
        start, length = self._file.tell(), len(chunk) + size
        for part in (chunk, message, *parts, index):
            self._file.write(part)
        chunk_index = BytesIO()
        chunk_index.write(struct.pack("<QQQQ", at_ns, at_ns, start, length))
        chunk_index.write(struct.pack("<IHQQ", 10, channel, start + length, len(index)))  # where the index is
        chunk_index.write(struct.pack("<IQQ", 0, size, size))  # no compression
        self.chunks.append(chunk_index)

    def commit(self) -> None:
        if self.chunk.bio.tell():
            self.close_chunk()
        self._file.commit()

    def abort(self) -> None:
        self._file.abort()


def _head(opcode: int, fields: bytes, more_bytes: int = 0) -> bytes:
    """A record, but for the `more_bytes` that end it."""
    return RECORD_HEAD.pack(opcode, len(fields) + more_bytes) + fields


class _GrowingMcap:
    """Takes the place of McapWriter's file. It holds what is written until a commit, and keeps ENDING after it."""

    def __init__(self, path: Path, begun: BinaryIO) -> None:
        self._path, self._begun = path, begun
        self._position = self._committed = begun.tell()
        self._pending: list[Bytes] = []

    def tell(self) -> int:
        return self._position

    def write(self, data: Bytes) -> None:
        self._pending.append(data)
        self._position += len(data)

    def commit(self) -> None:
        if not self._pending:
            return
        self._begun.close()  # which writes the header
        first, second, *rest = self._pending
        start = b"".join((first, second))  # McapWriter writes a record's head in two parts
        # Readers skip a private record, so the file is whole while the new bytes go in under that name.
        self._put(self._committed, RECORD_HEAD.pack(PRIVATE, self._position - self._committed - RECORD_HEAD.size))
        self._put(self._position, ENDING)
        self._put(self._committed + RECORD_HEAD.size, start[RECORD_HEAD.size :], *rest)
        self._put(self._committed, start[: RECORD_HEAD.size])
        self._committed, self._pending = self._position, []

    def close(self) -> None:
        """What is pending ends with the index and its own footer, whose last bytes take the place of ENDING."""
        last, self._pending = b"".join(self._pending), []
        self._position = self._committed
        for part in (last[:1], last[1 : RECORD_HEAD.size], last[RECORD_HEAD.size : -len(ENDING)]):
            self.write(part)
        self.commit()
        self._put(self._committed, last[-len(ENDING) :])

    def abort(self) -> None:
        """Back to the last commit, which needs no room."""
        self._begun.close()
        with self._path.open("r+b") as file:
            file.truncate(self._committed + len(ENDING))
        self._put(self._committed, ENDING)

    def _put(self, offset: int, *parts: Bytes) -> None:
        write_at(self._path, offset, parts)
