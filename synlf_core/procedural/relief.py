"""The relief and the shading of one procedural surface. Heights are in pixels, towards the camera."""

from typing import NamedTuple

import cv2
import numpy as np

from synlf_core.pglf.random_fields import log_uniform, smooth_noise


def ramp(rng: np.random.Generator, size: int, steepest: float) -> np.ndarray:
    """A plane through zero that rises by at most `steepest` across the square."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else rng.integers(4) * np.pi / 2
    steps = np.linspace(-0.5, 0.5, size, dtype=np.float32) * log_uniform(rng, steepest / 40, steepest)
    return steps * float(np.cos(angle)) + steps[:, None] * float(np.sin(angle))


def _dome(rng: np.random.Generator, mask: np.ndarray) -> np.ndarray:
    """A rounded profile that falls steeply to the mask's outline."""
    inside = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    rounding = min(float(inside.max()), len(mask) / 2) * rng.uniform(0.2, 1)
    inside = np.minimum(inside, rounding)
    height = np.sqrt(inside * (2 * rounding - inside))
    core = cv2.blur(cv2.blur(height, (13, 13)), (13, 13))  # smooths the distance transform's ridges
    return height + (core - height) * np.minimum(inside / 15, 1)


def _facets(rng: np.random.Generator, size: int) -> np.ndarray:
    """Flat faces that meet in creases, as a box's do."""
    y, x = np.indices((size, size), np.float32) - size / 2
    slopes = rng.normal(0, (0.8, 0.8, 0.1 * size), (rng.integers(2, 5), 3)).tolist()
    return np.min([along_x * x + along_y * y + height for along_x, along_y, height in slopes], 0)


def random_relief(rng: np.random.Generator, mask: np.ndarray, is_wall: bool) -> np.ndarray:
    size, kind = len(mask), 1.0 if is_wall else rng.random()
    relief = _dome(rng, mask) if kind < 0.6 else _facets(rng, size) if kind < 0.75 else np.zeros(mask.shape, np.float32)
    for _ in range(rng.choice(3, p=[0.58, 0.27, 0.15])):
        scale = log_uniform(rng, 15, 160)
        bumps = smooth_noise(rng, size, size, scale)
        kind = rng.random()
        if kind < 0.15:  # folds, which overhang the surface that they belong to
            bumps = np.where(bumps > 0, 1.2 * np.exp(-np.abs(bumps)) + np.sqrt(np.abs(bumps).clip(max=0.2)), 0)
        elif kind < 0.5:
            bumps = np.abs(bumps)
        relief += bumps * (scale * rng.uniform(0.05, 0.4))
    return relief


def shaded(colours: np.ndarray, shading: np.ndarray) -> np.ndarray:
    """NumPy is several times slower when it broadcasts over three channels."""
    return colours * cv2.merge([shading] * 3)


class Light(NamedTuple):
    direction: np.ndarray
    ambient: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Light":
        direction = np.array([*rng.normal(0, 0.7, 2), 1], np.float32)
        return cls(direction / np.linalg.norm(direction), log_uniform(rng, 0.08, 1))

    def shading(self, relief: np.ndarray) -> np.ndarray:
        slope_x, slope_y = (cv2.Sobel(relief, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
        x, y, z = self.direction
        return self.ambient + np.maximum((slope_x * x + slope_y * y + z) / np.sqrt(1 + slope_x**2 + slope_y**2), 0)


def random_face(rng: np.random.Generator, mask: np.ndarray) -> np.ndarray:
    """The mask, moved a little. What it then leaves uncovered is the object's rim."""
    reach = log_uniform(rng, 2, 14)
    shift = np.array([[1, 0, rng.normal(0, reach)], [0, 1, rng.normal(0, reach)]])
    return cv2.warpAffine(mask, shift, mask.shape[::-1], flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def side_wall(rng: np.random.Generator, face: np.ndarray) -> np.ndarray:
    """How far the rim falls back in nearness, if it is a side seen nearly edge-on."""
    return np.minimum(cv2.distanceTransform(1 - face, cv2.DIST_L2, 3), 20) * log_uniform(rng, 0.002, 0.02)


def with_rim(rng: np.random.Generator, colours: np.ndarray, face: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """A band inside the outline: lit differently, or mirroring the image `behind`, as all things do at a grazing angle.

    The strongest edge in the image is then not the edge in depth, and only the other views can tell.
    """
    rim = 1 - cv2.GaussianBlur(face.astype(np.float32), (0, 0), log_uniform(rng, 0.4, 5))
    gain, kind = np.exp(rng.normal(-0.2, 0.55) + rng.normal(0, 0.1, 3)), rng.random()
    if kind < 0.35:
        mirrored = cv2.blur(np.roll(behind, rng.integers(-12, 13, 2), (0, 1)), (int(rng.integers(3, 30)),) * 2)
        return cv2.blendLinear(colours, cv2.transform(mirrored, np.diag(gain ** rng.uniform(0.2, 1))), 1 - rim, rim)
    if kind < 0.65:
        contrast = np.array(cv2.mean(behind, face)[:3]) / (np.array(cv2.mean(colours, face)[:3]) + 1e-6)
        gain *= contrast if rng.random() < 0.5 else contrast.mean()
    return colours * cv2.merge([1 + rim * (each - 1) for each in gain.tolist()])
