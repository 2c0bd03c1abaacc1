"""rosbags' MCAP reader, but a large message is a view of the mapped file and not its third copy."""

import heapq
import mmap
import struct
from collections.abc import Collection, Generator, Iterator
from contextlib import suppress

import imagecodecs
import numpy as np
from rosbags.interfaces import Connection
from rosbags.rosbag2 import ReaderError
from rosbags.rosbag2.storage_mcap import ChunkInfo, McapReader, decompress

from synlf_core.bags.mcap_layout import CHUNK_HEAD, MESSAGE, MESSAGE_HEAD, RECORD_HEAD
from synlf_core.bags.uncached import Bytes

LEAST_VIEWED = 2**20
"""A smaller message is copied, so that keeping it keeps no mapping open."""

Entry = tuple[int, int, Bytes | None]
"""The time of recording, the channel and the message."""


class MappedMcapReader(McapReader):
    def messages(  # type: ignore[override]
        self, connections: Collection[Connection], start: int | None = None, stop: int | None = None
    ) -> Generator[tuple[Connection, int, Bytes], None, None]:
        if not self.chunks:
            yield from super().messages(connections, start, stop)
            return
        channels, times = {each.id: each for each in connections}, range(start or 0, 2**64 if stop is None else stop)
        sources = [
            self._entries(chunk, channels, times)
            for chunk in self.chunks
            if times.start <= chunk.message_end_time
            and chunk.message_start_time < times.stop
            and any(map(chunk.channel_count.get, channels))
        ]
        for recorded_ns, channel, data in heapq.merge(*sources, key=lambda entry: entry[0]):
            if data is not None:
                yield channels[channel], recorded_ns, data

    def _entries(self, chunk: ChunkInfo, channels: Collection[int], times: range) -> Iterator[Entry]:
        yield chunk.message_start_time, 0, None  # so that the merge reads this chunk only when its time has come
        found = [
            (recorded_ns, channel, _paged_in(data) if len(data) >= LEAST_VIEWED else bytes(data))
            for recorded_ns, channel, data in _messages_in(self._records(chunk))
            if channel in channels and recorded_ns in times
        ]
        yield from sorted(found, key=lambda entry: entry[0])

    def _records(self, chunk: ChunkInfo) -> memoryview:
        assert self.bio
        skipped = chunk.chunk_start_offset % mmap.ALLOCATIONGRANULARITY
        length, offset = skipped + chunk.chunk_length, chunk.chunk_start_offset - skipped
        mapped = mmap.mmap(self.bio.fileno(), length, access=mmap.ACCESS_COPY, offset=offset)
        with suppress(OSError):  # a hint, which a kernel with no huge pages refuses
            mapped.madvise(mmap.MADV_HUGEPAGE)
        body = memoryview(mapped)[skipped + RECORD_HEAD.size :]
        *_, checksum, _ = CHUNK_HEAD.unpack_from(body)
        stored = body[CHUNK_HEAD.size + len(chunk.compression) + struct.calcsize("<Q") :][: chunk.compressed_size]
        records = memoryview(decompress(stored, chunk.compression, chunk.uncompressed_size, 0))  # type: ignore[arg-type]
        # libdeflate's checksum is four times as fast as zlib's.
        if checksum and imagecodecs.deflate_crc32(records) != checksum:  # type: ignore[arg-type]
            raise ReaderError("Chunk checksum mismatch.")
        return records


def _messages_in(records: memoryview) -> Iterator[tuple[int, int, memoryview]]:
    while records:
        opcode, length = RECORD_HEAD.unpack_from(records)
        body, records = records[RECORD_HEAD.size :][:length], records[RECORD_HEAD.size :][length:]
        if len(body) < length:
            raise ReaderError("A record runs past the end of its chunk.")
        if opcode == MESSAGE:
            channel, _, recorded_ns, _ = MESSAGE_HEAD.unpack_from(body)
            yield recorded_ns, channel, body[MESSAGE_HEAD.size :]


def _paged_in(data: memoryview) -> memoryview:
    """So that the thread that reads waits for the disk, and not the one that computes."""
    np.frombuffer(data, np.uint8)[:: mmap.PAGESIZE].max()
    return data
