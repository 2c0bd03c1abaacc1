"""What the micro-images of a frame tell, once their grid is known."""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy import ndimage

from synlf_core.calibration.polynomials import design_matrix, term_count
from synlf_core.fitting.regression import robust_fit
from synlf_core.lenslet.lattice import Lattice

PROFILE_BINS = 64
STRIP_ROWS = 64
MIN_SPOT_CONTRAST = 0.03


def share_on_spots(light: np.ndarray, lattice: Lattice) -> float:
    """The share of lit centres that are brighter than a gap beside them, for the direction where it is least."""
    some_px = np.random.default_rng(0).permutation(lattice.centres())[:3000]
    grid = lattice.grid
    # The gaps are the corners of a lenslet's cell.
    corners = 6 if grid.layout == "hex" else 4
    turns = np.radians(grid.rotation_deg) + np.pi * (2 * np.arange(corners) + 1) / corners
    to_gaps_px = grid.pitch_px / 2 / np.cos(np.pi / corners) * np.c_[np.cos(turns), np.sin(turns)]
    x, y = (some_px + np.r_[[(0, 0)], to_gaps_px][:, None]).transpose(2, 0, 1)
    levels = ndimage.map_coordinates(light, (y, x), order=1, mode="nearest")
    # A centre is judged lit by its surroundings, or one that lies in a wide gap would not count.
    around = cv2.blur(light, (2 * round(grid.pitch_px) + 1,) * 2)[y[0].astype(int), x[0].astype(int)]
    lit = around >= 0.25 * np.percentile(around, 90)
    return float((levels[0] - levels[1:] > MIN_SPOT_CONTRAST * around)[:, lit].mean(axis=1).min()) if lit.any() else 0.0


def flatness(light: np.ndarray, lattice: Lattice, indices: np.ndarray) -> np.ndarray:
    """For each lenslet, from 0 to 1: how little its neighbours' middles differ, compared with the flattest quarter.

    Where a blurred scene has a slope, so has the micro-image, and that moves its centroid.
    """
    steps = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
    x, y = lattice.to_sensor(indices + steps[:, None]).transpose(2, 0, 1)
    middles = cv2.blur(light, (2 * round(lattice.grid.pitch_px / 4) + 1,) * 2)
    levels = ndimage.map_coordinates(middles, (y, x), order=1, mode="nearest").clip(min=1)
    slopes = np.hypot(*np.log(levels[:2] / levels[2:]))
    return 1 / (1 + (slopes / (np.percentile(slopes, 25) + 1e-3)) ** 2) ** 2


def unevenness(light: np.ndarray, centres_px: np.ndarray, pitch_px: float) -> float:
    """The median share by which a lit micro-image's middle departs from a smooth vignetting."""
    some_px = np.random.default_rng(0).permutation(centres_px)[:3000]
    x, y = (some_px + pitch_px / 8 * (np.indices((3, 3)).reshape(2, -1).T[:, None] - 1)).T
    levels = ndimage.map_coordinates(light, (y, x), order=1).mean(axis=1)
    lit = levels > 0.1 * np.percentile(levels, 90)  # an image circle may leave the corners black
    design, logs = design_matrix(some_px[lit], light.shape, term_count(4)), np.log(levels[lit])
    return float(np.median(np.abs(design @ robust_fit(design, logs, np.ones(len(logs))) - logs)))


def white_from_scene(light: np.ndarray, lattice: Lattice, black: np.ndarray | float) -> np.ndarray:
    """A stand-in for the white image: the scene's mean micro-image, repeated at every lenslet.

    `light` is grey, float32 and has black at 0. The views see the same scene, so their means differ by vignetting.
    """
    sensor, pitch_px = lattice.sensor, lattice.grid.pitch_px
    full_scale = sensor.white_level - float(np.mean(black))
    box = (2 * round(pitch_px) + 1,) * 2
    surroundings = cv2.blur(cv2.blur(light, box), box)
    sums = np.zeros((2, PROFILE_BINS**2))
    for rows, bins in _places_in_lenslets(lattice):
        unsaturated = surroundings[rows] < 0.7 * full_scale
        for total, image in zip(sums, (light, surroundings), strict=True):
            total += np.bincount(bins.ravel(), (image[rows] * (0.01 + unsaturated)).ravel(), PROFILE_BINS**2)
    blur = 0.15 * PROFILE_BINS / pitch_px
    seen, expected = ndimage.gaussian_filter(sums.reshape(2, PROFILE_BINS, -1), (0, blur, blur), mode="wrap")
    profile = (seen / expected.clip(min=1e-9)).ravel()
    profile *= 0.9 * full_scale / profile.max()

    white = np.empty(light.shape, np.uint8 if sensor.white_level < 256 else np.uint16)
    black = np.broadcast_to(black, light.shape)
    for rows, bins in _places_in_lenslets(lattice):
        white[rows] = np.rint(profile[bins] + black[rows]).clip(max=sensor.white_level)
    return white


def _places_in_lenslets(lattice: Lattice) -> Iterator[tuple[slice, np.ndarray]]:
    """Strips of rows, and for each pixel the bin of its place within a cell of the lattice."""
    height, x = lattice.sensor.height_px, np.arange(lattice.sensor.width_px, dtype=float)
    for top in range(0, height, STRIP_ROWS):
        first, last = (lattice.from_sensor(np.c_[x, np.full_like(x, y)]).T for y in (top, top + STRIP_ROWS))
        share = np.arange(min(STRIP_ROWS, height - top))[:, None] / STRIP_ROWS
        i, j = (
            np.rint(PROFILE_BINS * (start + share * (end - start))).astype(np.int32) & (PROFILE_BINS - 1)
            for start, end in zip(first, last, strict=True)
        )
        yield slice(top, top + STRIP_ROWS), j * PROFILE_BINS + i
