"""The main lens's focal length, axis and distortion, from board corners in unrectified views."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from synlf_core.calibration import Camera
from synlf_core.errors import SynLFError
from synlf_core.fitting.board import Corners
from synlf_core.lenslet.rectification import camera_matrix, overshoot_px, unrectified_pixels

PROBE_SHARE = 0.03
MAX_FOCAL_UNCERTAINTY = 0.005
MAX_CORNER_RESIDUAL_PX = 0.5
QUADRANTS = ("top left", "top right", "bottom left", "bottom right")
ADD_TILTED = "Add near captures with the board tilted by 30 to 45 degrees: up, down, left and right."


@dataclass(frozen=True)
class Lens:
    matrix: np.ndarray
    distortion: np.ndarray
    residual_px: float = 0.0
    focal_uncertainty: float = 0.0
    """One standard deviation, as a share of the focal length."""
    flags: int = 0
    """OpenCV's, for the terms that were fitted."""

    def board_pose(self, corners: Corners) -> np.ndarray:
        """4x4: from the board's frame to the optical frame."""
        arguments = corners.on_board_m.astype(float), corners.in_view_px.astype(float), self.matrix, self.distortion
        _, rotation, translation = cv2.solvePnP(*arguments, flags=cv2.SOLVEPNP_SQPNP)
        rotation, translation = cv2.solvePnPRefineLM(*arguments, rotation, translation)
        pose = np.eye(4)
        pose[:3] = np.c_[cv2.Rodrigues(rotation)[0], translation]
        return pose

    def locate(self, corners: Corners) -> np.ndarray:
        """(corner, 3) in the optical frame."""
        pose = self.board_pose(corners)
        return corners.on_board_m @ pose[:3, :3].T + pose[:3, 3]

    def residual_of(self, corners: Corners) -> float:
        """The RMS distance in pixels from the corners to where this lens puts them."""
        projected = cv2.projectPoints(self.locate(corners), np.zeros(3), np.zeros(3), self.matrix, self.distortion)[0]
        return float(np.sqrt(((projected.reshape(-1, 2) - corners.in_view_px) ** 2).sum(axis=1).mean()))

    def rectified_camera(self, size: tuple[int, int]) -> Camera:
        """With the least zoom that leaves no blank pixel."""
        focal_px, (cx, cy) = self.matrix[0, 0], self.matrix[:2, 2].round(3)
        for zoom in np.arange(1, 1.5, 0.005).round(3):
            fx = round(focal_px * zoom, 3)
            distortion = tuple(self.distortion.ravel().round(6))
            camera = Camera(fx=fx, fy=fx, cx=cx, cy=cy, distortion=distortion, rectified_zoom=zoom)
            if overshoot_px(unrectified_pixels(camera, size)) < 0.25:
                return camera
        raise SynLFError("The lens distortion came out too strong to be real. Add captures in the view's corners.")


def centred_camera(focal_px: float, size: tuple[int, int]) -> Camera:
    return Camera(fx=focal_px, fy=focal_px, cx=(size[1] - 1) / 2, cy=(size[0] - 1) / 2)


def is_measured(camera: Camera | None, size: tuple[int, int]) -> bool:
    """Whether it is a board's result. Every other step assumes that the axis is in the very middle."""
    return bool(camera and camera.distortion and (camera.cy, camera.cx) != ((size[0] - 1) / 2, (size[1] - 1) / 2))


def pinhole_lens(camera: Camera) -> Lens:
    """The lens of views that are already rectified."""
    return Lens(camera_matrix(camera), np.zeros(5))


def fit_lens(found: Mapping[Path, Corners], size: tuple[int, int]) -> Lens:
    """Refuses captures that do not determine it. A term that they cannot tell from 0 is left at 0."""
    captures = list(found.values())
    _check_coverage(captures, size)
    flags = cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_FIX_K3
    lens, deviations = _calibrate(captures, size, flags)
    significant = np.abs(lens.distortion.ravel()[:4]) > 4 * deviations[4:8]
    flags |= 0 if significant[1] else cv2.CALIB_FIX_K2
    flags |= 0 if significant[2:].any() else cv2.CALIB_ZERO_TANGENT_DIST
    lens, _ = _calibrate(captures, size, flags)

    if lens.residual_px > MAX_CORNER_RESIDUAL_PX:
        worst = max(found, key=lambda path: lens.residual_of(found[path]))
        raise SynLFError(
            f"The corners miss the fitted lens by {lens.residual_px:.1f} px, most of all in {worst}. Use a stiff, flat "
            "board, hold it still, and leave that capture out."
        )
    uncertainty = max(lens.focal_uncertainty, _probed_uncertainty(lens, captures, size))
    if not uncertainty < MAX_FOCAL_UNCERTAINTY:
        told = f"only to {uncertainty:.1%}" if uncertainty < PROBE_SHARE else "hardly at all"
        raise SynLFError(
            f"The captures tell the focal length, and so every depth, {told}, and "
            f"{MAX_FOCAL_UNCERTAINTY:.1%} is needed. {ADD_TILTED} Let it fill the view."
        )
    return replace(lens, focal_uncertainty=uncertainty)


def refit_lens(lens: Lens, captures: Sequence[Corners], size: tuple[int, int]) -> Lens:
    """The same terms, from other captures."""
    return _calibrate(captures, size, lens.flags)[0]


def _probed_uncertainty(lens: Lens, captures: Sequence[Corners], size: tuple[int, int]) -> float:
    """The focal length's, from how much worse the corners fit when it is held a little shorter, or longer.

    OpenCV's own figure is 0 just where the captures leave the focal length open, as untilted boards do.
    """
    held = lens.flags | cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_FOCAL_LENGTH
    residual_px = min(
        _calibrate(captures, size, held, replace(lens, matrix=lens.matrix @ np.diag([zoom, zoom, 1])))[0].residual_px
        for zoom in (1 - PROBE_SHARE, 1 + PROBE_SHARE)
    )
    freedom = sum(each.in_view_px.size - 6 for each in captures)
    chi_squared = freedom * ((residual_px / lens.residual_px) ** 2 - 1)
    return PROBE_SHARE / math.sqrt(chi_squared) if chi_squared > 0 else math.inf


def _calibrate(
    captures: Sequence[Corners], size: tuple[int, int], flags: int, start: Lens | None = None
) -> tuple[Lens, np.ndarray]:
    on_board, in_view = [each.on_board_m for each in captures], [each.in_view_px for each in captures]
    matrix, distortion = (start.matrix.copy(), start.distortion.copy()) if start else (np.eye(3), np.zeros(5))
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-10)
    try:
        residual_px, matrix, distortion, _, _, deviations, _, _ = cv2.calibrateCameraExtended(
            on_board, in_view, size[::-1], matrix, distortion, flags=flags, criteria=until
        )
    except cv2.error:
        raise SynLFError(f"The captures do not determine the lens. {ADD_TILTED}") from None
    deviations = deviations.ravel()
    return Lens(matrix, distortion, residual_px, float(deviations[:2].max() / matrix[0, 0]), flags), deviations


def _check_coverage(captures: Sequence[Corners], size: tuple[int, int]) -> None:
    """Distortion and field curvature are largest in the corners, and cannot be guessed from the middle."""
    x, y = (np.concatenate([each.in_view_px for each in captures]) / size[::-1] - 0.5).T
    reached = (2 * (y > 0) + (x > 0))[np.minimum(np.abs(x), np.abs(y)) > 0.25]
    if missing := [name for number, name in enumerate(QUADRANTS) if number not in reached]:
        raise SynLFError(f"The board never reaches the view's corners. Add captures with it {', '.join(missing)}.")
