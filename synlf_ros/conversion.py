"""From the plain fields of `synlf_core.messages` to rclpy's message classes."""

from array import array
from importlib import import_module
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from geometry_msgs.msg import TransformStamped
from std_msgs.msg import Header

from synlf_core.calibration import Mount
from synlf_core.messages import Fields, transform_fields


def to_message(message_type: type, fields: Fields, **more: Any) -> Any:
    message = message_type(**more)
    for name, value in fields.items():
        setattr(message, name, _convert(value, message.get_fields_and_field_types()[name]))
    return message


def to_header(header: Any) -> Header:
    return Header(stamp=Time(sec=header.stamp.sec, nanosec=header.stamp.nanosec), frame_id=header.frame_id)


def to_transform(link: Mount, stamp: Time) -> TransformStamped:
    fields = transform_fields(link.child_frame, link.translation_m, link.rotation_xyzw)
    return to_message(TransformStamped, fields, header=Header(stamp=stamp, frame_id=link.parent_frame))


def _convert(value: Any, type_name: str) -> Any:
    if isinstance(value, dict):
        package, name = type_name.split("/")
        return to_message(getattr(import_module(f"{package}.msg"), name), value)
    if isinstance(value, list):
        return [_convert(item, type_name.removeprefix("sequence<").removesuffix(">")) for item in value]
    if isinstance(value, np.ndarray) and value.dtype == np.uint8:
        data = array("B")  # rclpy takes this whole, and checks anything else byte by byte
        data.frombytes(value.data)
        return data
    return value.tolist() if isinstance(value, np.ndarray) else value
