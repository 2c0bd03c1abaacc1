"""Writes a bag that `ros2 bag` plays, and that holds every finished frame however the writing ends."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Final, NamedTuple

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.rosbag2.metadata import dump_qos_v8

from synlf_core.bags.reader import check_sqlite_path
from synlf_core.bags.storage import McapStorage, Sqlite3Storage
from synlf_core.bags.uncached import Bytes
from synlf_core.errors import NO_ROOM, SynLFError
from synlf_core.io.atomic import atomic_path
from synlf_core.messages import Fields
from synlf_core.messages.typestore import CALIBRATION, serialise, typestore

METADATA_VERSION: Final = 8  # the last whose QoS text Humble reads
OUTPUT_TYPES = "sensor_msgs/"
FOREVER = QosTime(9223372036, 854775807)


class WriteError(SynLFError):
    """The fault is the disk's, so skipping a message would not help."""


class Outgoing(NamedTuple):
    topic: str
    message_type: str
    recorded_ns: int
    parts: list[Bytes]


class _Writer(Writer):
    STORAGE_PLUGINS: Any = {StoragePlugin.MCAP: McapStorage, StoragePlugin.SQLITE3: Sqlite3Storage}  # noqa: RUF012
    storage: McapStorage | Sqlite3Storage | None  # type: ignore[assignment]


class BagWriter:
    """A context manager. It leaves no folder if an error comes before the first frame is finished.

    A thread of its own stores each frame while the next is computed, so a WriteError comes from a later call.
    """

    def __init__(self, path: Path, storage: str = "mcap") -> None:
        if path.exists() or path.is_symlink():
            raise SynLFError(f"{path}: already exists, and a bag is never overwritten. Give a new folder as --out.")
        if storage == "sqlite3":
            check_sqlite_path(path)
        self._writer = _Writer(path, version=METADATA_VERSION, storage_plugin=StoragePlugin[storage.upper()])
        self._connections: dict[str, Connection] = {}
        self._descriptions: dict[str, dict[str, Any]] = {}
        self._frames = 0
        self._pending: list[Outgoing] = []
        self._thread = ThreadPoolExecutor(1, "synlf-write")  # sqlite3 serves only the thread that connected
        self._storing: Future[None]

    def __enter__(self) -> "BagWriter":
        self._storing = self._thread.submit(self._open)
        self.wait()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        # After an error, outputs that are pending belong to an unfinished frame.
        last = [record for record in self._pending if not (error_type and record.message_type.startswith(OUTPUT_TYPES))]
        with self._thread:
            self._thread.submit(self._close, last, bool(error_type)).result()

    def write(self, topic: str, message_type: str, recorded_ns: int, fields: Fields) -> None:
        """Arrays are not copied, so they must not change afterwards."""
        self.wait()  # so that memory holds one frame's messages at most
        self._pending.append(Outgoing(topic, message_type, recorded_ns, serialise(message_type, fields)))

    def write_bytes(self, topic: str, message_type: str, recorded_ns: int, data: Bytes) -> None:
        self._pending.append(Outgoing(topic, message_type, recorded_ns, [data]))

    def finish_frame(self) -> None:
        """Starts to store all that was written so far. Until then that is held in memory."""
        self.wait()
        frame, self._pending = self._pending, []
        self._storing = self._thread.submit(self._store_frame, frame)

    def wait(self) -> None:
        """From here on the bag opens, with every finished frame."""
        self._storing.result()

    def _open(self) -> None:
        try:
            with self._reporting_failure():
                self._writer.open()
        except WriteError:
            shutil.rmtree(self._writer.path, ignore_errors=True)
            raise

    def _store_frame(self, records: list[Outgoing]) -> None:
        assert self._writer.storage
        with self._reporting_failure(), atomic_path(self._writer.metapath) as scratch:
            self._add(records)
            # JSON is YAML too, and far quicker to make.
            scratch.write_text(json.dumps(self._metadata(), ensure_ascii=False), "utf-8")
            self._writer.storage.commit()
        self._frames += 1

    def _close(self, records: list[Outgoing], failed: bool) -> None:
        try:
            self.wait()
            with self._reporting_failure():
                self._add(records)
                self._writer.close()
        except BaseException:
            failed = True
            raise
        finally:
            with suppress(OSError, sqlite3.Error):
                self._writer.abort()  # unless it was closed: back to the last finished frame
            self._writer.metapath.with_suffix(".yaml.tmp").unlink(missing_ok=True)
            if failed and not self._frames:
                shutil.rmtree(self._writer.path)

    def _add(self, records: list[Outgoing]) -> None:
        for topic, message_type, recorded_ns, parts in records:
            if topic not in self._connections:
                self._add_topic(topic, message_type)
            self._writer.write(self._connections[topic], recorded_ns, parts)  # type: ignore[arg-type]

    def _add_topic(self, topic: str, message_type: str) -> None:
        qos = [_qos(latched=message_type == CALIBRATION or topic.endswith("/tf_static"))]
        connection = self._writer.add_connection(topic, message_type, typestore=typestore(), offered_qos_profiles=qos)
        self._connections[topic] = connection
        self._descriptions[topic] = {
            "name": topic,
            "type": message_type,
            "serialization_format": "cdr",
            "offered_qos_profiles": dump_qos_v8(qos),
            "type_description_hash": connection.digest,
        }

    def _metadata(self) -> dict[str, Any]:
        """rosbags writes its own only when it closes."""
        writer = self._writer
        assert writer.storage
        extent = {
            "starting_time": {"nanoseconds_since_epoch": writer.min_timestamp},
            "duration": {"nanoseconds": writer.max_timestamp - writer.min_timestamp},
            "message_count": sum(writer.counts.values()),
        }
        information = {
            "version": METADATA_VERSION,
            "storage_identifier": writer.storage_plugin.name.lower(),
            "relative_file_paths": [writer.storage.path.name],
            "files": [{"path": writer.storage.path.name, **extent}],
            "topics_with_message_count": [
                {"topic_metadata": self._descriptions[topic], "message_count": writer.counts[connection.id]}
                for topic, connection in self._connections.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "custom_data": None,
            "ros_distro": "rosbags",
        }
        return {"rosbag2_bagfile_information": information | extent}

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if isinstance(error, OSError) and error.errno not in NO_ROOM and not self._writer.storage:
                raise
            kept = f" It holds the first {self._frames} frames." if self._frames else ""
            raise WriteError(
                f"{self._writer.path}: could not be written in full ({getattr(error, 'strerror', None) or error})."
                f"{kept} Make room on the disk, or write less with --outputs or --cloud-stride."
            ) from error


def _qos(latched: bool) -> Qos:
    return Qos(
        history=QosHistory.KEEP_LAST,
        depth=1 if latched else 10,
        reliability=QosReliability.RELIABLE,
        durability=QosDurability.TRANSIENT_LOCAL if latched else QosDurability.VOLATILE,
        deadline=FOREVER,
        lifespan=FOREVER,
        liveliness=QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=FOREVER,
        avoid_ros_namespace_conventions=False,
    )
