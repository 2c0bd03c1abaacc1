"""A result as files."""

from pathlib import Path

import numpy as np

from synlf_core.inference.result import DepthResult
from synlf_core.io.atomic import write_bytes
from synlf_core.io.images import read_image, write_image
from synlf_core.io.preview import preview

DISPARITY, CONFIDENCE, PREVIEW = "disparity.tiff", "confidence.tiff", "preview.png"
DEPTH, POINTS = "depth.tiff", "points.ply"
VERTEX = np.dtype("3<f4,3u1")


def write_ply(path: Path, points: np.ndarray, colours: np.ndarray) -> None:
    """The finite ones of (..., 3) `points`, with uint8 RGB `colours`, as binary PLY."""
    known = np.isfinite(points[..., 2])
    vertices = np.hstack([points[known].astype("<f4").view(np.uint8), colours[known]])
    properties = [f"float {axis}" for axis in "xyz"] + [f"uchar {channel}" for channel in ("red", "green", "blue")]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [f"property {name}" for name in properties] + ["end_header\n"]
    write_bytes(path, "\n".join(header).encode() + vertices.tobytes())


def write_results(result: DepthResult, folder: Path) -> None:
    write_image(folder / DISPARITY, result.disparity)
    write_image(folder / CONFIDENCE, result.confidence)
    write_image(folder / PREVIEW, preview(result.image, result.disparity, result.confidence, result.depth))
    if result.depth is not None:
        write_image(folder / DEPTH, result.depth)
    if result.points is not None:
        write_ply(folder / POINTS, result.points, result.image)


def recognise_results(folder: Path) -> list[str]:
    """The files of one result, which vouch for each other: the preview shows the maps, and the cloud has the depths."""
    shown, disparity, confidence = (read_image(folder / name) for name in (PREVIEW, DISPARITY, CONFIDENCE))
    rows, columns = disparity.shape[:2]
    metric = len(shown) > rows
    depth_m = read_image(folder / DEPTH) if metric else disparity
    if any(m.shape != (rows, columns) or m.dtype != np.float32 for m in (disparity, confidence, depth_m)):
        return []
    if not np.isfinite(confidence).all():
        return []
    expected = preview(np.zeros((rows, columns, 3), np.uint8), disparity, confidence, depth_m if metric else None)
    if shown.shape != expected.shape:
        return []
    shown[:rows, :columns] = 0  # the centre view, which no other file holds
    if not np.array_equal(shown, expected):
        return []
    names = [PREVIEW, DISPARITY, CONFIDENCE]
    if not metric or not (folder / POINTS).is_file():
        return names + [DEPTH] * metric
    body, depths_m = (folder / POINTS).read_bytes().partition(b"end_header\n")[2], depth_m[np.isfinite(depth_m)]
    agree = len(body) == VERTEX.itemsize * depths_m.size and (np.frombuffer(body, VERTEX)["f0"][:, 2] == depths_m).all()
    return names + [DEPTH, POINTS] * bool(agree)
