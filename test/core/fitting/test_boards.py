"""`synlf calibrate board` and `print`."""

import re
import shutil
from functools import partial

import cv2
import numpy as np
import pytest
from support.optics import (
    HELD_POSES,
    assert_step_refuses,
    calibrate_grid,
    capture_boards,
    imperfect_camera,
    model_error,
    synlf,
)

from synlf_core.calibration import load_calibration
from synlf_core.fitting.board import Board
from synlf_core.io.images import write_image
from synlf_core.simulation import pose

CAMERA = imperfect_camera(columns=160)
BOARD, OPTIONS = Board(8, 5, 0.018), ("--squares", "8x5", "--square-mm", 18)


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("boards")
    return load_calibration(calibrate_grid(CAMERA, folder)), capture_boards(CAMERA, BOARD, folder)


def calibrate(file, *options):
    return synlf("calibrate", "board", "--calibration", file, *options)


assert_refused = partial(assert_step_refuses, "board")


def assert_is_true(file, camera):
    calibration, true = load_calibration(file), camera.pinhole
    found = calibration.camera
    assert model_error(calibration, camera) < 0.005
    assert found.fx / found.rectified_zoom == pytest.approx(true.fx, rel=0.005)
    assert (found.cx, found.cy) == pytest.approx(
        (true.cx, true.cy), abs=0.01 * true.fx
    )  # a narrow view tells it poorly
    assert found.distortion[0] == pytest.approx(true.distortion[0], abs=0.03)


def test_a_checkerboard_among_useless_captures(file, captured, tmp_path):
    write_image(tmp_path / "empty.png", CAMERA.white(seed=3))
    again = shutil.copy(captured[1][0], tmp_path / "again.png")
    report = calibrate(file, *OPTIONS, *captured[1], captured[1][1], again, tmp_path / "empty.png")
    assert_is_true(file, CAMERA)
    assert "empty.png: the board was not found" in report
    assert re.search(r"again.png: the board is where it was in \S*00.png", report)
    assert len(re.findall(r" mm  \S", report)) == len(captured[1])
    assert 0 < float(re.search(r"Mean held-out error: ([\d.]+) mm", report)[1]) < 3


def test_a_charuco_board_on_an_inverted_hexagonal_camera_with_pincushion(tmp_path):
    camera = imperfect_camera("hex", inverted=True, columns=224, distortion=(0.3, 0, 0, 0))
    file = calibrate_grid(camera, tmp_path)
    paths = capture_boards(camera, Board(7, 5, 0.028, 0.02), tmp_path)  # so large that the view cuts it off
    calibrate(file, "--squares", "7X5", "--square-mm", 28, "--marker-mm", 20, "--dictionary", "DICT_4X4_50", *paths)
    assert_is_true(file, camera)
    assert load_calibration(file).camera.rectified_zoom > 1


def test_too_few_or_too_similar_captures_are_refused(file, captured, tmp_path):
    paths = captured[1]
    copies = [shutil.copy(paths[0], tmp_path / f"copy{number}.png") for number in range(3)]
    assert_refused(file, [*OPTIONS, *paths[:4], *copies], "there are 4. In .*copy0.png the board is where it was")
    assert_refused(file, [*OPTIONS, *paths[:6]], "Add captures with it bottom left, bottom right")
    assert_refused(file, ["--squares", "9x6", "--square-mm", 18, paths[0]], "counts squares, not corners")


@pytest.mark.parametrize(
    ("distances_m", "tilt_deg", "message"),
    [((0.6, 0.7, 0.8, 0.9) * 2, 2, "tilted by 30 to 45 degrees"), ((0.62,) * 8, 35, "span only 0.62 to 0.62 m")],
)
def test_captures_that_do_not_determine_the_fit_say_what_to_add(file, tmp_path, distances_m, tilt_deg, message):
    signs = [(x, y, turn) for turn in (1, -1) for x in (1, -1) for y in (1, -1)]
    poses = [
        pose((0.06 * x * z, 0.05 * y * z, z), (tilt_deg * x * (turn > 0), tilt_deg * y * (turn < 0), 3 * turn))
        for (x, y, turn), z in zip(signs, distances_m, strict=True)
    ]
    assert_refused(file, [*OPTIONS, *capture_boards(CAMERA, BOARD, tmp_path, poses)], message)


def test_a_capture_taken_after_refocusing_is_named(file, captured, tmp_path):
    (refocused,) = capture_boards(imperfect_camera(columns=160, focus_m=0.72), BOARD, tmp_path, HELD_POSES[-1:])
    assert_refused(file, [*OPTIONS, *captured[1][:-1], refocused], f"misses {refocused} by")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--squares", "8x5", "--square-mm", 0.018), "Give millimetres"),
        (("--squares", "3x3", "--square-mm", 18), "Correct --squares"),
        ((*OPTIONS, "--marker-mm", 18), "smaller than its square"),
        ((*OPTIONS, "--marker-mm", 12, "--dictionary", "4x4"), "no ArUco dictionary 4X4"),
    ],
)
def test_impossible_boards_are_refused(file, options, message):
    assert_refused(file, [*options, "any.png"], message)


@pytest.mark.parametrize("board", [Board(9, 6, 0.02), Board(7, 5, 0.02, 0.014)])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_corners_keep_their_place_on_the_board_however_it_is_held(board, quarter_turns):
    view = cv2.GaussianBlur(np.rot90(board.draw(24), quarter_turns).astype(np.float32), (0, 0), 0.6)
    rows, columns = np.rot90(np.indices(board.draw(24).shape, np.float32), quarter_turns, axes=(1, 2))
    corners = board.find(view)
    assert len(corners.in_view_px) == (board.columns - 1) * (board.rows - 1)
    for axis, printed_px in enumerate((columns, rows)):
        found_px = [cv2.getRectSubPix(printed_px.copy(), (1, 1), at.tolist()).item() for at in corners.in_view_px]
        assert found_px == pytest.approx(24 * (corners.on_board_m[:, axis] / 0.02 + 1) - 0.5, abs=0.1)


def test_a_charuco_board_from_before_opencv_4_6_is_found():
    old = cv2.aruco.CharucoBoard((7, 6), 0.02, 0.014, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_100))
    old.setLegacyPattern(True)
    corners = Board(7, 6, 0.02, 0.014).find(np.pad(old.generateImage((210, 180)), 30, "maximum").astype(np.float32))
    assert corners.in_view_px == pytest.approx(30 * (corners.on_board_m[:, :2] / 0.02 + 1) - 0.5, abs=0.15)


def test_the_printed_board_has_its_true_size(tmp_path):
    synlf("calibrate", "print", *OPTIONS, "--out", tmp_path / "board.pdf")
    page = re.search(rb"MediaBox \[ 0 0 ([\d.]+) ([\d.]+) \]", (tmp_path / "board.pdf").read_bytes())
    assert [float(points) / 72 * 25.4 for points in page.groups()] == pytest.approx([10 * 18, 7 * 18])
