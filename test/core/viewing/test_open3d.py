"""`synlf fuse` and `synlf view`."""

import sys

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation
from support import bags

from synlf_core.cli.main import main
from synlf_core.inference.result_files import write_ply
from synlf_core.messages.typestore import CAMERA_INFO
from synlf_core.simulation import look_at

open3d = pytest.importorskip("open3d", reason="the open3d extra is not installed", exc_type=ImportError)

CENTRE_M, RADIUS_M, SIDE, FOCAL = np.array([0.4, 0.1, 0.2]), 0.05, 96, 300.0
INTRINSICS = [FOCAL, 0, 45.0, 0, FOCAL, 50.0, 0, 0, 1]


def sighting(at_ms, azimuth, posed=True, scale=1):
    """What the nodes publish of a red ball, from 0.4 m."""
    pose = look_at(tuple(CENTRE_M + 0.4 * np.array([np.cos(azimuth), np.sin(azimuth), 0])), tuple(CENTRE_M))
    y, x = np.indices((SIDE, SIDE))
    ray_squared = 1 + ((x - 45) / FOCAL) ** 2 + ((y - 50) / FOCAL) ** 2
    with np.errstate(invalid="ignore"):
        depth_m = scale * (0.4 - np.sqrt(0.4**2 - ray_squared * (0.4**2 - RADIUS_M**2))) / ray_squared
    depth_m[0, :2] = np.inf, -np.inf
    link = bags.transform("base", "camera", at_ms, pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat())
    return [
        bags.image(depth_m.astype(np.float32), at_ms, topic="/arm/depth/image"),
        bags.image(np.full((SIDE, SIDE, 3), (200, 40, 0), np.uint8), at_ms, topic="/arm/image"),
        bags.message("/arm/depth/camera_info", CAMERA_INFO, at_ms, header=bags.header(at_ms), k=INTRINSICS),
        *[link] * posed,
    ]


def fuse(folder, messages, *options):
    bag = bags.write_mcap(folder / "in.mcap", messages)
    return main(["fuse", str(bag), "--out", str(folder / "mesh.ply"), *options])


def test_sightings_from_all_round_fuse_into_the_ball_in_the_base_frame(tmp_path, capsys):
    orbit = [message for step in range(12) for message in sighting(1000 * step, step * np.pi / 6)]
    assert fuse(tmp_path, [*orbit, *sighting(20_000, 0, posed=False)]) == 0
    assert "in base, from 12 of 13 frames" in capsys.readouterr().out
    mesh = open3d.io.read_triangle_mesh(str(tmp_path / "mesh.ply"))
    from_centre_m = np.asarray(mesh.vertices) - CENTRE_M
    belt_m = from_centre_m[np.abs(from_centre_m[:, 2]) < 0.7 * RADIUS_M]  # the poles are seen edge-on
    assert np.abs(np.linalg.norm(belt_m, axis=1) - RADIUS_M).mean() < 0.001
    assert np.ptp(belt_m[:, :2], axis=0) == pytest.approx(2 * RADIUS_M, abs=0.003)
    assert np.median(mesh.vertex_colors, axis=0) * 255 == pytest.approx((200, 40, 0), abs=2)

    assert main(["view", str(tmp_path / "mesh.ply"), "--out", str(tmp_path / "mesh.png"), "--elevation", "0"]) == 0
    picture = np.asarray(Image.open(tmp_path / "mesh.png"), int)
    assert picture[0, 0].tolist() == [255] * 3 and picture[480, 640] == pytest.approx((220, 44, 0), abs=10)


@pytest.mark.parametrize(
    ("messages", "options", "message"),
    [
        (lambda: sighting(0, 0)[:2], [], "has no depth/camera_info"),
        (lambda: sighting(0, 0, posed=False), [], "no transform places the camera's frame 'camera'"),
        (lambda: sighting(0, 0, posed=False) + sighting(9, 0)[3:], [], "a pose at its stamp"),
        (lambda: sighting(0, 0, scale=np.nan), [], "no frame has any depth"),
        (lambda: sighting(0, 0), ["--base-frame", "map"], "one of: camera, base"),
        (lambda: sighting(0, 0), ["--voxel-mm", "0.002"], "Give --voxel-mm 0.2 or more"),
        (lambda: sighting(0, 0), ["--voxel-mm", "nan"], "above 0"),
        (lambda: sighting(0, 0), ["--voxel-mm", "200"], "agree on no surface"),
    ],
)
def test_a_bag_that_gives_no_mesh_says_why(tmp_path, capsys, messages, options, message):
    assert fuse(tmp_path, messages(), *options) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "mesh.ply").exists()


@pytest.fixture
def cloud(tmp_path):
    """A wall whose red grows to the right, and its green downwards."""
    y, x = np.indices((40, 40))
    colours = np.dstack([6 * x, 6 * y, 0 * x]).astype(np.uint8)
    write_ply(tmp_path / "points.ply", np.dstack([x / 100, y / 100, np.ones(x.shape)]), colours)
    return tmp_path / "points.ply"


def test_a_cloud_is_drawn_as_the_camera_saw_it_with_no_gaps(cloud):
    out = cloud.with_name("cloud.png")
    assert main(["view", str(cloud), "--out", str(out), "--azimuth", "0", "--elevation", "0"]) == 0
    middle = np.asarray(Image.open(out), int)[280:680, 440:840]
    assert middle[..., 2].max() == 0
    assert middle[:, -1, 0].min() > middle[:, 0, 0].max() + 80 and middle[-1, :, 1].min() > middle[0, :, 1].max() + 80


@pytest.mark.parametrize("kept", [0, 60, 5000])
def test_a_cut_file_is_refused(cloud, capsys, kept):
    cloud.write_bytes(cloud.read_bytes()[:kept])
    assert main(["view", str(cloud), "--out", str(cloud.with_name("cloud.png"))]) == 1
    assert f"synlf: {cloud}: " in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a screen")
def test_with_no_screen_it_points_to_the_picture(cloud, capsys, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert main(["view", str(cloud)]) == 1
    assert "Give --out PICTURE.png" in capsys.readouterr().err
