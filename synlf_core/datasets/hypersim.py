"""Hypersim (Roberts et al., ICCV 2021) as it is downloaded: SCENE/images/scene_cam_XX_{final,geometry}_hdf5/."""

import csv
import logging
import math
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

import h5py
import numpy as np

from synlf_core.datasets.rgbd_frame import RgbdFrame
from synlf_core.errors import SynLFError
from synlf_core.lightfield import check_view_size

CAMERA_TABLE = "metadata_camera_parameters.csv"
NOMINAL_CAMERA = np.diag([math.tan(math.pi / 6), 0.75 * math.tan(math.pi / 6), -1])
BRIGHTNESS = np.array([0.3, 0.59, 0.11], np.float32)
EXPOSURE_PERCENTILE, EXPOSURE_LEVEL = 90, 0.8**2.2  # the dataset's rule: this percentile shows as 0.8 after gamma
BLACK = 1e-4


def find_frames(files: Iterable[Path]) -> dict[Path, Callable[[], RgbdFrame]]:
    """The colour files among `files` that have a depth."""
    cameras = cache(_read_cameras)
    camera_of = cache(lambda scene: _camera(scene, cameras(_find_table(scene))))
    return {
        path: partial(read_frame, path, camera_of(path.parents[2]))
        for path in files
        if path.match("*/images/*_final_hdf5/frame.*.color.hdf5") and _geometry(path, "depth_meters").is_file()
    }


def read_frame(colour_path: Path, rays_from_uv: np.ndarray) -> RgbdFrame:
    """`rays_from_uv` turns (u, v, 1), with v up and the image's edges at ±1, into a ray. The camera looks along -z."""
    radiance = _read(colour_path, None)
    size = radiance.shape[0], radiance.shape[1]
    distance_m = _read(_geometry(colour_path, "depth_meters"), size)
    valid = np.isfinite(radiance).all(axis=2) & np.isfinite(distance_m) & (distance_m > 0)
    if (entities := _geometry(colour_path, "render_entity_id")).is_file():
        valid &= _read(entities, size) != -1
    depth_m = np.where(valid, distance_m * _ray_cosines(rays_from_uv, *size), np.float32("nan"))
    return RgbdFrame(_expose(radiance, valid), depth_m)


def _ray_cosines(rays_from_uv: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Z over the distance along each pixel's ray. Many scenes have a tilted or shifted lens."""
    u, v = ((2 * np.arange(count, dtype=np.float32) + 1) / count - 1 for count in (columns, rows))
    x, y, z = (a * u - b * v[:, None] + c for a, b, c in rays_from_uv.tolist())
    return -z / np.sqrt(x * x + y * y + z * z)


def _expose(radiance: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The dataset's tone mapping, less its gamma: PG-LF works in linear light."""
    level = (
        float(np.percentile((np.nan_to_num(radiance) @ BRIGHTNESS)[valid], EXPOSURE_PERCENTILE)) if valid.any() else 0
    )
    return np.nan_to_num(radiance * (EXPOSURE_LEVEL / max(level, BLACK))).clip(0, 1)


def _geometry(colour_path: Path, kind: str) -> Path:
    folder = colour_path.parent.with_name(colour_path.parent.name.replace("_final_", "_geometry_"))
    return folder / colour_path.name.replace(".color.", f".{kind}.")


def _read(path: Path, size: tuple[int, int] | None) -> np.ndarray:
    """A map of that size, or with None an RGB image."""
    try:
        with h5py.File(path, "r") as file:
            data = file["dataset"]
            if data.shape == (size or (*data.shape[:2], 3)) and len(data.shape) > 1:
                check_view_size(data.shape[0], data.shape[1], source=str(path))
                return data[()].astype(np.float32)
    except (OSError, KeyError):
        pass
    raise SynLFError(f"{path}: not a complete Hypersim image of its frame's size. Download it again.")


def _find_table(scene: Path) -> Path:
    for folder in (scene, *scene.parents):
        if (folder / CAMERA_TABLE).is_file():
            return folder / CAMERA_TABLE
    raise SynLFError(
        f"{scene.parent}: has no {CAMERA_TABLE}, which turns Hypersim's ray distances into depth. "
        "Copy it here from contrib/mikeroberts3000/ in github.com/apple/ml-hypersim."
    )


def _read_cameras(table: Path) -> dict[str, np.ndarray]:
    try:
        with table.open(encoding="utf-8-sig", newline="") as file:
            cameras = {
                row["scene_name"]: np.array([[float(row[f"M_cam_from_uv_{i}{j}"]) for j in "012"] for i in "012"])
                for row in csv.DictReader(file)
            }
    except (KeyError, TypeError, ValueError, csv.Error):
        cameras = {}
    if not cameras:
        raise SynLFError(f"{table}: not Hypersim's camera table. Copy it again, unchanged.")
    return cameras


def _camera(scene: Path, cameras: dict[str, np.ndarray]) -> np.ndarray:
    if scene.name not in cameras:
        logging.getLogger(__name__).warning(f"{scene}: not in {CAMERA_TABLE}, so it gets Hypersim's usual 60° lens.")
    return cameras.get(scene.name, NOMINAL_CAMERA)
