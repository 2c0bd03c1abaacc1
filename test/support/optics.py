"""Captures of boards and walls by the simulated camera, for the calibration's tests."""

import io
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from synlf_core.calibration import field_curvature
from synlf_core.cli.main import main
from synlf_core.io.images import write_image
from synlf_core.simulation import Optics, Sensor, SimulatedCamera, image_plane, pose, textured_plane

# The board's middle as (x / z, y / z, z in metres), and its turns about x, y and z in degrees.
HELD = (
    ((0, 0, 0.50), (35, 0, 4)),
    ((0, 0, 0.50), (0, 38, -6)),
    ((0.01, 0, 0.52), (-33, 12, -3)),
    ((0, 0.01, 0.52), (10, -38, 8)),
    ((-0.085, -0.06, 0.70), (25, -25, 3)),
    ((0.085, -0.06, 0.74), (25, 25, -5)),
    ((-0.085, 0.06, 0.78), (-25, -25, 0)),
    ((0.085, 0.06, 0.72), (-25, 25, 5)),
    ((0, 0, 0.60), (-30, -25, 170)),
    ((0.02, -0.02, 0.90), (10, 10, 20)),
)
HELD_POSES = [pose((x * z, y * z, z), turns) for (x, y, z), turns in HELD]
PLANES_M = (0.45, 0.55, 0.7, 0.9, 1.2)
UNSEEN_M = (0.48, 0.63, 0.82, 1.05)


class Refused(Exception):
    """A command's message."""


def board_scene(board, board_pose):
    printed = 0.08 + 0.85 * board.draw(80) / 255
    wall = textured_plane(board_pose @ pose((0, 0, 0.3)), tile_m=0.5)
    return image_plane(printed, (board.columns + 2) * board.square_m, board_pose) + wall


def capture_boards(camera, board, folder, poses=HELD_POSES):
    paths = [folder / f"{number:02}.png" for number in range(len(poses))]
    for number, (path, board_pose) in enumerate(zip(paths, poses, strict=True)):
        write_image(path, camera.capture(board_scene(board, board_pose), seed=number))
    return paths


def capture_wall(camera, distance_m, turns_deg=(0, 0, 0), seed=0):
    return camera.capture(textured_plane(pose((0, 0, distance_m), turns_deg), seed, tile_m=0.5), seed=seed)


def capture_planes(camera, folder, distances_m=PLANES_M, listed_short_by_m=0.0):
    """The --plane options of walls that are each a little askew, as they are when set up by hand."""
    options = []
    for number, distance_m in enumerate(distances_m):
        turns_deg = (*np.random.default_rng(number).uniform(-4, 4, 2), 0)
        write_image(path := folder / f"wall {number}.png", capture_wall(camera, distance_m, turns_deg, number))
        options += ["--plane", path, round(distance_m - listed_short_by_m, 4)]
    return options


def capture_from_arm(camera, board, folder, camera_in_flange, poses=HELD_POSES):
    """Writes the captures of a board that stands still, and returns the table of flange poses."""
    board_in_base, lines = pose((0.6, 0.1, 0.02), (180, 0, 70)), ["image,x,y,z,qx,qy,qz,qw"]
    for path, board_pose in zip(capture_boards(camera, board, folder, poses), poses, strict=True):
        flange = board_in_base @ np.linalg.inv(board_pose) @ np.linalg.inv(camera_in_flange)
        values = (*flange[:3, 3], *Rotation.from_matrix(flange[:3, :3]).as_quat())
        lines.append(",".join([path.name, *(f"{value:.6f}" for value in values)]))
    (folder / "poses.csv").write_text("\n".join(lines) + "\n")
    return folder / "poses.csv"


def imperfect_camera(layout="rect", inverted=False, columns=128, sensor=None, **changes):
    """With distortion, a curved field and the axis off the middle, besides the usual noise and vignetting."""
    flaws = {"distortion": (-0.3, 0.1, 0, 0), "field_curvature_px": columns / 1280, "axis_shift_px": (15, -9)}
    optics = Optics(lenslets=(columns * 3 // 4, columns), layout=layout, inverted=inverted, **{**flaws, **changes})
    return SimulatedCamera(optics, sensor or Sensor())


def synlf(*arguments):
    """What the command prints. A refusal is raised as Refused."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = main([str(argument) for argument in arguments])
    if code:
        raise Refused(err.getvalue())
    return out.getvalue()


def assert_step_refuses(step, file, options, message):
    """And leaves the calibration as it was."""
    before = file.read_bytes()
    with pytest.raises(Refused, match=message):
        synlf("calibrate", step, "--calibration", file, *options)
    assert file.read_bytes() == before


def calibrate_grid(camera, folder):
    write_image(folder / "white.png", camera.white(seed=1))
    black = ["--black-level", camera.sensor.black_level]
    synlf("calibrate", "grid", "--white", folder / "white.png", *black, "--out", folder / "camera.yaml")
    return folder / "camera.yaml"


def model_error(calibration, camera, distances_m=UNSEEN_M):
    """The mean share by which the calibration misplaces walls, given the optics' exact disparity and no network."""
    optics, pinhole, depth = camera.optics, calibration.camera, calibration.depth
    assert calibration.grid.inverted == optics.inverted
    y, x = np.indices(optics.lenslets)
    x, y = (x - pinhole.cx) / pinhole.rectified_zoom, (y - pinhole.cy) / pinhole.rectified_zoom
    scale, curvature = pinhole.rectified_zoom * calibration.grid.view_step_px, field_curvature(calibration, *x.shape)
    errors = []
    for distance_m in distances_m:
        disparity = scale * optics.alpha * (1 / distance_m - optics.inverse_focus(x, y))
        depth_m = depth.alpha / (disparity - (0 if curvature is None else curvature) - depth.beta)
        errors.append(np.abs(depth_m / distance_m - 1).mean())
    return np.mean(errors)
