"""The camera's pose on the flange, from captures of a board that stands still. Poses are 4x4 matrices."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy import optimize
from scipy.spatial.transform import Rotation

from synlf_core.calibration import Camera
from synlf_core.errors import SynLFError
from synlf_core.fitting.board import Corners
from synlf_core.fitting.lens import pinhole_lens

MIN_TURN_DEG = 5
MAX_HELD_OUT_SHARE = 0.02


@dataclass(frozen=True)
class HandEyeFit:
    camera_in_flange: np.ndarray
    held_out_m: dict[Path, float]
    """How far each capture puts the board's corners from where a fit to the others has them."""


@dataclass(frozen=True)
class _Stop:
    """One place where the arm stood."""

    flange_in_base: np.ndarray
    board_in_camera: np.ndarray
    on_board_m: np.ndarray

    def misses_m(self, camera_in_flange: np.ndarray, board_in_base: np.ndarray) -> np.ndarray:
        difference = self.flange_in_base @ camera_in_flange @ self.board_in_camera - board_in_base
        return self.on_board_m @ difference[:3, :3].T + difference[:3, 3]


def fit_hand_eye(camera: Camera, corners: Mapping[Path, Corners], flanges: Mapping[Path, np.ndarray]) -> HandEyeFit:
    """The corners are in rectified views. `flanges` are poses in the arm's base frame."""
    lens = pinhole_lens(camera)
    stops = {path: _Stop(flanges[path], lens.board_pose(seen), seen.on_board_m) for path, seen in corners.items()}
    _check_turns(list(stops.values()))
    held_out_m = {}
    for path, left in stops.items():
        poses = _solve([stop for stop in stops.values() if stop is not left])
        held_out_m[path] = float(np.linalg.norm(left.misses_m(*poses), axis=1).mean())

    worst = max(held_out_m, key=lambda path: held_out_m[path])
    distance_m = np.mean([np.linalg.norm(stop.board_in_camera[:3, 3]) for stop in stops.values()])
    if not held_out_m[worst] < MAX_HELD_OUT_SHARE * distance_m:
        raise SynLFError(
            f"the poses and the captures disagree, most of all at {worst}, by {1000 * held_out_m[worst]:.0f} mm. "
            "Check that each row is the flange's pose in the base frame when its image was taken, "
            "that the board never moved, and --square-mm."
        )
    return HandEyeFit(_solve(list(stops.values()))[0], held_out_m)


def _check_turns(stops: Sequence[_Stop]) -> None:
    """Turning about one axis leaves the camera free to slide along it."""
    turns = Rotation.from_matrix([stop.flange_in_base[:3, :3] for stop in stops])
    _, spreads, axes = np.linalg.svd((turns.mean().inv() * turns).as_rotvec(degrees=True))
    if spreads[1] / np.sqrt(len(stops)) < MIN_TURN_DEG:
        others = np.delete(list("xyz"), np.abs(axes[0]).argmax())
        raise SynLFError(
            "the flange turns about one axis at most, which does not determine the mount. "
            f"Add poses turned by 20 degrees or more about its {others[0]} and {others[1]} axes."
        )


def _solve(stops: Sequence[_Stop]) -> tuple[np.ndarray, np.ndarray]:
    """The camera in the flange's frame and the board in the base's: OpenCV's closed form, refined on the corners."""
    flanges, boards = [stop.flange_in_base for stop in stops], [stop.board_in_camera for stop in stops]
    rotation, translation = cv2.calibrateHandEye(
        [pose[:3, :3] for pose in flanges],
        [pose[:3, 3:] for pose in flanges],
        [pose[:3, :3] for pose in boards],
        [pose[:3, 3:] for pose in boards],
        method=cv2.CALIB_HAND_EYE_HORAUD,
    )
    camera = np.eye(4)
    camera[:3] = np.c_[rotation, translation]
    board = flanges[0] @ camera @ boards[0]

    def nudged(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        nudges = np.tile(np.eye(4), (2, 1, 1))
        nudges[:, :3, :3] = Rotation.from_rotvec(steps[:6].reshape(2, 3)).as_matrix()
        nudges[:, :3, 3] = steps[6:].reshape(2, 3)
        return camera @ nudges[0], board @ nudges[1]

    def misses_m(steps: np.ndarray) -> np.ndarray:
        poses = nudged(steps)
        return np.concatenate([stop.misses_m(*poses) for stop in stops]).ravel()

    return nudged(optimize.least_squares(misses_m, np.zeros(12), method="lm").x)
