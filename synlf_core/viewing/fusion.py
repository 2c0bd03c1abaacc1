"""Averages posed depth images in a truncated signed distance volume, and takes its surface."""

from pathlib import Path

import numpy as np
import open3d

from synlf_core.bags.posed_frames import PosedFrame
from synlf_core.errors import SynLFError
from synlf_core.io.atomic import atomic_path

TRUNCATION_VOXELS = 5.0
MIN_PIECE_TRIANGLES = 500  # smaller pieces are stray depths
MAX_VOXELS_ACROSS = 1000  # a frame's width or height; a million surface voxels take about 1 GB
MIN_SIGHTINGS = 2  # frames that must see a voxel
BLOCK_VOXELS = 8
SEARCH_STRIDE = 4  # Open3D finds the blocks to update from every fourth row and column
GREY = 180


class Fusion:
    def __init__(self, voxel_m: float) -> None:
        self.voxel_m, self._frames = voxel_m, 0
        self._grid = open3d.t.geometry.VoxelBlockGrid(
            ("tsdf", "weight", "color"), (open3d.core.float32,) * 3, (1, 1, 3), voxel_m, BLOCK_VOXELS, block_count=1000
        )

    def add(self, frame: PosedFrame) -> None:
        depth_m = np.where(np.isfinite(frame.depth_m), frame.depth_m, np.float32(0))  # 0 is unknown to Open3D
        rows, columns = depth_m.shape
        across_m = np.percentile(depth_m, 90) * max(rows, columns) / frame.intrinsics[0, 0]
        if across_m > MAX_VOXELS_ACROSS * self.voxel_m:
            raise SynLFError(
                f"a frame spans {across_m:.2f} m, more than the limit of {MAX_VOXELS_ACROSS} voxels. "
                f"Give --voxel-mm {np.ceil(across_m * 10_000 / MAX_VOXELS_ACROSS) / 10:g} or more."
            )
        image = np.full((rows, columns, 3), GREY) if frame.image is None else frame.image
        if image.shape != (rows, columns, 3):
            raise SynLFError("the bag's `image` is not the depth's centre view. Give a bag that `synlf bag` wrote.")
        if not depth_m[::SEARCH_STRIDE, ::SEARCH_STRIDE][: rows // SEARCH_STRIDE, : columns // SEARCH_STRIDE].any():
            return  # Open3D would abort
        # Open3D rounds image positions down, so for it a pixel's centre is at a half.
        intrinsics = frame.intrinsics + np.outer((0.5, 0.5, 0), (0, 0, 1))
        view = open3d.core.Tensor(intrinsics), open3d.core.Tensor(np.linalg.inv(frame.pose))
        depth, colour = (open3d.t.geometry.Image(open3d.core.Tensor(a.astype("f4"))) for a in (depth_m, image / 255))
        limits = {
            "depth_scale": 1.0,
            "depth_max": float(depth_m.max()) + 1,
            "trunc_voxel_multiplier": TRUNCATION_VOXELS,
        }
        blocks = self._grid.compute_unique_block_coordinates(depth, *view, **limits)
        self._grid.integrate(blocks, depth, colour, *view, **limits)
        self._frames += 1

    def write_mesh(self, path: Path) -> int:
        """Returns the number of triangles."""
        if not self._frames:
            raise SynLFError("no frame has any depth. Check the exposure, and the calibration's working range.")
        sightings = min(MIN_SIGHTINGS, self._frames)
        mesh = self._grid.extract_triangle_mesh(weight_threshold=sightings - 0.5).to_legacy()
        pieces, sizes, _ = mesh.cluster_connected_triangles()
        mesh.remove_triangles_by_mask([sizes[piece] < MIN_PIECE_TRIANGLES for piece in pieces])
        mesh.remove_unreferenced_vertices()
        if not mesh.has_triangles():
            raise SynLFError("the frames agree on no surface. Check the poses and the mount, or lower --voxel-mm.")
        with atomic_path(path) as scratch:
            if not open3d.io.write_triangle_mesh(str(scratch), mesh):
                raise SynLFError(f"{path}: could not be written. Check that the disk has room.")
        return len(mesh.triangles)
