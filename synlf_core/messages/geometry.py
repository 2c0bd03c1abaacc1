"""sensor_msgs/CameraInfo and PointCloud2, and geometry_msgs/TransformStamped."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from synlf_core.calibration import Camera
from synlf_core.messages.fields import Fields, flat_bytes

_FLOAT32 = 7  # sensor_msgs/PointField
_POINT_FIELDS = ("x", "y", "z", "rgb")


def camera_info_fields(camera: Camera, rows: int, columns: int) -> Fields:
    """The CameraInfo of a rectified image, with K at that image's own resolution."""
    intrinsics = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]], np.float64)
    return {
        "height": rows,
        "width": columns,
        "distortion_model": "plumb_bob",
        "d": np.zeros(5),
        "k": intrinsics.ravel(),
        "r": np.eye(3).ravel(),
        "p": (intrinsics @ np.eye(3, 4)).ravel(),
        "binning_x": 0,
        "binning_y": 0,
        "roi": {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False},
    }


def cloud_fields(points_m: NDArray[np.float32], colours: NDArray[np.uint8], stride: int = 1) -> Fields:
    """An organised PointCloud2 of every `stride`-th row and column of (row, column, XYZ) and (row, column, RGB)."""
    points_m, colours = points_m[::stride, ::stride], colours[::stride, ::stride]
    rows, columns = points_m.shape[:2]
    # The top byte stays 0: with 255 there, bright reds read as a float NaN and consumers drop the point.
    packed = cv2.cvtColor(colours, cv2.COLOR_RGB2BGRA).view("<u4") & np.uint32(0x00FFFFFF)
    cloud = np.empty((rows, columns, len(_POINT_FIELDS)), np.float32)
    cv2.mixChannels([points_m, packed.view(np.float32)], [cloud], [0, 0, 1, 1, 2, 2, 3, 3])
    return {
        "height": rows,
        "width": columns,
        "fields": [
            {"name": name, "offset": index * cloud.itemsize, "datatype": _FLOAT32, "count": 1}
            for index, name in enumerate(_POINT_FIELDS)
        ],
        "is_bigendian": False,
        "point_step": cloud.strides[1],
        "row_step": cloud.strides[0],
        "data": flat_bytes(cloud),
        "is_dense": False,
    }


def transform_fields(child_frame: str, translation_m: Iterable[float], rotation_xyzw: Iterable[float]) -> Fields:
    """A TransformStamped. The parent frame goes in its header."""
    return {
        "child_frame_id": child_frame,
        "transform": {
            "translation": dict(zip("xyz", map(float, translation_m), strict=True)),
            "rotation": dict(zip("xyzw", map(float, rotation_xyzw), strict=True)),
        },
    }
