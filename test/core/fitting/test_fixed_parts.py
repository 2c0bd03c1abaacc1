"""`synlf calibrate mask`, and what the other steps do with a mask."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.optics import assert_step_refuses, imperfect_camera, synlf

from synlf_core.calibration import load_calibration, save_calibration
from synlf_core.fitting.mask_transfer import with_camera
from synlf_core.io.images import write_image
from synlf_core.simulation import image_plane, look_at, pose, tabletop, textured_plane

CAMERA = imperfect_camera(columns=128)
EYES_M = ((0.1, -0.55, 0.4), (-0.35, -0.3, 0.5), (0.4, 0.2, 0.55), (-0.1, 0.45, 0.45), (0.3, -0.2, 0.7))
POSES = [look_at(eye_m, (0.03 * number - 0.06, 0.02 * number, 0)) for number, eye_m in enumerate(EYES_M)]
PATTERN = np.random.default_rng(0).uniform(0.1, 0.9, (18, 6))


def gripper(paint, distance_m=0.3):
    """Two fingers that reach into the view from below, in the optical frame."""
    scale = distance_m / 0.3
    places = (pose((x_m * scale, 0.04 * scale, distance_m)) for x_m in (-0.025, 0.025))
    return [finger for place in places for finger in image_plane(paint, 0.02 * scale, place)]


def capture(folder, paint, scenes, distance_m=0.3):
    """The light on the gripper changes from pose to pose."""
    paths = [folder / f"{number}.png" for number in range(len(scenes))]
    for number, (path, scene, camera_pose) in enumerate(zip(paths, scenes, POSES, strict=False)):
        fingers = gripper(paint * (0.7, 1, 0.8, 1.1, 0.9)[number], distance_m)
        held = [replace(finger, pose=camera_pose @ finger.pose) for finger in fingers]
        write_image(path, CAMERA.capture([*scene, *held], camera_pose, seed=number))
    return paths


def walls(count=4):
    return [textured_plane(POSES[number] @ pose((0, 0, 0.7)), seed=number, tile_m=0.5) for number in range(count)]


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    return CAMERA.true_calibration(), capture(tmp_path_factory.mktemp("poses"), np.full((3, 1), 0.05), 5 * [tabletop()])


def assert_covers_the_gripper(file, distance_m=0.3):
    """And no more than its blur, and 8 px of margin and reach."""
    mask, true = load_calibration(file).mask, np.isfinite(CAMERA.true_depth(gripper(PATTERN)))
    blur_px = abs(CAMERA.optics.alpha / distance_m + CAMERA.optics.beta)
    assert mask[true].all()
    assert ndimage.distance_transform_edt(~true)[mask].max() <= 8 + blur_px
    assert not mask[80, 65]  # between the fingers


def test_a_plain_black_gripper_over_a_table(file, captured):
    assert "camera.masked.png" in synlf("calibrate", "mask", "--calibration", file, *captured[1])
    assert_covers_the_gripper(file)
    assert load_calibration(file).replace(mask_image=None) == captured[0]


@pytest.mark.parametrize(
    ("paint", "distance_m"), [(PATTERN, 0.5), (np.full((3, 1), 0.95), 0.12), (np.full((3, 1), 0.05), 0.15)]
)
def test_a_patterned_gripper_and_blurred_ones(file, tmp_path, paint, distance_m):
    synlf("calibrate", "mask", "--calibration", file, *capture(tmp_path, paint, walls(), distance_m))
    assert_covers_the_gripper(file, distance_m)


def test_add_keeps_the_present_mask(file, captured):
    save_calibration(captured[0].replace(mask_image=np.tri(96, 128, -80, dtype=bool)), file)
    synlf("calibrate", "mask", "--calibration", file, *captured[1], "--add")
    assert load_calibration(file).mask[95, 0] and load_calibration(file).mask[80, 42]
    synlf("calibrate", "mask", "--calibration", file, *captured[1])
    assert_covers_the_gripper(file)


def test_frames_that_cannot_tell_are_refused(file, captured, tmp_path):
    assert_step_refuses("mask", file, captured[1][:3], "4 to 30 frames, not 3")
    (tmp_path / "again.png").write_bytes(captured[1][0].read_bytes())
    assert_step_refuses(
        "mask", file, [*captured[1], tmp_path / "again.png"], "0.png and .*again.png show much the same"
    )
    assert_step_refuses("mask", file, capture(tmp_path, PATTERN, walls(), distance_m=2), "Nothing stays in place")


def test_a_plain_part_of_the_scene_is_not_taken_for_the_gripper(file, tmp_path):
    sheets = [image_plane(np.full((1, 1), 0.5), 0.12, each @ pose((0.1, -0.08, 0.69))) for each in POSES]
    scenes = [wall + sheet for wall, sheet in zip(walls(), sheets, strict=False)]
    assert_step_refuses("mask", file, capture(tmp_path, PATTERN, scenes), "plain in every frame")


def test_a_mask_stays_on_its_part_when_the_lens_is_measured_anew(captured):
    def ball(camera):
        return np.isfinite(
            CAMERA.true_depth(image_plane(np.ones((1, 1)), 0.03, pose((0.07, 0.04, 0.5))), pinhole=camera)
        )

    lens = captured[0].camera
    zoomed = lens.replace(fx=1.1 * lens.fx, fy=1.1 * lens.fy, rectified_zoom=1.1)
    moved = with_camera(captured[0].replace(mask_image=ball(lens)), zoomed).mask
    assert np.argwhere(moved).mean(axis=0) == pytest.approx(
        np.argwhere(ball(zoomed)).mean(axis=0), abs=1.1
    )  # both are whole pixels
    assert np.argwhere(moved).mean(axis=0)[1] > np.argwhere(ball(lens)).mean(axis=0)[1] + 3


def test_grid_and_datasheet_keep_it(file, captured, tmp_path):
    mask = np.tri(96, 128, -40, dtype=bool)
    save_calibration(captured[0].replace(mask_image=mask), file)
    write_image(tmp_path / "white.png", CAMERA.white(seed=1))
    synlf("calibrate", "grid", "--white", tmp_path / "white.png", "--out", file)
    assert np.array_equal(load_calibration(file).mask, mask)
    optics = "--pixel-um", 26, "--lenslet-focal-um", 370, "--focal-mm", 75, "--focus-m", 0.66
    synlf("calibrate", "datasheet", "--calibration", file, *optics, "--replace")
    assert 0 < np.mean(load_calibration(file).mask != mask) < 0.01
