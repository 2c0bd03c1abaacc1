"""A camera's calibration: an immutable, validated value, and its file. Nothing here imports torch."""

from synlf_core.calibration.files import calibration_files, load_calibration, save_calibration
from synlf_core.calibration.model import (
    BayerPattern,
    Calibration,
    Camera,
    Depth,
    EncodedImage,
    Grid,
    Mount,
    Sensor,
)
from synlf_core.calibration.packed import PackedCalibration, calibration_digest, pack_calibration, unpack_calibration
from synlf_core.calibration.polynomials import field_curvature

__all__ = [
    "BayerPattern",
    "Calibration",
    "Camera",
    "Depth",
    "EncodedImage",
    "Grid",
    "Mount",
    "PackedCalibration",
    "Sensor",
    "calibration_digest",
    "calibration_files",
    "field_curvature",
    "load_calibration",
    "pack_calibration",
    "save_calibration",
    "unpack_calibration",
]
