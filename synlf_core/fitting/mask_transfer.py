"""Keeps the mask over the same things when a step changes the rectified view."""

import cv2
import numpy as np

from synlf_core.calibration import Calibration, Camera
from synlf_core.lenslet.lattice import Lattice
from synlf_core.lenslet.rectification import camera_matrix, lens_of, unrectified_pixels


def with_camera(calibration: Calibration, camera: Camera) -> Calibration:
    return with_mask_of(calibration, calibration.replace(camera=camera))


def with_mask_of(earlier: Calibration, later: Calibration) -> Calibration:
    """Where the later view is wider, the mask's edge is continued outwards."""
    if earlier.mask is None:
        return later
    size, lens = Lattice.of(later).view_size, lens_of(earlier.camera)
    if (size, lens_of(later.camera)) == (earlier.mask.shape, lens):
        return later.replace(mask_image=earlier.mask_image)
    # Both views are centred on the sensor.
    pixels = unrectified_pixels(lens_of(later.camera), size) + np.subtract(earlier.mask.shape, size)[::-1] / 2
    if lens:
        matrix, distortion = camera_matrix(lens, lens.rectified_zoom), np.array(lens.distortion or (0.0,) * 5)
        pixels = cv2.undistortPoints(pixels.reshape(-1, 1, 2), matrix, distortion, P=camera_matrix(lens))
    x, y = np.moveaxis(pixels.reshape(*size, 2), -1, 0).astype(np.float32)
    moved = cv2.remap(earlier.mask.astype(np.float32), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return later.replace(mask_image=moved >= 0.5)
