"""Writes a bag that `ros2 bag` plays, and that is whole when an error or a request ends the writing."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer

from synlf_core.bags.reader import check_sqlite_path
from synlf_core.bags.types import CALIBRATION, build, typestore
from synlf_core.errors import SynLFError
from synlf_core.messages import Fields

METADATA_VERSION: Final = 8  # the last whose QoS text Humble reads
FOREVER = QosTime(9223372036, 854775807)


class WriteError(SynLFError):
    """The fault is the disk's, so skipping a message would not help."""


class BagWriter:
    """A context manager. It leaves no folder if an error comes before the first image."""

    def __init__(self, path: Path, storage: str = "mcap") -> None:
        if path.exists() or path.is_symlink():
            raise SynLFError(f"{path}: already exists, and a bag is never overwritten. Give a new folder as --out.")
        if storage == "sqlite3":
            check_sqlite_path(path)
        self._writer = Writer(path, version=METADATA_VERSION, storage_plugin=StoragePlugin[storage.upper()])
        self._connections: dict[str, Connection] = {}

    def __enter__(self) -> "BagWriter":
        self._writer.open()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with self._reporting_failure():
            self._writer.close()
        if error_type and not any(c.msgtype.startswith("sensor_msgs/") for c in self._connections.values()):
            shutil.rmtree(self._writer.path)

    def write(self, topic: str, message_type: str, recorded_ns: int, fields: Fields) -> None:
        data = typestore().serialize_cdr(build(message_type, fields), message_type)
        self.write_bytes(topic, message_type, recorded_ns, data)

    def write_bytes(self, topic: str, message_type: str, recorded_ns: int, data: bytes | memoryview) -> None:
        if topic not in self._connections:
            latched = message_type == CALIBRATION or topic.endswith("/tf_static")
            self._connections[topic] = self._writer.add_connection(
                topic, message_type, typestore=typestore(), offered_qos_profiles=[_qos(latched)]
            )
        with self._reporting_failure():
            self._writer.write(self._connections[topic], recorded_ns, data)

    @contextmanager
    def _reporting_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise WriteError(
                f"{self._writer.path}: could not be written in full ({error}). Make room on the disk, or write less "
                "with --outputs or --cloud-stride."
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
