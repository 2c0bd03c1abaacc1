"""Which lenslets, in which shares, make each pixel of a view: upright, square and free of lens distortion."""

import cv2
import numpy as np
from scipy import ndimage

from synlf_core.calibration import Camera
from synlf_core.errors import SynLFError
from synlf_core.lenslet.lattice import Lattice


def camera_matrix(camera: Camera, zoom: float = 1.0) -> np.ndarray:
    return np.array([[camera.fx / zoom, 0, camera.cx], [0, camera.fy / zoom, camera.cy], [0, 0, 1]])


def lens_of(camera: Camera | None) -> Camera | None:
    """The camera, if it changes the views."""
    return camera if camera and (camera.distortion or camera.rectified_zoom != 1) else None


def unrectified_pixels(camera: Camera | None, size: tuple[int, int]) -> np.ndarray:
    """(rows, columns, 2): where the lens puts each pixel of the rectified view."""
    if camera is None:
        return np.stack(np.meshgrid(np.arange(size[1]), np.arange(size[0])), axis=-1)
    lens, distortion = camera_matrix(camera, camera.rectified_zoom), np.array(camera.distortion or (0.0,) * 5)
    return cv2.initUndistortRectifyMap(lens, distortion, np.eye(3), camera_matrix(camera), size[::-1], cv2.CV_32FC2)[0]


def overshoot_px(pixels: np.ndarray) -> float:
    """How far the result of `unrectified_pixels` reaches beyond the view."""
    return float(max(-pixels.min(), (pixels - (pixels.shape[1] - 1, pixels.shape[0] - 1)).max()))


def check_rectifiable(camera: Camera | None, size: tuple[int, int]) -> None:
    if camera and not overshoot_px(unrectified_pixels(camera, size)) <= 1:  # NaN too
        raise SynLFError(
            "The calibration's camera.distortion leaves the edges of the views blank. Raise camera.rectified_zoom, "
            "or run `synlf calibrate board`."
        )


def resampling_table(lattice: Lattice, camera: Camera | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lenslets' centres (lenslet, 2), then for each (pixel, tap) a lenslet's number and its weight."""
    grid, sensor = lattice.grid, lattice.sensor
    block = lattice.covering_indices()
    centres_px = lattice.to_sensor(block)
    whole = lattice.is_whole(centres_px)
    rows, columns = lattice.view_size
    if min(rows, columns) < 4 or not whole.any():
        raise SynLFError("The calibration's grid has too few lenslets on the sensor. Run `synlf calibrate grid` again.")
    # At the sensor's edge the nearest whole lenslet stands in for a cut one.
    nearest = ndimage.distance_transform_edt(~whole, return_distances=False, return_indices=True)
    numbers = (np.cumsum(whole, dtype=np.int32) - 1).reshape(whole.shape)[tuple(nearest)]

    check_rectifiable(camera, (rows, columns))
    pixels = unrectified_pixels(camera, (rows, columns))
    from_centre_px = (pixels.reshape(-1, 2) - ((columns - 1) / 2, (rows - 1) / 2)) * grid.pitch_px
    place = lattice.from_sensor(from_centre_px + np.array([sensor.width_px - 1, sensor.height_px - 1]) / 2)
    cell, fraction = np.divmod((place - block[0, 0]).clip(0, np.array(whole.shape[::-1]) - 1.001), 1)
    (i, j), (a, b) = cell.astype(np.int32).T, fraction.astype(np.float32).T
    if grid.layout == "hex":
        # Linear within the triangle of the three nearest lenslets, which leaves no zigzag on edges.
        upper = a + b > 1
        taps = [numbers[j + upper, i + upper], numbers[j, i + 1], numbers[j + 1, i]]
        weights = [np.abs(1 - a - b), np.where(upper, 1 - b, a), np.where(upper, 1 - a, b)]
    else:
        taps = [numbers[j, i], numbers[j, i + 1], numbers[j + 1, i], numbers[j + 1, i + 1]]
        weights = [(1 - a) * (1 - b), a * (1 - b), (1 - a) * b, a * b]
    return centres_px[whole], np.stack(taps, axis=1), np.stack(weights, axis=1)
