"""The message types in our bags. Their definitions are ours and not the bag's, because Humble records none."""

import struct
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from synlf_core.calibration import Mount
from synlf_core.messages import DEFINITIONS, Fields, transform_fields

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
CLOUD = "sensor_msgs/msg/PointCloud2"
CALIBRATION = "synlf_ros/msg/Calibration"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
_BYTES_AFTER_DATA = {IMAGE: 0, CLOUD: 1}  # the latter's is_dense
_LENGTH = struct.Struct("=I")


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    for name, text in DEFINITIONS.items():
        store.register(get_types_from_msg(text, name))
    return store


def build(message_type: str, fields: Fields) -> Any:
    """A message from its fields. Parts that are already messages pass through."""
    if not isinstance(fields, dict):
        return fields
    values = dict(fields)
    description: Any
    for name, (kind, description) in typestore().fielddefs[message_type][1]:
        if kind == Nodetype.NAME:
            values[name] = build(description, fields[name])
        elif kind == Nodetype.SEQUENCE and description[0][0] == Nodetype.NAME:
            values[name] = [build(description[0][1], item) for item in fields[name]]
    return typestore().types[message_type](**values)


def serialise(message_type: str, fields: Fields) -> list[bytes | memoryview]:
    """The parts of a message's CDR. An image's or a cloud's data is a part of its own, and is not copied."""
    if message_type not in _BYTES_AFTER_DATA:
        return [typestore().serialize_cdr(build(message_type, fields), message_type)]
    empty = typestore().serialize_cdr(build(message_type, fields | {"data": np.empty(0, np.uint8)}), message_type)
    data, end = memoryview(fields["data"]), len(empty) - _BYTES_AFTER_DATA[message_type]
    return [empty[: end - _LENGTH.size], _LENGTH.pack(len(data)), data, empty[end:]]


def header(stamp_ns: int, frame_id: str) -> Fields:
    sec, nanosec = divmod(stamp_ns, 10**9)
    return {"stamp": {"sec": sec, "nanosec": nanosec}, "frame_id": frame_id}


def stamp_ns(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def frame_of(message: Any) -> str:
    return message.header.frame_id.lstrip("/")


def stamped_transform(link: Mount, stamp_ns: int) -> Fields:
    fields = transform_fields(link.child_frame, link.translation_m, link.rotation_xyzw)
    return {"header": header(stamp_ns, link.parent_frame), **fields}
