"""Follows a grid that has moved on the sensor, from one ordinary frame.

A scene tells how the micro-images moved, but not their distortion. So the white image is moved, and fitted again.
"""

from itertools import product

import cv2
import numpy as np

from synlf_core.calibration import Calibration, EncodedImage
from synlf_core.errors import SynLFError
from synlf_core.fitting.grid import fit_grid, refit_grid
from synlf_core.fitting.lenslets import grey_light
from synlf_core.fitting.mask_transfer import with_mask_of
from synlf_core.lenslet.lattice import Lattice
from synlf_core.lenslet.levels import counts_ratio

STILL_PX = 0.1
"""A scene does not tell the grid more finely than this."""
MAX_PITCH_CHANGE, MAX_TURN_DEG = 0.01, 1.0


def follow_grid(calibration: Calibration, raw: np.ndarray) -> tuple[Calibration, float]:
    """The calibration that fits a raw frame, and the farthest that any micro-image had moved, in px."""
    old, white = Lattice.of(calibration), calibration.white
    black = old.sensor.black_level if calibration.dark is None else calibration.dark

    def regular_grid(image: np.ndarray) -> Lattice:
        return Lattice(refit_grid(grey_light(image, black), old, MAX_PITCH_CHANGE, MAX_TURN_DEG), old.sensor)

    try:
        new = regular_grid(raw * np.float32(counts_ratio(raw.itemsize, old.sensor)))
    except SynLFError:
        raise SynLFError(
            "it shows no lenslet grid like the calibration's. Give a well exposed raw frame, and this camera's own "
            "calibration."
        ) from None
    white_image = calibration.white_image
    moved_px = 0.0
    if white is not None:
        places_px, now_px = _matched(regular_grid(white), new)
        moved_px = _farthest(places_px, now_px)
        if moved_px > STILL_PX:
            motion = np.linalg.lstsq(np.c_[places_px, np.ones(len(places_px))], now_px, rcond=None)[0].T
            white = _moved(white, black, motion, new, moved_px)
            white_image = EncodedImage.of(white)
        new = Lattice(fit_grid(grey_light(white, black), old.sensor, is_white=True).grid, old.sensor)
    misfit_px = max(_farthest(*_matched(old, new)), moved_px)
    if misfit_px <= STILL_PX:
        return calibration, misfit_px

    grid, camera = new.grid.replace(view_step_px=old.grid.view_step_px, inverted=old.grid.inverted), calibration.camera
    if camera:  # the view is centred on the sensor, and may have gained or lost a pixel
        down, across = np.subtract(new.view_size, old.view_size) / 2
        camera = camera.replace(cx=camera.cx + across, cy=camera.cy + down)
    followed = calibration.replace(grid=grid, camera=camera, white_image=white_image, mask_image=None)
    return with_mask_of(calibration, followed), misfit_px


def _matched(before: Lattice, after: Lattice) -> tuple[np.ndarray, np.ndarray]:
    """Where lenslets all over the sensor were, and are. The middle one is taken to have moved as little as it can."""
    extent = np.array([before.sensor.width_px, before.sensor.height_px], float)
    middle = before.from_sensor(extent / 2).round()
    steps = before.from_sensor(extent * list(product(np.linspace(0.02, 0.98, 9), repeat=2))).round() - middle
    renumbered = steps @ (before.basis @ np.linalg.inv(after.basis)).round()
    middle_px = before.to_sensor(middle)
    around = np.floor(after.from_sensor(middle_px)) + list(product((0, 1), repeat=2))
    nearest = around[np.linalg.norm(after.to_sensor(around) - middle_px, axis=1).argmin()]
    return before.to_sensor(middle + steps), after.to_sensor(nearest + renumbered)


def _farthest(before_px: np.ndarray, after_px: np.ndarray) -> float:
    return float(np.linalg.norm(after_px - before_px, axis=1).max())


def _moved(
    white: np.ndarray, black: np.ndarray | float, motion: np.ndarray, lattice: Lattice, moved_px: float
) -> np.ndarray:
    """The light moves by the affine `motion`. The black level and a mosaic's colours stay with the pixels."""
    black = np.atleast_3d(black).mean(axis=2, dtype=np.float32, keepdims=True)
    light = np.atleast_3d(white) - black
    cells = [np.s_[y::2, x::2] for y, x in np.ndindex(2, 2)] if lattice.sensor.bayer else []
    gains = [light[cell].mean() for cell in cells]
    for cell, gain in zip(cells, gains, strict=True):
        light[cell] /= gain
    # Copies that are whole lenslets aside go underneath, to fill the edges that the motion uncovers.
    corners_px = (moved_px + 2 * lattice.grid.pitch_px) * np.array([*product((-1, 1), repeat=2), (0, 0)])
    moved = light.copy()
    for aside_px in (corners_px @ np.linalg.inv(lattice.basis)).round() @ lattice.basis:
        matrix = np.c_[motion[:, :2], motion[:, 2] + aside_px]
        cv2.warpAffine(light, matrix, light.shape[1::-1], moved, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT)
    for cell, gain in zip(cells, gains, strict=True):
        moved[cell] *= gain
    return np.rint(moved + black).clip(0, lattice.sensor.white_level).astype(white.dtype).reshape(white.shape)
