"""Reads MCAP and sqlite3 bags, as a folder or one file, a message at a time."""

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.rosbag2 import Reader
from rosbags.rosbag2.reader import DirectoryReader
from rosbags.serde import SerdeError

from synlf_core.bags.mapped_mcap import MappedMcapReader
from synlf_core.errors import NO_ROOM, SynLFError, is_out_of_memory
from synlf_core.messages.typestore import IMAGE, typestore


class Record(NamedTuple):
    topic: str
    message_type: str
    recorded_ns: int
    data: bytes | memoryview

    def message(self) -> Any:
        """Its arrays are views of `data`."""
        try:
            return typestore().deserialize_cdr(memoryview(self.data), self.message_type)
        except (SerdeError, AssertionError, IndexError):
            raise SynLFError(
                f"A message on {self.topic} is not a valid {self.message_type}. "
                "If the bag is compressed, give its folder and not a file in it."
            ) from None


class _FolderReader(DirectoryReader):
    STORAGE_PLUGINS = {**DirectoryReader.STORAGE_PLUGINS, "mcap": MappedMcapReader}  # noqa: RUF012


class _Reader(Reader):
    STORAGE_PLUGINS = {**Reader.STORAGE_PLUGINS, "dir": _FolderReader, ".mcap": MappedMcapReader}  # noqa: RUF012


def check_sqlite_path(path: Path) -> None:
    """rosbags hands the path to sqlite3 as a URI, in which these characters would name another file."""
    if set(str(path)) & set("#?%"):
        raise SynLFError(f"{path}: the path of an sqlite3 bag cannot hold #, ? or %. Use another name.")


def _undo_unfinished_commit(database: Path) -> None:
    """A killed writer may leave a journal. rosbags ignores it, but SQLite's first read applies it."""
    if database.suffix == ".db3" and Path(f"{database}-journal").exists() and os.access(database, os.W_OK):
        with closing(sqlite3.connect(database)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")


class BagReader:
    """A context manager. Run one `records` at a time: they share the file's position."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __enter__(self) -> "BagReader":
        if not self.path.exists():
            raise SynLFError(f"{self.path}: no such bag. Give a bag's folder, or its .mcap or .db3 file.")
        if self.path.is_dir() and not (self.path / "metadata.yaml").exists():
            raise SynLFError(f"{self.path}: has no metadata.yaml. Give a bag's folder, or its .mcap or .db3 file.")
        if self.path.is_file() and self.path.suffix not in (".mcap", ".db3"):
            raise SynLFError(f"{self.path}: not an .mcap or .db3 file. Give the folder of a ROS 2 bag.")
        if self.path.suffix == ".db3" or any(self.path.glob("*.db3")):
            check_sqlite_path(self.path)
        with self._reporting_damage():
            for database in self.path.glob("*.db3") if self.path.is_dir() else [self.path]:
                _undo_unfinished_commit(database)
            self._reader = _Reader(self.path)
            self._reader.open()
        # Not metadata.yaml's topics: rosbags gives one no messages if its QoS or type hash differs from the file's.
        files = getattr(self._reader.storage, "storages", [self._reader.storage])
        self._connections = [connection for file in files for connection in file.connections]
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()

    def topics(self, *message_types: str) -> list[str]:
        """Those that hold a message of one of these types."""
        return sorted({c.topic for c in self._connections if c.msgtype in message_types and c.msgcount})

    def count(self, topic: str) -> int:
        return sum(c.msgcount for c in self._connections if c.topic == topic)

    def choose(self, what: str, given: str | None, message_types: Collection[str], *endings: str) -> str:
        """The topic that `--<what>-topic` gave, or else the only one with the first of `endings` that any has."""
        known = self.topics(*message_types)
        found = [topic for topic in known if given and topic.lstrip("/") == given.lstrip("/")]
        for ending in () if given else endings:
            found = found or [topic for topic in known if topic.endswith(ending)]
        if len(found) == 1:
            return found[0]
        kind = "images" if IMAGE in message_types else "CameraInfo"
        cause = f"no {kind} on {given}" if given else f"several {what} topics" if found else f"no {what} topic"
        remedy = f"Give --{what}-topic, one of: {', '.join(known)}" if known else f"It holds no {kind} at all"
        raise SynLFError(f"{self.path}: has {cause}. {remedy}.")

    def records(self, topics: Collection[str], from_ns: int | None = None) -> Iterator[Record]:
        """In the order of recording."""
        connections = [c for c in self._connections if c.topic in topics]
        with self._reporting_damage():
            for connection, recorded_ns, data in self._reader.messages(connections, from_ns) if connections else ():
                yield Record(connection.topic, connection.msgtype, recorded_ns, data)

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise
        except Exception as error:  # each storage and compression library has errors of its own
            if isinstance(error, OSError) and error.errno in NO_ROOM:
                raise SynLFError(f"{self.path}: no room to unpack it. Set TMPDIR to a larger disk.") from error
            if is_out_of_memory(error):
                raise SynLFError(
                    f"{self.path}: ran out of memory while reading it. Close other programs, or check it for damage."
                ) from error
            cause = str(error).partition("\n")[0].rstrip(".")
            raise SynLFError(
                f"{self.path}: cannot be read as a ROS 2 bag ({cause}). "
                "If its recording was cut off, repair it with `mcap recover` or `ros2 bag reindex`."
            ) from error
