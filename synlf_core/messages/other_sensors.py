"""Points from another sensor's messages: a PointCloud2, or a depth image with its CameraInfo."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from synlf_core.errors import SynLFError

_FLOATS = {7: "f4", 8: "f8"}  # sensor_msgs/PointField
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-3)


class Intrinsics(NamedTuple):
    """Of an image as it is sent: after binning and cropping."""

    rows: int
    columns: int
    fx: float
    fy: float
    cx: float
    cy: float
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()

    def rays(self) -> np.ndarray:
        """(row, column, 3): each pixel's point at a depth of 1."""
        pixels = np.indices((self.columns, self.rows), float).T
        flat = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        matrix = np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])
        lens = pixels.reshape(-1, 1, 2), matrix, np.array(self.distortion)
        if (self.model, len(self.distortion)) == ("equidistant", 4):
            flat = cv2.fisheye.undistortPoints(*lens)
        elif self.model in ("plumb_bob", "rational_polynomial") and len(self.distortion) in (4, 5, 8, 12, 14):
            flat = cv2.undistortImagePoints(*lens, None, _UNTIL)
            flat = (flat - (self.cx, self.cy)) / (self.fx, self.fy)
        elif self.distortion:
            raise SynLFError(
                f"its CameraInfo has {len(self.distortion)} terms of the distortion model {self.model!r}. "
                "Give plumb_bob, rational_polynomial or equidistant, or the sensor's PointCloud2."
            )
        return np.dstack([flat.reshape(pixels.shape), np.ones(pixels.shape[:2])])


def read_intrinsics(info: Any, rectified: bool) -> Intrinsics | None:
    """P describes a rectified image, and K and D any other. None for a camera that is not calibrated."""
    matrix = np.reshape(info.p, (3, 4))[:, :3] if rectified else np.reshape(info.k, (3, 3))
    (fx, _, cx), (_, fy, cy) = matrix[:2].tolist()
    if not (fx > 0 and fy > 0 and np.isfinite(matrix).all()):
        return None
    roi, across, down = info.roi, max(info.binning_x, 1), max(info.binning_y, 1)
    size = (roi.height or info.height) // down, (roi.width or info.width) // across
    centre = (cx - roi.x_offset + 0.5) / across - 0.5, (cy - roi.y_offset + 0.5) / down - 0.5
    is_pinhole = rectified or not (np.any(info.d) or info.distortion_model == "equidistant")
    lens = ("plumb_bob", ()) if is_pinhole else (info.distortion_model, tuple(map(float, info.d)))
    return Intrinsics(*size, fx / across, fy / down, *centre, *lens)


def read_cloud(message: Any) -> np.ndarray:
    """(row, column, 3) from a PointCloud2, NaN where a point is unknown. An unorganised one has one row."""
    fields = {field.name: field for field in message.fields if field.datatype in _FLOATS}
    if not {*"xyz"} <= {*fields}:
        raise SynLFError("the cloud has no floating-point x, y and z. Record one that has them, in metres.")
    order, shape = ">" if message.is_bigendian else "<", (message.height, message.width)
    strides = (message.row_step if message.height > 1 else 0, message.point_step)
    try:
        axes = [
            np.ndarray(shape, order + _FLOATS[fields[name].datatype], message.data, fields[name].offset, strides)
            for name in "xyz"
        ]
    except (TypeError, ValueError):
        raise SynLFError("the cloud has less data than its size calls for. Check the sensor's driver.") from None
    points_m = np.stack(axes, axis=-1, dtype=float)
    points_m[~(np.isfinite(points_m).all(axis=2) & points_m.any(axis=2))] = np.nan  # some drivers write zeros
    return points_m
