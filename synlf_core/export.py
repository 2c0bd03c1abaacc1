"""A result as files."""

from pathlib import Path

import numpy as np

from synlf_core.io.atomic import write_bytes
from synlf_core.io.images import write_image
from synlf_core.io.preview import preview
from synlf_core.result import DepthResult


def write_ply(path: Path, points: np.ndarray, colours: np.ndarray) -> None:
    """The finite ones of (..., 3) `points`, with uint8 RGB `colours`, as binary PLY."""
    known = np.isfinite(points[..., 2])
    vertices = np.hstack([points[known].astype("<f4").view(np.uint8), colours[known]])
    properties = [f"float {axis}" for axis in "xyz"] + [f"uchar {channel}" for channel in ("red", "green", "blue")]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property {name}" for name in properties] + ["end_header\n"]
    write_bytes(path, "\n".join(header).encode() + vertices.tobytes())


def write_results(result: DepthResult, folder: Path) -> None:
    write_image(folder / "disparity.tiff", result.disparity)
    write_image(folder / "confidence.tiff", result.confidence)
    write_image(folder / "preview.png", preview(result.image, result.disparity, result.confidence, result.depth))
    # An earlier run's depth would pass for this one's.
    if result.depth is None:
        (folder / "depth.tiff").unlink(missing_ok=True)
    else:
        write_image(folder / "depth.tiff", result.depth)
    if result.points is None:
        (folder / "points.ply").unlink(missing_ok=True)
    else:
        write_ply(folder / "points.ply", result.points, result.image)
