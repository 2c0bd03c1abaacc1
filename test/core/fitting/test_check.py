"""`synlf calibrate check`, on cameras that have drifted from their calibration."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.optics import (
    HELD_POSES,
    assert_step_refuses,
    board_scene,
    capture_planes,
    capture_wall,
    imperfect_camera,
    model_error,
    synlf,
)

from synlf_core import DepthPipeline
from synlf_core.calibration import load_calibration, save_calibration
from synlf_core.cli.main import main
from synlf_core.fitting.board import Board
from synlf_core.fitting.regrid import follow_grid
from synlf_core.io.images import write_image
from synlf_core.lenslet.lattice import Lattice
from synlf_core.simulation import Sensor, SimulatedCamera, image_plane, pose, textured_plane

CAMERA = imperfect_camera(columns=128, sensor=Sensor("rggb", bits=12, black_level=64))
BOARD = "--squares", "8x5", "--square-mm", 18


@pytest.fixture(scope="module")
def captured():
    return CAMERA.true_calibration(), capture_wall(CAMERA, 0.8, (3, -2, 0))


@pytest.fixture
def check(file, capsys):
    def run(raw, *options):
        """The exit code, and the first mean error and bias in mm."""
        write_image(file.with_name("capture.png"), raw)
        words = "calibrate", "check", file.with_name("capture.png"), "--calibration", file, *options
        capsys.readouterr()
        code, printed = main(list(map(str, words))), capsys.readouterr()
        found = re.search(r"Depth: mean error (\S+) mm .*; (\S+) mm too (\w+)", printed.out)
        return code, *((float(found[1]), float(found[2]) * (1 if found[3] == "far" else -1)) if found else (None, None))

    return run


def drifted(**changes):
    return SimulatedCamera(replace(CAMERA.optics, **changes), CAMERA.sensor)


def test_a_sound_camera_passes_and_the_threshold_sets_the_exit_code(check, file, captured):
    synlf("calibrate", "depth", "--calibration", file, *capture_planes(CAMERA, file.parent, (0.5, 0.7, 1.0)))
    before = file.read_bytes()
    code, error_mm, _ = check(captured[1], "--wall-m", 0.8)
    assert code == 0 and error_mm < 1.5
    assert check(captured[1], "--wall-m", 0.81)[::2] == (3, pytest.approx(-10, abs=1.5))
    assert check(captured[1], "--wall-m", 0.81, "--max-error-mm", 13)[0] == 0
    assert file.read_bytes() == before


@pytest.mark.parametrize("target", ["wall", "board"])
def test_a_drift_of_focus_is_measured_and_corrected(check, file, captured, target):
    camera, depth = drifted(focus_m=0.67), captured[0].depth
    raw = (
        capture_wall(camera, 0.6)
        if target == "wall"
        else camera.capture(board_scene(Board(8, 5, 0.018), HELD_POSES[8]))
    )
    options = ("--wall-m", 0.6) if target == "wall" else BOARD
    expected_mm = 1000 * (depth.alpha / (camera.optics.alpha / 0.6 + camera.optics.beta - depth.beta) - 0.6)
    assert check(raw, *options)[::2] == (3, pytest.approx(expected_mm, abs=1.5))
    assert check(raw, *options, "--correct")[0] == 0
    corrected = load_calibration(file)
    assert model_error(corrected, camera) < 0.003 < 0.01 < model_error(captured[0], camera)
    assert corrected.replace(depth=depth) == captured[0]  # a grid that fits is left alone


@pytest.mark.parametrize(
    "bump",
    [
        {"grid_shift_px": (3.7, -0.3)},
        {"rotation_deg": 0.6},
    ],
)
def test_a_moved_grid_is_followed_with_its_white_image(check, file, bump):
    camera = drifted(**bump)
    raw = capture_wall(camera, 0.9)
    assert check(raw, "--wall-m", 0.9)[0] == 3
    assert check(raw, "--wall-m", 0.9, "--correct")[0] == 0
    corrected = load_calibration(file)
    true = Lattice.of(camera.true_calibration())
    indices = true.from_sensor(Lattice.of(corrected).centres())
    assert np.abs(indices - indices.round()).max() * 10.6 < 0.1
    assert np.abs(corrected.white.astype(float) - camera.white()).mean() < 0.03 * 4095
    result = DepthPipeline.load(corrected)(capture_wall(camera, 0.55, seed=1))
    assert result.health.level == "ok" and np.nanmedian(result.depth) == pytest.approx(0.55, rel=0.01)


def test_a_wrong_pitch_in_the_file_is_corrected_and_the_white_image_kept(check, file, captured):
    true = captured[0]
    save_calibration(true.replace(grid=true.grid.replace(pitch_px=10.6 * 1.002)), file)
    assert check(captured[1], "--wall-m", 0.8)[0] == 3
    assert check(captured[1], "--wall-m", 0.8, "--correct")[0] == 0
    corrected = load_calibration(file)
    assert corrected.grid.pitch_px == pytest.approx(10.6, abs=1e-3) and corrected.white_image == true.white_image
    assert model_error(corrected, CAMERA) < 0.003


def test_a_blurred_checkerboard_shows_the_grid_too():
    camera = imperfect_camera("hex", columns=192)
    bumped = SimulatedCamera(replace(camera.optics, grid_shift_px=(3.3, -2.1)))
    raw = bumped.capture(board_scene(Board(8, 5, 0.018), HELD_POSES[1]))
    followed, moved_px = follow_grid(camera.true_calibration(), raw)
    assert moved_px == pytest.approx(2, abs=0.3) and DepthPipeline.load(followed)(raw).health.level == "ok"


def test_a_masked_gripper_is_left_out(check, file, captured):
    gripper = image_plane(np.random.default_rng(0).uniform(0.1, 1, (40, 80)), 0.2, pose((0, 0.06, 0.5)))
    scene = textured_plane(pose((0, 0, 0.8)), tile_m=0.5) + gripper
    save_calibration(captured[0].replace(mask_image=CAMERA.true_depth(scene) < 0.6), file)
    without_gripper = check(CAMERA.capture(scene[:1]), "--wall-m", 0.8)
    assert check(CAMERA.capture(scene), "--wall-m", 0.8) == pytest.approx(without_gripper, abs=0.5)


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (None, ("--wall-m", 0.9), "more than a drift"),
        (None, ("--wall-m", 800), "Give metres"),
        (None, ("--wall-m", 0.8, *BOARD), "either --wall-m"),
        (None, BOARD, "capture.png: the board was not found"),
        (lambda raw: CAMERA.white(seed=1), ("--wall-m", 0.8), "capture.png: no flat, textured target"),
        (
            lambda raw: cv2.resize(raw, None, fx=1.2, fy=1.2)[: len(raw), : raw.shape[1]],
            ("--wall-m", 0.8),
            "no lenslet grid like",
        ),
        (lambda raw: raw[:100], ("--wall-m", 0.8), "capture.png: The frame is"),
        (lambda raw: np.full_like(raw, 64), ("--wall-m", 0.8), "capture.png: .*grid"),
    ],
)
def test_a_wrong_capture_or_distance_corrects_nothing(file, captured, make, options, message):
    write_image(path := file.with_name("capture.png"), make(captured[1]) if make else captured[1])
    assert_step_refuses("check", file, (path, *options, "--correct"), message)
