import pickle
import shutil

import h5py
import numpy as np
import pytest
from support import public_data

from synlf_core.datasets import open_rgbd
from synlf_core.errors import SynLFError

SAMPLES = public_data.ROOT / "hypersim"
needs_samples = public_data.needs(SAMPLES)
ROWS, COLUMNS = 24, 32
TILT_SHIFT = np.array([[0.7, 0, -0.1], [0, 0.45, 0.3], [0.1, -0.3, -1.2]])


def write_table(folder, cameras, encoding="utf-8"):
    lines = [["scene_name", *(f"M_cam_from_uv_{i}{j}" for i in range(3) for j in range(3))]]
    lines += [[name, *map(str, matrix.ravel())] for name, matrix in cameras.items()]
    (folder / "metadata_camera_parameters.csv").write_text("\n".join(map(",".join, lines)), encoding=encoding)


def write_frame(folder, scene="ai_001_001", number=0, **images):
    images = {"color": np.ones((ROWS, COLUMNS, 3)), "depth_meters": np.ones((ROWS, COLUMNS))} | images
    for kind, values in images.items():
        part = "final" if kind == "color" else "geometry"
        path = folder / scene / "images" / f"scene_cam_00_{part}_hdf5" / f"frame.{number:04}.{kind}.hdf5"
        path.parent.mkdir(parents=True, exist_ok=True)
        if values is not None:
            with h5py.File(path, "w") as file:
                file["dataset"] = values.astype(np.float32)


@pytest.fixture
def root(tmp_path):
    write_table(tmp_path, {"ai_001_001": TILT_SHIFT}, "utf-8-sig")
    return tmp_path


def test_a_wall_square_to_a_tilt_shift_camera_has_one_depth(root):
    distance_m = np.empty((ROWS, COLUMNS))
    for row, column in np.ndindex(ROWS, COLUMNS):
        ray = TILT_SHIFT @ [-1 + 2 * (column + 0.5) / COLUMNS, 1 - 2 * (row + 0.5) / ROWS, 1]
        distance_m[row, column] = np.linalg.norm(ray * (-2.5 / ray[2]))
    write_frame(root, depth_meters=distance_m)
    (frame,) = open_rgbd(root)
    assert distance_m.max() > 3 and frame.depth_m.dtype == frame.image.dtype == np.float32
    np.testing.assert_allclose(frame.depth_m, 2.5, rtol=1e-5)


def test_exposure_follows_the_valid_pixels_and_the_rest_have_no_depth(root):
    colour = np.random.default_rng(0).uniform(0, 40, (ROWS, COLUMNS, 1)) * (1, 0.8, 0.5)
    distance_m, entities = np.ones((ROWS, COLUMNS)), np.ones((ROWS, COLUMNS))
    colour[:8], entities[:8] = 5000, -1  # a window
    colour[10, 3, 1], colour[10, 4, 0], distance_m[11, 5] = np.nan, np.inf, np.nan
    write_frame(root, color=colour, depth_meters=distance_m, render_entity_id=entities)
    (frame,) = open_rgbd(root)
    unknown = np.isnan(frame.depth_m)
    assert unknown[:8].all() and np.argwhere(unknown[8:]).tolist() == [[2, 3], [2, 4], [3, 5]]
    shown = (frame.image @ (0.3, 0.59, 0.11))[~unknown] ** (1 / 2.2)
    assert np.percentile(shown, 90) == pytest.approx(0.8, abs=1e-3)
    assert frame.image.min() >= 0 and frame.image.max() == 1


def test_a_frame_with_nothing_valid_is_all_unknown(root):
    write_frame(root, color=np.zeros((ROWS, COLUMNS, 3)), depth_meters=np.full((ROWS, COLUMNS), np.nan))
    (frame,) = open_rgbd(root)
    assert np.isnan(frame.depth_m).all() and not frame.image.any()


def test_the_dataset_a_scene_or_a_file_can_be_opened_and_sent_to_a_worker(root):
    for number in (2, 0):
        write_frame(root, number=number)
    write_frame(root, number=1, depth_meters=None)
    frames = pickle.loads(pickle.dumps(open_rgbd(root)))
    assert [path.name for path in frames.paths] == ["frame.0000.color.hdf5", "frame.0002.color.hdf5"]
    assert open_rgbd(root / "ai_001_001").paths == frames.paths
    assert open_rgbd(frames.paths[1]).paths == frames[1:].paths


def test_a_missing_or_wrong_table_is_refused(root):
    write_frame(root)
    (root / "metadata_camera_parameters.csv").write_text("<html>")
    with pytest.raises(SynLFError, match="not Hypersim's camera table"):
        open_rgbd(root)
    (root / "metadata_camera_parameters.csv").unlink()
    with pytest.raises(SynLFError, match=r"has no metadata_camera_parameters\.csv.*Copy it"):
        open_rgbd(root)


def test_a_damaged_file_is_named_when_it_is_read(root):
    write_frame(root, number=0)
    write_frame(root, number=1, depth_meters=np.ones((ROWS, ROWS)))
    frames = open_rgbd(root)
    frames.paths[0].write_bytes(frames.paths[0].read_bytes()[:3000])
    for index, name in enumerate(("0000.color", "0001.depth_meters")):
        with pytest.raises(SynLFError, match=f"{name}.hdf5: not a complete"):
            frames[index]


@needs_samples
def test_a_real_frame_of_an_unlisted_scene_gets_the_usual_lens(caplog):
    (frame,) = open_rgbd(SAMPLES)
    assert "ai_unknown: not in" in caplog.text
    with h5py.File(SAMPLES / "ai_unknown/images/scene_cam_00_geometry_hdf5/frame.0000.depth_meters.hdf5") as file:
        distance_m = file["dataset"][()].astype(float)
    y, x = np.mgrid[-383.5:384, -511.5:512]
    np.testing.assert_allclose(frame.depth_m, distance_m * 886.81 / np.sqrt(x**2 + y**2 + 886.81**2), rtol=1e-5)


@needs_samples
def test_the_real_table_makes_a_real_floor_level(tmp_path):
    scene = SAMPLES / "ai_037_002"
    with h5py.File(scene / "images/scene_cam_00_geometry_hdf5/frame.0000.depth_meters.hdf5") as file:
        write_frame(tmp_path, scene.name, color=np.ones((768, 1024, 3)), depth_meters=file["dataset"][()])
    shutil.copy(SAMPLES / "metadata_camera_parameters.csv", tmp_path)
    y, x = np.mgrid[740:768, :1024].reshape(2, -1)
    inverse_depth = 1 / open_rgbd(tmp_path)[0].depth_m[y, x]
    ramp = np.stack([x, y, np.ones(len(x))], 1)  # a plane's inverse depth is one
    misfit = ramp @ np.linalg.lstsq(ramp, inverse_depth, rcond=None)[0] / inverse_depth - 1
    assert np.abs(misfit).mean() < 5e-4
