"""Convex solids, and where rays meet them. A pose is a 4x4 matrix from a thing's own frame to the scene's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

Shape = Literal["box", "cylinder", "ball"]
ROUND_AXES = {"box": 0, "cylinder": 2, "ball": 3}


def pose(position_m: Sequence[float] = (0, 0, 0), rotation_deg: Sequence[float] = (0, 0, 0)) -> np.ndarray:
    """The pose that turns about the fixed x, y and z axes in that order, then moves."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_euler("xyz", rotation_deg, degrees=True).as_matrix()
    matrix[:3, 3] = position_m
    return matrix


def look_at(eye_m: Sequence[float], target_m: Sequence[float]) -> np.ndarray:
    """The pose of an upright optical frame (x right, y down, z forward) in a scene whose z is up."""
    forward = np.subtract(target_m, eye_m, dtype=float)
    right = np.cross(forward, (0, 0, 1))
    matrix = pose(eye_m)
    matrix[:3, :3] = np.stack([a / np.linalg.norm(a) for a in (right, np.cross(forward, right), forward)], axis=1)
    return matrix


@dataclass(frozen=True)
class Hits:
    """Points seen on one solid, in its own frame. Vectors are (3, row, column)."""

    solid: "Solid"
    points_m: np.ndarray
    eye_m: np.ndarray
    spacing_m: float
    """The usual distance between neighbouring points: finer detail would alias."""

    def normals(self) -> np.ndarray:
        half = self.solid.half_size_m
        unit, curved = self.points_m / half, ROUND_AXES[self.solid.shape]
        reach = np.abs(unit)
        reach[:curved] = np.sqrt((unit[:curved] ** 2).sum(0))
        normals = np.where(reach == reach.max(0), unit / half, 0)
        return normals / np.sqrt((normals**2).sum(0))


Paint = Callable[[Hits], np.ndarray]
"""Gives the RGB radiance of each point as (row, column, 3), 1 being the white image's."""


@dataclass(frozen=True)
class Solid:
    """A box, a ball or a cylinder along z, centred on its own origin."""

    shape: Shape
    size_m: tuple[float, float, float]
    pose: np.ndarray
    paint: Paint

    @property
    def half_size_m(self) -> np.ndarray:
        return np.array(self.size_m, np.float32).reshape(3, 1, 1) / 2

    @property
    def corners_m(self) -> np.ndarray:
        """The bounding box's corners in the scene, homogeneous: (4, 8)."""
        return self.pose @ np.array([(*c, 1) for c in product(*((-s / 2, s / 2) for s in self.size_m))]).T

    def to_own_frame(self, origins_m: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inverse = np.linalg.inv(self.pose).astype(np.float32)
        return rotate(inverse, origins_m) + inverse[:3, 3, None, None], rotate(inverse, directions)

    def intersect(self, origins_m: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (3, row, column) rays in the scene: the multiple of each direction at entry, and whether it hits.

        The first value continues smoothly beyond the outline, where rays miss.
        """
        start, step = (v / self.half_size_m for v in self.to_own_frame(origins_m, directions))
        curved = ROUND_AXES[self.shape]
        enter, leave = np.array([-np.inf], np.float32), np.array([np.inf], np.float32)
        touches: np.ndarray | bool = True
        if curved:
            speed2 = (step[:curved] ** 2).sum(0) + 1e-20
            closest = -(start[:curved] * step[:curved]).sum(0) / speed2
            inside = 1 - ((start[:curved] + closest * step[:curved]) ** 2).sum(0)
            half_chord = np.sqrt(np.maximum(inside, 0) / speed2)
            enter, leave, touches = closest - half_chord, closest + half_chord, inside > 0
        for axis in range(curved, 3):
            pace = 1 / (step[axis] + 1e-20)
            middle = -start[axis] * pace
            enter, leave = np.maximum(enter, middle - np.abs(pace)), np.minimum(leave, middle + np.abs(pace))
        return enter, touches & (enter <= leave) & (enter > 0)


Scene = Sequence[Solid]


def rotate(pose: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.tensordot(pose[:3, :3].astype(np.float32), vectors, 1)


def pinhole_rays(camera_pose: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The origin and directions, in the scene, of rays through the grid of columns x = X/Z and rows y = Y/Z."""
    directions = np.stack(np.broadcast_arrays(x[None, :], y[:, None], 1), dtype=np.float32)
    return camera_pose[:3, 3, None, None].astype(np.float32), rotate(camera_pose, directions)


def trace_depth(scene: Scene, camera_pose: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Z in metres of the first surface on each of `pinhole_rays`; +Inf where there is none."""
    rays = pinhole_rays(camera_pose, x, y)
    depth_m = np.full((len(y), len(x)), np.inf, np.float32)
    for solid in scene:
        entry, hit = solid.intersect(*rays)
        np.minimum(depth_m, entry, out=depth_m, where=hit)
    return depth_m
