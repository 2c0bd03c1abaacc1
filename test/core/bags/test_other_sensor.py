"""Scoring against a second sensor on a moving arm, 30 mm aside and 16 ms late."""

from functools import cache

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import bags, small_camera
from support.bags import camera_info, header, image, message, report, run_bag, write_mcap

from synlf_core.bags.registration import depth_seen_by
from synlf_core.calibration import Camera
from synlf_core.messages.typestore import CLOUD
from synlf_core.metrics import judge_depth
from synlf_core.simulation import MovingTabletop, image_plane, pose, tabletop_viewpoint, textured_plane
from synlf_core.simulation.moving import CAMERA_ON_FLANGE, OPTICAL_FRAME
from synlf_core.simulation.scene import trace_depth

TIMES_MS, LATE_MS = (100, 1100), 16
ASIDE = pose((0.03, 0, 0), (0, -2, 1))
OTHER, OTHER_SIZE = Camera(fx=400, fy=404, cx=121.2, cy=88.7), (180, 240)
TRUTH = "--truth-topic", "/other/depth"


@cache
def source():
    return MovingTabletop(columns=160)


def viewpoint(at_ms):
    """The arm swings round the table and plunges, at about 0.7 m/s."""
    return tabletop_viewpoint(at_ms / 250) @ pose((0, 0, 0.07 * np.sin(2 * np.pi * (at_ms - 100) / 1000)))


def link(parent, child, at_ms, matrix, topic="/tf"):
    return bags.transform(parent, child, at_ms, matrix[:3, 3], Rotation.from_matrix(matrix[:3, :3]).as_quat(), topic)


def points(scene, at, camera, size):
    x, y = (np.arange(size[1]) - camera.cx) / camera.fx, (np.arange(size[0]) - camera.cy) / camera.fy
    return np.dstack([*np.meshgrid(x, y), np.ones(size)]) * trace_depth(scene, at, x, y)[..., None]


def other_points(at_ms):
    return points(source().scene, viewpoint(at_ms) @ ASIDE, OTHER, OTHER_SIZE)


def cloud(points_m, at_ms, frame="other", **changes):
    """With a field before x, as some drivers have."""
    rows = np.dstack([np.zeros(points_m.shape[:2]), points_m]).astype("<f4")
    fields = [
        {"name": name, "offset": 4 * n, "datatype": 7, "count": 1} for n, name in enumerate(["intensity", *"xyz"])
    ]
    layout = {"height": len(rows), "width": rows.shape[1], "point_step": 16, "row_step": rows[0].nbytes}
    layout |= {"fields": fields, "data": rows.tobytes(), "header": header(at_ms, frame)}
    return message("/other/depth", CLOUD, at_ms, **layout | changes)


def depth_image(depth_m, at_ms, **lens):
    return [
        image(depth_m.astype(np.float32), at_ms, topic="/other/depth", header=header(at_ms, "other")),
        camera_info("/other/camera_info", at_ms, OTHER_SIZE, OTHER, **lens),
    ]


@cache
def arm():
    """Our frames, their aligned truth, and the transforms. The camera's own link is the calibration's mount."""
    camera, scene, messages = source().camera, source().scene, [bags.calibration(source().calibration, 0)]
    messages.append(link("tool0", "other", 0, CAMERA_ON_FLANGE @ ASIDE, "/tf_static"))
    for at_ms in TIMES_MS:
        stamped = {"header": header(at_ms, OPTICAL_FRAME)}
        messages.append(image(camera.capture(scene, viewpoint(at_ms)), at_ms, **stamped))
        messages.append(image(camera.true_depth(scene, viewpoint(at_ms)), at_ms, topic="/aligned", **stamped))
        for tick_ms in range(at_ms - 23, at_ms + 40, 10):
            messages.append(link("base_link", "tool0", tick_ms, viewpoint(tick_ms) @ np.linalg.inv(CAMERA_ON_FLANGE)))
    return messages


def score(folder, messages, *options):
    assert run_bag(write_mcap(folder / "in.mcap", [*arm(), *messages]), "--outputs", "depth/image", *options) == 0
    assert report(folder / "out")["scored_frames"] == len(TIMES_MS)
    return report(folder / "out")["pooled"]


@pytest.fixture(scope="module")
def aligned(tmp_path_factory):
    return score(tmp_path_factory.mktemp("aligned"), [], "--truth-topic", "/aligned")


def distorted(at_ms):
    lens, matrix = np.array([-0.5, 0.2, 0.002, 0, 0]), np.array([[400, 0, 121.2], [0, 404, 88.7], [0, 0, 1]])
    rays = cv2.undistortPoints(np.indices(OTHER_SIZE[::-1], float).T.reshape(-1, 1, 2), matrix, lens)
    fine = Camera(fx=1600, fy=1600, cx=550, cy=420)
    x, y = (1600 * rays.reshape(*OTHER_SIZE, 2) + (550, 420)).round().astype(int).transpose(2, 0, 1)
    depth_m = source().camera.true_depth(source().scene, viewpoint(at_ms) @ ASIDE, fine, (840, 1100))[y, x]
    return depth_image(depth_m, at_ms, d=lens.tolist())


def in_base(at_ms):
    at = viewpoint(at_ms) @ ASIDE
    shuffled = np.random.default_rng(0).permutation(other_points(at_ms).reshape(-1, 3))
    return [cloud(shuffled[None] @ at[:3, :3].T + at[:3, 3], at_ms, "base_link")]


KINDS = {
    "image": lambda at_ms: depth_image(other_points(at_ms)[..., 2], at_ms),
    "distorted image": distorted,
    "organised cloud": lambda at_ms: [cloud(other_points(at_ms), at_ms)],
    "unorganised cloud in the base frame": in_base,
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_score_is_within_a_tenth_of_the_aligned_one(tmp_path, aligned, kind):
    found = score(tmp_path, [each for at_ms in TIMES_MS for each in KINDS[kind](at_ms + LATE_MS)], *TRUTH)
    for name in ("mae_mm", "absrel_percent", "coverage_percent"):
        assert found[name] == pytest.approx(aligned[name], rel=0.1)


def test_the_registered_truth_is_the_aligned_one_wherever_both_sensors_see():
    camera, motion = source().camera, np.linalg.inv(viewpoint(100)) @ viewpoint(100 + LATE_MS) @ ASIDE
    true = camera.true_depth(source().scene, viewpoint(100))
    found = depth_seen_by(camera.pinhole, true.shape, other_points(100 + LATE_MS) @ motion[:3, :3].T + motion[:3, 3])
    assert np.isfinite(found).mean() > 0.97 and np.nanpercentile(np.abs(found - true), 95) < 5e-4
    assert judge_depth(true, found, 0.42, 1.4).false.mean() < 0.002


def test_late_stamps_need_the_offset(tmp_path_factory, aligned):
    late = [each for at_ms in TIMES_MS for each in depth_image(other_points(at_ms)[..., 2], at_ms + LATE_MS)]
    assert score(tmp_path_factory.mktemp("late"), late, *TRUTH)["mae_mm"] > 1.3 * aligned["mae_mm"]
    found = score(tmp_path_factory.mktemp("offset"), late, *TRUTH, "--truth-offset-ms", -LATE_MS)
    assert found["mae_mm"] == pytest.approx(aligned["mae_mm"], rel=0.1)


@pytest.mark.parametrize("shape", [OTHER_SIZE, (1, -1)])
def test_what_is_hidden_from_either_sensor_is_never_a_wrong_truth(shape):
    """A plate stands 0.4 m before a slanted wall, and the other sensor is 0.1 m aside."""
    scene = textured_plane(pose((0, 0, 1), (30, 0, 0))) + image_plane(np.ones((1, 1)), 0.1, pose((0, 0, 0.6)))
    ours, size = Camera(fx=500, fy=500, cx=99.5, cy=74.5), (150, 200)
    seen_m = points(scene, pose((0.1, 0, 0)), OTHER, OTHER_SIZE) + np.array([0.1, 0, 0])
    found, true = depth_seen_by(ours, size, seen_m.reshape(*shape, 3)), points(scene, pose(), ours, size)[..., 2]
    off_the_edge = cv2.dilate(true, np.ones((3, 3))) - cv2.erode(true, np.ones((3, 3))) < 0.1
    assert np.nanmax(np.abs(found - true)[off_the_edge]) < 1e-3  # the slant over half a spacing, at a rim
    assert np.isfinite(found[37:113, 61:139]).all() and np.isfinite(found[5:-5, 146:-5]).all()
    assert np.isnan(found[40:110, 29:55]).all()  # the wall in the plate's shadow


STILL = bags.transform("camera", "other", 0, topic="/tf_static")
WALL_M = np.full(OTHER_SIZE, 0.8)


def still_bag(folder, messages):
    start = [bags.calibration(small_camera.calibration(), 0), image(small_camera.raw(), 0)]
    return write_mcap(folder / "in.mcap", start + messages)


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (depth_image(WALL_M, 0), "no transforms join the truth's frame 'other' to the camera's"),
        ([STILL, depth_image(WALL_M, 0)[0]], "no camera_info beside it"),
    ],
)
def test_a_truth_that_nothing_places_is_refused_before_anything_is_written(tmp_path, capsys, messages, cause):
    assert run_bag(still_bag(tmp_path, messages), *TRUTH) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([bags.transform("camera", "other", 900), *depth_image(WALL_M, 0)], "missing at its stamp"),
        ([STILL, *depth_image(WALL_M, 16)], "within 5 ms"),  # nothing tells how the two moved in between
        ([STILL, *depth_image(WALL_M[:90], 0)], "its CameraInfo is for 240x180"),
        ([STILL, *depth_image(WALL_M, 0, d=[0.1], distortion_model="fov")], "distortion model 'fov'"),
        ([STILL, cloud(np.ones((4, 4, 3)), 0, data=b"short")], "less data"),
        ([STILL, cloud(np.ones((4, 4, 3)), 0, fields=[])], "no floating-point x, y and z"),
        ([STILL, cloud(-np.ones((1, 40, 3)), 0)], "is in the camera's view"),
    ],
)
def test_an_unusable_truth_is_not_scored(tmp_path, capsys, messages, cause):
    assert run_bag(still_bag(tmp_path, messages), *TRUTH) == 1
    assert cause in capsys.readouterr().err and not report(tmp_path / "out")["passed"]


def test_a_truth_that_is_registered_already_can_be_given_our_frame(tmp_path):
    own_m = small_camera.pipeline()(small_camera.raw()).depth
    bag = still_bag(tmp_path, depth_image(own_m + 0.003, 0)[:1])
    assert run_bag(bag, *TRUTH, "--truth-frame", "camera", "--max-false-percent", 0) == 0
    assert report(tmp_path / "out")["pooled"]["mae_mm"] == pytest.approx(3, abs=0.01)
