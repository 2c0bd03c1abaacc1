"""What our camera would see of another sensor's points. They are joined into a surface, which is drawn with a z-buffer.

Splatting them would put a slanted surface out by its slope over half a pixel, and let far ones show through it.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import Delaunay, KDTree, QhullError

from synlf_core.calibration import Camera
from synlf_core.metrics import RIGHT_WITHIN

NEAREST_M = 0.01
MAX_SLOPE = 6.0
"""A triangle that is this many times as long as it is wide joins two surfaces: the sensor sees it at over 80°."""
MAX_SPAN = 3.5
"""In an unorganised cloud, a triangle that is this many usual spacings long bridges a hole."""
NEIGHBOURS = 12
BATCH = 100_000
TOUCH_PX = 1e-4


def depth_seen_by(camera: Camera, size: tuple[int, int], points_m: np.ndarray) -> np.ndarray:
    """float32 depth of `size`, from points (row, column, 3) in our optical frame. One row means no known neighbours.

    It is NaN where the other sensor saw nothing, and where something that it could not see may be in front.
    """
    rows, columns = points_m.shape[:2]
    points_m = np.where(points_m[..., 2:] > NEAREST_M, points_m, np.nan).reshape(-1, 3)
    # Inverse depth is linear across the image of a triangle.
    places = np.c_[points_m[:, :2] * (camera.fx, camera.fy), np.ones(len(points_m))] / points_m[:, 2:]
    places[:, :2] += camera.cx, camera.cy
    is_organised = min(rows, columns) > 1
    triangles = _grid_triangles(rows, columns) if is_organised else _cloud_triangles(places, size, camera.fx)
    spacing_px = _spacing(places[triangles[:: 1 + len(triangles) // BATCH], :2])
    surface, shadow, rim = np.zeros((3, size[0] * size[1]))  # `shadow` is the walls of what the sensor could not see
    for first in range(0, len(triangles), BATCH):
        batch = triangles[first : first + BATCH]
        corners = places[batch, :2]
        batch = batch[((corners.max(axis=1) >= 0) & (corners.min(axis=1) < size[::-1])).all(axis=1)]
        is_gap = _joins_two_surfaces(points_m[batch])
        if not is_organised:
            is_gap |= np.linalg.norm(_sides(places[batch, :2]), axis=2).max(axis=1) > MAX_SPAN * spacing_px
        np.maximum.at(surface, *_rasterise(places[batch[~is_gap]], size))
        np.maximum.at(shadow, *_rasterise(places[batch[is_gap]], size))
        np.maximum.at(rim, *_squares(places[np.unique(batch[is_gap])], spacing_px, size))
    surface[surface < shadow * (1 - 1e-4)] = 0
    # A surface ends half a spacing beyond its last points. Without that rim, the hardest pixels would go unscored.
    nearest = np.where(rim > surface * (1 + RIGHT_WITHIN), rim, surface).reshape(size)
    return (1 / np.where(nearest > 0, nearest, np.nan)).astype(np.float32)


def _spacing(corners_px: np.ndarray) -> float:
    """The side of the square that a point usually has to itself."""
    sides_px = _sides(corners_px[np.isfinite(corners_px).all(axis=(1, 2))])
    return float(np.sqrt(np.median(np.abs(np.linalg.det(sides_px[:, :2]))))) if len(sides_px) else 0.0


def _grid_triangles(rows: int, columns: int) -> np.ndarray:
    index = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    right, below = index[:-1, 1:], index[1:, :-1]
    return np.stack([index[:-1, :-1], right, below, index[1:, 1:], below, right], axis=-1).reshape(-1, 3)


def _cloud_triangles(places: np.ndarray, size: tuple[int, int], focal_px: float) -> np.ndarray:
    """Between the points that our camera can see, since the cloud does not tell where it was seen from."""
    extent = np.array(size[::-1])
    kept = np.flatnonzero((np.abs(places[:, :2] / extent - 0.5) < 0.55).all(axis=1))
    # The nearest point in each quarter of a pixel is enough, however dense the cloud.
    kept = kept[np.argsort(-places[kept, 2])]
    kept = kept[np.unique(np.floor(2 * places[kept, :2]) @ (1, 4 * extent[0]), return_index=True)[1]]
    if len(kept) <= NEIGHBOURS:
        return np.empty((0, 3), int)
    kept = kept[~np.concatenate(list(_hidden(places[kept], focal_px)))]
    try:
        return kept[Delaunay(places[kept, :2]).simplices]
    except QhullError:  # all in a line
        return np.empty((0, 3), int)


def _hidden(places: np.ndarray, focal_px: float) -> Iterator[np.ndarray]:
    """In batches: whether a nearer surface's points lie on three sides of each point."""
    tree = KDTree(places[:, :2])
    for first in range(0, len(places), BATCH):
        batch = places[first : first + BATCH, None]
        apart_px, neighbours = tree.query(batch[:, 0, :2], NEIGHBOURS + 1)
        around = places[neighbours]
        in_front = around[..., 2] / batch[..., 2] > 1 + np.maximum(MAX_SLOPE * apart_px / focal_px, RIGHT_WITHIN)
        quadrants = (around[..., :2] > batch[..., :2]) @ (1, 2)
        yield np.sum([(in_front & (quadrants == each)).any(axis=1) for each in range(4)], axis=0) >= 3


def _sides(corners: np.ndarray) -> np.ndarray:
    return np.roll(corners, -1, axis=1) - corners


def _joins_two_surfaces(corners_m: np.ndarray) -> np.ndarray:
    """A dense sensor's noise also makes slivers, but short ones."""
    sides_m = _sides(corners_m)
    length_m = np.linalg.norm(sides_m, axis=2).max(axis=1)
    twice_area_m2 = np.linalg.norm(np.cross(sides_m[:, 0], sides_m[:, 1]), axis=1)
    return (length_m**2 > MAX_SLOPE * twice_area_m2) & (length_m > RIGHT_WITHIN * corners_m[:, 0, 2])


def _rasterise(corners: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The flat index of each pixel centre in each triangle (triangle, corner, x y value), and the value there."""
    corners = np.take_along_axis(corners, corners[..., 1:2].argsort(axis=1), axis=1)
    owners, y = _whole_numbers(corners[:, 0, 1], corners[:, 2, 1], size[0])
    top, middle, bottom = corners[owners].transpose(1, 0, 2)
    is_upper = (y < middle[:, 1])[:, None]
    one = _crossing(top, bottom, y, 1)
    other = _crossing(middle, np.where(is_upper, top, bottom), y, 1)
    owners, x = _whole_numbers(np.minimum(one[:, 0], other[:, 0]), np.maximum(one[:, 0], other[:, 0]), size[1])
    return y[owners] * size[1] + x, _crossing(one[owners], other[owners], x, 0)[:, 2]


def _squares(places: np.ndarray, side_px: float, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The same for a square about each place."""
    owners, y = _whole_numbers(places[:, 1] - side_px / 2, places[:, 1] + side_px / 2, size[0])
    places = places[owners]
    owners, x = _whole_numbers(places[:, 0] - side_px / 2, places[:, 0] + side_px / 2, size[1])
    return y[owners] * size[1] + x, places[owners, 2]


def _whole_numbers(low: np.ndarray, high: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number below `limit` in each span, after that span's index."""
    first, end = (ends.clip(0, limit).astype(int) for ends in (np.ceil(low - TOUCH_PX), np.floor(high + TOUCH_PX) + 1))
    counts = end - first
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (end - counts.cumsum())[owners]


def _crossing(start: np.ndarray, end: np.ndarray, at: np.ndarray, axis: int) -> np.ndarray:
    """The point of each segment whose coordinate along `axis` is `at`."""
    span = end[:, axis] - start[:, axis]
    share = np.divide(at - start[:, axis], span, out=np.zeros_like(span), where=span != 0)
    return start + share.clip(0, 1)[:, None] * (end - start)
