"""Shows a PLY in a window, or casts rays at it for a picture, which needs no screen or graphics driver."""

import io
import os
import sys
import time
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import open3d
from open3d import utility

from synlf_core.errors import SynLFError

FIELD_OF_VIEW_DEG = 30
SIZE = (1280, 960)
SUPERSAMPLING = 2
OPTICAL_TO_UPRIGHT = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], float)
UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Model:
    """With z up. A cloud is taken to be in an optical frame, and a mesh in a robot's base frame."""

    points: np.ndarray
    colours: np.ndarray
    triangles: np.ndarray
    """Empty for a cloud."""

    @classmethod
    def read(cls, path: Path) -> "Model":
        path.stat()
        # Open3D only prints that a file is cut short, and returns uninitialised points.
        with redirect_stdout(io.StringIO()) as printed, utility.VerbosityContextManager(utility.VerbosityLevel.Warning):
            mesh = open3d.io.read_triangle_mesh(str(path))
        points, triangles = np.asarray(mesh.vertices), np.asarray(mesh.triangles)
        colours = np.asarray(mesh.vertex_colors) if mesh.has_vertex_colors() else np.full(points.shape, 0.7)
        if not len(triangles):
            finite = np.isfinite(points).all(1)
            points, colours = points[finite] @ OPTICAL_TO_UPRIGHT.T, colours[finite]
        if len(points) < 3 or "failed" in printed.getvalue():
            raise SynLFError(f"{path}: not a whole cloud or mesh. Give a .ply from `synlf infer` or `synlf fuse`.")
        return cls(points, colours, triangles)

    def viewpoint(self, azimuth_deg: float, elevation_deg: float | None) -> tuple[np.ndarray, np.ndarray, float]:
        """The point looked at, the direction from it to the eye, and a distance at which the model fills the view."""
        if elevation_deg is None:
            elevation_deg = 35 if len(self.triangles) else 5
        azimuth, elevation = np.radians([azimuth_deg, np.clip(elevation_deg, -89, 89)])
        back = np.array([np.sin(azimuth) * np.cos(elevation), -np.cos(azimuth) * np.cos(elevation), np.sin(elevation)])
        middle = np.median(self.points, axis=0)
        radius = np.percentile(np.linalg.norm(self.points - middle, axis=1), 95)
        return middle, back, radius / np.sin(np.radians(FIELD_OF_VIEW_DEG / 2))


def show(model: Model, azimuth_deg: float, elevation_deg: float | None) -> None:
    """Returns when the window is closed."""
    window = open3d.visualization.Visualizer()
    # With no screen, Open3D would wait for ever on a window that nobody sees.
    headless = sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    if headless or not window.create_window("SynLF", *SIZE):
        raise SynLFError("no window could be opened. Give --out PICTURE.png to draw without a screen.")
    window.add_geometry(_mesh(model).compute_vertex_normals() if len(model.triangles) else _cloud(model))
    middle, back, _ = model.viewpoint(azimuth_deg, elevation_deg)
    view = window.get_view_control()
    view.set_lookat(middle)
    view.set_up(UP)
    view.set_front(back)
    while window.poll_events():  # Open3D's own loop would not heed Ctrl-C
        time.sleep(0.01)
    window.destroy_window()


def render(model: Model, azimuth_deg: float, elevation_deg: float | None) -> np.ndarray:
    """uint8 RGB on white."""
    middle, back, distance = model.viewpoint(azimuth_deg, elevation_deg)
    if len(model.triangles):
        facing = np.abs(np.asarray(_mesh(model).compute_vertex_normals().vertex_normals) @ back)
        model = Model(model.points, model.colours * (0.55 + 0.55 * facing[:, None]), model.triangles)
    else:
        model = _splats(model, back)
    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(model.points.astype(np.float32), model.triangles.astype(np.uint32))
    size = [SUPERSAMPLING * side for side in SIZE]
    # Open3D's `up` is the direction of increasing rows.
    hits = scene.cast_rays(scene.create_rays_pinhole(FIELD_OF_VIEW_DEG, middle, middle + distance * back, -UP, *size))
    seen = np.isfinite(hits["t_hit"].numpy())
    corners, (u, v) = model.triangles[hits["primitive_ids"].numpy()[seen]], hits["primitive_uvs"].numpy()[seen].T
    colours = (255 * model.colours).astype(np.float32)
    picture = np.full((*seen.shape, 3), 255, np.uint8)
    picture[seen] = np.einsum("cn,nck->nk", np.array([1 - u - v, u, v]), colours[corners]).clip(0, 255)
    return cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA)


def _splats(cloud: Model, back: np.ndarray) -> Model:
    """A triangle for each point, facing the eye and just large enough to meet its neighbours."""
    spacing = np.asarray(_cloud(cloud).compute_nearest_neighbor_distance())
    right = np.cross(UP, back) / np.linalg.norm(np.cross(UP, back))
    angles = np.radians([90, 210, 330])[:, None]
    corners = np.cos(angles) * right + np.sin(angles) * np.cross(back, right)
    points = cloud.points[:, None] + 1.8 * np.minimum(spacing, 2 * np.median(spacing))[:, None, None] * corners
    return Model(points.reshape(-1, 3), cloud.colours.repeat(3, axis=0), np.arange(3 * len(points)).reshape(-1, 3))


def _cloud(model: Model) -> Any:
    cloud = open3d.geometry.PointCloud(utility.Vector3dVector(model.points))
    cloud.colors = utility.Vector3dVector(model.colours)
    return cloud


def _mesh(model: Model) -> Any:
    mesh = open3d.geometry.TriangleMesh(utility.Vector3dVector(model.points), utility.Vector3iVector(model.triangles))
    mesh.vertex_colors = utility.Vector3dVector(model.colours)
    return mesh
