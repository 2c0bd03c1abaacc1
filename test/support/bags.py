"""Writes and reads bags with the MCAP project's libraries and plain sqlite3, which the product doesn't use."""

import json
import sqlite3
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import yaml
import zstandard
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer
from mcap_ros2._dynamic import generate_dynamic, serialize_dynamic
from mcap_ros2.decoder import DecoderFactory

from synlf_core.cli.main import main
from synlf_core.messages import calibration_fields
from synlf_core.messages.typestore import CALIBRATION, CAMERA_INFO, IMAGE, TRANSFORMS, typestore

MS = 10**6
EPOCH_NS = 1_700_000_000 * 10**9
HUMBLE_QOS = (
    "- history: 3\n  depth: 0\n  reliability: 1\n  durability: 2\n"
    + "".join(f"  {name}:\n    sec: 9223372036\n    nsec: 854775807\n" for name in ("deadline", "lifespan"))
    + "  liveliness: 1\n  liveliness_lease_duration:\n    sec: 9223372036\n    nsec: 854775807\n"
    + "  avoid_ros_namespace_conventions: false"
)


class Message(NamedTuple):
    topic: str
    type: str
    recorded_ns: int
    data: Any
    """CDR bytes to write, or the message that was read."""


@cache
def definition(message_type):
    return typestore().generate_msgdef(message_type, ros_version=2)[0]


def header(stamp_ms, frame="camera"):
    sec, nanosec = divmod(EPOCH_NS + round(stamp_ms * MS), 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame}


def message(topic, message_type, at_ms, **fields):
    data = serialize_dynamic(message_type, definition(message_type))[message_type](fields)
    return Message(topic, message_type, EPOCH_NS + round(at_ms * MS), data)


def image(pixels, at_ms, stamp_ms=None, topic="/image_raw", **changes):
    encoding = {"uint8": "mono8" if pixels.ndim == 2 else "rgb8", "uint16": "16UC1", "float32": "32FC1"}
    fields = {
        "header": header(at_ms if stamp_ms is None else stamp_ms),
        "height": pixels.shape[0],
        "width": pixels.shape[1],
        "encoding": encoding[pixels.dtype.name],
        "step": pixels[0].nbytes,
        "data": pixels.tobytes(),
    }
    return message(topic, IMAGE, at_ms, **fields | changes)


def camera_info(topic, at_ms, size, camera, **changes):
    k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1.0]])
    fields = {"height": size[0], "width": size[1], "distortion_model": "plumb_bob", "d": [0.0] * 5}
    fields |= {"k": k.ravel().tolist(), "r": np.eye(3).ravel().tolist(), "p": (k @ np.eye(3, 4)).ravel().tolist()}
    return message(topic, CAMERA_INFO, at_ms, header=header(at_ms), **fields | changes)


def calibration(value, at_ms, topic="/calibration", **changes):
    fields = calibration_fields(value, "camera.yaml")
    fields["files"] = [file | {"data": bytes(file["data"])} for file in fields["files"]]
    return message(topic, CALIBRATION, at_ms, header=header(at_ms), **fields | changes)


def transform(parent, child, at_ms, translation=(0, 0, 0), rotation=(0, 0, 0, 1), topic="/tf"):
    pose = {
        "translation": dict(zip("xyz", map(float, translation), strict=True)),
        "rotation": dict(zip("xyzw", map(float, rotation), strict=True)),
    }
    link = {"header": header(at_ms, parent), "child_frame_id": child, "transform": pose}
    return message(topic, TRANSFORMS, at_ms, transforms=[link])


def write_mcap(path, messages, compression="NONE", **options):
    with path.open("wb") as file:
        writer = Writer(file, compression=CompressionType[compression], **options)
        writer.start("ros2")
        channels = {}
        for topic, kind, recorded_ns, data in messages:
            if topic not in channels:
                schema = writer.register_schema(kind, "ros2msg", definition(kind).encode())
                channels[topic] = writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": HUMBLE_QOS})
            writer.add_message(channels[topic], recorded_ns, data, recorded_ns)
        writer.finish()
    return path


def write_db3(path, messages):
    """Humble's tables, which hold no message definitions."""
    topics = list(dict.fromkeys(item[:2] for item in messages))
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            """CREATE TABLE schema(schema_version INTEGER PRIMARY KEY, ros_distro TEXT NOT NULL);
            INSERT INTO schema VALUES (3, 'humble');
            CREATE TABLE metadata(id INTEGER PRIMARY KEY, metadata_version INTEGER, metadata TEXT);
            CREATE TABLE topics(id INTEGER PRIMARY KEY, name TEXT, type TEXT, serialization_format TEXT,
                offered_qos_profiles TEXT);
            CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id INTEGER, timestamp INTEGER, data BLOB);
            CREATE INDEX timestamp_idx ON messages (timestamp ASC);"""
        )
        database.executemany("INSERT INTO topics VALUES (NULL, ?, ?, 'cdr', ?)", [(*t, HUMBLE_QOS) for t in topics])
        rows = [(1 + topics.index(item[:2]), *item[2:]) for item in messages]
        database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", rows)
    return path


def write_folder(folder, messages, storage="mcap", files=1, compression=""):
    """As Humble's `ros2 bag record` leaves it. `compression` is FILE or MESSAGE."""
    folder.mkdir()
    if compression == "MESSAGE":
        messages = [item._replace(data=zstandard.compress(item.data)) for item in messages]
    write, suffix = (write_mcap, "mcap") if storage == "mcap" else (write_db3, "db3")
    for number, part in enumerate(np.array_split(np.arange(len(messages)), files)):
        path = write(folder / f"bag_{number}.{suffix}", [messages[index] for index in part])
        if compression == "FILE":
            path.with_name(path.name + ".zstd").write_bytes(zstandard.compress(path.read_bytes()))
            path.unlink()
    topics, times = [item[:2] for item in messages], [item.recorded_ns for item in messages]
    described = {"serialization_format": "cdr", "offered_qos_profiles": HUMBLE_QOS}
    information = {
        "version": 5,
        "storage_identifier": storage,
        "duration": {"nanoseconds": max(times) - min(times)},
        "starting_time": {"nanoseconds_since_epoch": min(times)},
        "message_count": len(messages),
        "topics_with_message_count": [
            {"topic_metadata": {"name": name, "type": kind, **described}, "message_count": topics.count((name, kind))}
            for name, kind in dict.fromkeys(topics)
        ],
        "compression_format": "zstd" if compression else "",
        "compression_mode": compression,
        "relative_file_paths": sorted(path.name for path in folder.iterdir()),
    }
    (folder / "metadata.yaml").write_text(yaml.safe_dump({"rosbag2_bagfile_information": information}))
    return folder


def read_bag(folder):
    """Each topic's messages, decoded by the definitions in the bag. The counts must be those in metadata.yaml."""
    information = yaml.safe_load((folder / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    (path,) = (folder / name for name in information["relative_file_paths"])
    topics = {}
    for item in _read_mcap(path) if information["storage_identifier"] == "mcap" else _read_db3(path):
        topics.setdefault(item.topic, []).append(item)
    counts = {t["topic_metadata"]["name"]: t["message_count"] for t in information["topics_with_message_count"]}
    assert counts == {topic: len(items) for topic, items in topics.items()}
    return topics


def _read_mcap(path):
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        for schema, channel, stored, decoded in reader.iter_decoded_messages():
            yield Message(channel.topic, schema.name, stored.log_time, decoded)


def _read_db3(path):
    query = """SELECT name, type, timestamp, data, encoded_message_definition FROM messages
        JOIN topics ON topics.id = topic_id JOIN message_definitions ON topic_type = type ORDER BY messages.id"""
    with closing(sqlite3.connect(path)) as database:
        for topic, kind, recorded_ns, data, text in database.execute(query):
            yield Message(topic, kind, recorded_ns, generate_dynamic(kind, text)[kind](data))


def stamps_ms(items):
    return [(item.data.header.stamp.sec * 10**9 + item.data.header.stamp.nanosec - EPOCH_NS) / MS for item in items]


def values(item, dtype="<f4"):
    return np.frombuffer(item.data.data, dtype).reshape(item.data.height, item.data.width, -1).squeeze()


def run_bag(bag, *options):
    """The exit code of `synlf bag`, which writes to `out` beside the bag."""
    return main(["bag", str(bag), "--out", str(bag.parent / "out"), *map(str, options)])


def report(folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads((folder / "report.json").read_text(encoding="utf-8"), parse_constant=refuse)
