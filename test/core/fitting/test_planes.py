"""`synlf calibrate depth`, on the simulated camera's images alone."""

import re
import shutil
from functools import partial

import numpy as np
import pytest
from support.optics import (
    assert_step_refuses,
    board_scene,
    calibrate_grid,
    capture_planes,
    capture_wall,
    imperfect_camera,
    model_error,
    synlf,
)

from synlf_core.calibration import load_calibration, save_calibration
from synlf_core.fitting.board import Board
from synlf_core.fitting.pupil import fit_pupil_offset
from synlf_core.io.images import read_image, write_image
from synlf_core.simulation import Sensor, image_plane, pose, textured_plane

CAMERA = imperfect_camera()
FOCAL = ("--focal-px", CAMERA.pinhole.fx)


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planes")
    return load_calibration(calibrate_grid(CAMERA, folder)), capture_planes(CAMERA, folder)


@pytest.fixture
def planes(captured):
    return list(captured[1])


def calibrate(file, *options):
    return synlf("calibrate", "depth", "--calibration", file, *options)


assert_refused = partial(assert_step_refuses, "depth")


@pytest.mark.parametrize("layout", ["rect", "hex"])
@pytest.mark.parametrize("inverted", [False, True])
def test_unseen_walls_are_within_half_a_percent(layout, inverted, tmp_path):
    camera = imperfect_camera(layout, inverted)
    file = calibrate_grid(camera, tmp_path)
    report = calibrate(file, *FOCAL, *capture_planes(camera, tmp_path))
    calibration = load_calibration(file)
    assert model_error(calibration, camera) < 0.005
    assert calibration.camera.distortion[0] == pytest.approx(-0.3, abs=0.06)
    assert 0 < float(re.search(r"Mean held-out error: ([\d.]+) mm", report)[1]) < 4
    assert read_image(tmp_path / "camera.error.png").std() > 10


def test_a_perfect_lens_on_a_twelve_bit_mosaic_is_given_no_distortion(tmp_path):
    camera = imperfect_camera(sensor=Sensor("gbrg", bits=12, black_level=168), distortion=(0, 0, 0, 0))
    file = calibrate_grid(camera, tmp_path)
    calibrate(file, *FOCAL, *capture_planes(camera, tmp_path, (0.45, 0.7, 1.1)))
    assert load_calibration(file).camera.distortion is None
    assert model_error(load_calibration(file), camera) < 0.005


@pytest.mark.parametrize(
    ("optics", "distances_m", "view_step_px"),
    [
        ({"columns": 96, "pitch_px": 21.3, "sensor_width_m": 0.0036}, (0.5, 0.62, 0.75, 0.9), 2),
        ({"pitch_px": 9, "sensor_width_m": 0.0024, "f_number": 2.1, "focus_m": 2.0}, (0.6, 1, 1.6, 2.5), 1),
    ],
    ids=["wide micro-images", "twenty pixels, defocused"],
)
def test_large_disparities(optics, distances_m, view_step_px, tmp_path):
    camera = imperfect_camera(distortion=(0, 0, 0, 0), **optics)
    file, options = calibrate_grid(camera, tmp_path), []
    for distance_m in distances_m:
        write_image(
            tmp_path / f"{distance_m}.png", camera.capture(textured_plane(pose((0, 0, distance_m)), tile_m=0.1))
        )
        options += [tmp_path / f"{distance_m}.png", distance_m]
    calibrate(file, "--focal-px", camera.pinhole.fx, "--plane", *options)
    calibration = load_calibration(file)
    assert calibration.grid.view_step_px == view_step_px
    assert calibration.depth.alpha / distances_m[0] + calibration.depth.beta > 5
    assert model_error(calibration, camera, 1.1 * np.array(distances_m[:-1])) < 0.005


def test_a_second_run_changes_little_and_keeps_comments(file, planes):
    calibrate(file, *FOCAL, *planes)
    first = load_calibration(file)
    file.write_text("# left wrist\n" + file.read_text())
    calibrate(file, *planes, "--range", 1.5, 0.4)
    second = load_calibration(file)
    assert (second.depth.min_m, second.depth.max_m) == (0.4, 1.5)
    assert second.depth.alpha == pytest.approx(first.depth.alpha, rel=1e-3)
    assert second.depth.field_curvature_px == pytest.approx(first.depth.field_curvature_px, abs=1e-3)
    assert file.read_text().startswith("# left wrist\n")


def test_jpeg_captures(file, planes, tmp_path):
    for at in range(1, len(planes), 3):
        write_image(tmp_path / f"{at}.JPG", read_image(planes[at]))
        planes[at] = tmp_path / f"{at}.JPG"
    calibrate(file, *FOCAL, *planes)
    assert model_error(load_calibration(file), CAMERA) < 0.005


@pytest.mark.parametrize("target", ["sheet", "checkerboard"])
def test_a_target_that_fills_only_the_middle(target, tmp_path):
    camera = imperfect_camera(distortion=(0, 0, 0, 0), field_curvature_px=0)
    file, options = calibrate_grid(camera, tmp_path), []
    for distance_m in (0.45, 0.6, 0.8):
        where = pose((0, 0, distance_m))
        sheet = image_plane(np.random.default_rng(0).uniform(0.1, 0.9, (45, 60)), 0.16, where)
        scene = (
            sheet + textured_plane(pose((0, 0, 1.3))) if target == "sheet" else board_scene(Board(9, 6, 0.02), where)
        )
        write_image(tmp_path / f"{distance_m}.png", camera.capture(scene))
        options += ["--plane", tmp_path / f"{distance_m}.png", distance_m]
    calibrate(file, *FOCAL, *options)
    assert model_error(load_calibration(file), camera, (0.5, 0.7)) < 0.005


def test_distances_from_the_housing(file, tmp_path):
    options = capture_planes(CAMERA, tmp_path, (0.42, 0.5, 0.6, 0.75, 0.95, 1.2), listed_short_by_m=0.04)
    report = calibrate(file, *FOCAL, *options)
    assert float(re.search(r"pupil lies (\d+) mm behind", report)[1]) == pytest.approx(40, abs=5)
    assert model_error(load_calibration(file), CAMERA) < 0.007

    calibrate(file, *options[:3], *options[6:9], *options[-3:], "--offset-m", 0.04)
    assert model_error(load_calibration(file), CAMERA) < 0.005


@pytest.mark.parametrize("tape_error_m", [0.001, 0.003])
def test_a_tapes_errors_are_seldom_taken_for_an_offset(tape_error_m):
    rng, true_m = np.random.default_rng(0), np.array([0.45, 0.55, 0.7, 0.9, 1.2])
    fits = [fit_pupil_offset(true_m + rng.normal(0, tape_error_m, 5), 5.4 / true_m - 8) for _ in range(200)]
    assert sum(fit.is_clear for fit in fits) <= 4


def test_a_plane_listed_twice_counts_once(file, planes, tmp_path):
    copy = shutil.copy(planes[1], tmp_path / "copy.png")
    assert_refused(file, [*FOCAL, *planes[:3], *planes[-3:], "--plane", copy, 0.45], "Add a capture at about 0.65")
    assert_refused(file, [*FOCAL, *planes, "--plane", copy, 0.5], "copy.png at 0.5 m is the same image as .*wall 0")


def test_a_retake_does_not_vouch_for_its_twin(file, planes, tmp_path):
    write_image(tmp_path / "retake.png", capture_wall(CAMERA, 1.2, seed=9))
    wrong = [*planes[:-1], 1.3, "--plane", tmp_path / "retake.png", 1.3]
    assert_refused(file, [*FOCAL, *wrong], r"misses .*(retake|wall 4)\.png by \d+ mm")


@pytest.mark.parametrize(
    ("distances", "message"),
    [
        ((450, 550, 700, 900, 1200), "wall 0.png: its distance, 450 m.*in metres"),
        ((4.5, 5.5, 7, 9, 12), None),
        ((0.45, 0.55, 0.77, 0.9, 1.2), r"misses \S*wall 2.png by"),
        ((0.45, 0.7, 0.55, 0.9, 1.2), "disagree"),
        ((0.45, 0.55), "span only 0.45 to 0.55 m.*Add captures nearer than 0.367 m or beyond 0.675 m"),
        (("0,45", 0.55, 0.7), "'0,45' is not a distance in metres"),
        ((0.45, "55cm", 0.7), "'55cm' is not a distance in metres"),
        ((0.45, "nan", 0.7), "'nan' is not a distance in metres"),
    ],
)
def test_wrong_distances_are_refused(file, planes, distances, message):
    options = [word for path, distance in zip(planes[1::3], distances, strict=False) for word in (path, distance)]
    focal = FOCAL if message else ("--focal-px", 150)  # too far for so short a lens
    assert_refused(file, [*focal, "--plane", *options], message or "would need a lens 1.3 m wide")


@pytest.mark.parametrize("frame", ["blank", "capped", "saturated", "step"])
def test_a_capture_without_a_flat_textured_target_is_refused(file, planes, frame, tmp_path):
    pattern = np.random.default_rng(0).uniform(0.1, 0.9, (90, 60))
    step = image_plane(pattern, 0.2, pose((-0.1, 0, 0.5))) + textured_plane(pose((0, 0, 0.9)))
    raw = CAMERA.capture(step) if frame == "step" else CAMERA.white(seed=5)
    write_image(tmp_path / "bad.png", {"capped": raw * 0, "saturated": raw * 0 + 255}.get(frame, raw))
    assert_refused(file, [*FOCAL, "--plane", tmp_path / "bad.png", 0.6, *planes], "bad.png: no flat, textured target")


def test_other_mistakes_are_named(file, planes, tmp_path):
    assert_refused(file, planes, "camera.yaml: it has no focal length")
    assert_refused(file, ["--focal-px", 25, *planes], "not in millimetres")
    assert_refused(file, [*FOCAL, *planes[:-1]], "an image without a distance")
    assert_refused(file, [*FOCAL, *planes, "--plane", "gone.png", 1], "gone.png: No such file")
    write_image(tmp_path / "binned.png", read_image(planes[1])[::2, ::2])
    assert_refused(file, [*FOCAL, "--plane", tmp_path / "binned.png", 1, *planes], "binned.png: The frame is 678x509")
    save_calibration(CAMERA.true_calibration(), file)
    assert_refused(file, ["--focal-px", 400, *planes], "holds a measured lens")
