"""rosbags' storages, with a `commit` after which what was written outlasts `kill -9` and a full disk."""

import struct
from pathlib import Path
from typing import BinaryIO, cast

from rosbags.rosbag2.enums import CompressionMode
from rosbags.rosbag2.storage_mcap import McapWriter
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

RECORD_HEAD = struct.Struct("<BQ")  # an MCAP record's opcode and length
PRIVATE, DATA_END, FOOTER = 0x80, 0x0F, 0x02
ENDING = RECORD_HEAD.pack(DATA_END, 4) + bytes(4) + RECORD_HEAD.pack(FOOTER, 20) + bytes(20) + b"\x89MCAP0\r\n"
"""Of an MCAP file that has no index."""


class Sqlite3Storage(Sqlite3Writer):
    def __init__(self, path: Path, compression: CompressionMode) -> None:
        super().__init__(path, compression)
        # The file changes only within a commit, which does not wait for the disk.
        self.conn.executescript("PRAGMA cache_spill = OFF; PRAGMA synchronous = OFF")

    def commit(self) -> None:
        self.conn.commit()


class McapStorage(McapWriter):
    def __init__(self, path: Path, compression: CompressionMode) -> None:
        super().__init__(path, compression)
        self._file = _GrowingMcap(self.path, self.bio)
        self.bio = cast(BinaryIO, self._file)  # type: ignore[assignment]

    def commit(self) -> None:
        if self.chunk.bio.tell():
            self.close_chunk()
        self._file.commit()

    def abort(self) -> None:
        self._file.abort()


class _GrowingMcap:
    """Takes the place of McapWriter's file. It holds what is written until a commit, and keeps ENDING after it."""

    def __init__(self, path: Path, begun: BinaryIO) -> None:
        self._path, self._begun = path, begun
        self._position = self._committed = begun.tell()
        self._pending: list[bytes | memoryview] = []

    def tell(self) -> int:
        return self._position

    def write(self, data: bytes | memoryview) -> None:
        self._pending.append(data)
        self._position += len(data)

    def commit(self) -> None:
        if not self._pending:
            return
        self._begun.close()  # which writes the header
        opcode, length, *rest = self._pending  # McapWriter writes a record's head in these two parts
        # Readers skip a private record, so the file is whole while the new bytes go in under that name.
        self._put(self._committed, RECORD_HEAD.pack(PRIVATE, self._position - self._committed - RECORD_HEAD.size))
        self._put(self._position, ENDING)
        self._put(self._committed + RECORD_HEAD.size, *rest)
        self._put(self._committed, b"".join((opcode, length)))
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

    def _put(self, offset: int, *parts: bytes | memoryview) -> None:
        with self._path.open("r+b") as file:
            file.seek(offset)
            file.writelines(parts)
