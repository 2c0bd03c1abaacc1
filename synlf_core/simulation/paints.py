"""Textures, and how they lie on solids."""

import cv2
import numpy as np

from synlf_core.simulation.scene import Hits, Paint


def noise(rng: np.random.Generator, size: tuple[int, int], slope: float = 1.0, stretch: float = 1.0) -> np.ndarray:
    """Tileable noise of unit variance whose amplitude falls as frequency^-slope; natural scenes have a slope near 1.

    Its features are `stretch` times wider than tall.
    """
    frequency = np.hypot(np.fft.fftfreq(size[0])[:, None], np.fft.rfftfreq(size[1]) * stretch)
    gain = (frequency + 4 / max(size)) ** -slope
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal(size)) * gain, size)
    return ((field - field.mean()) / field.std()).astype(np.float32)


def sample(
    texture: np.ndarray, size_m: tuple[float, float], x_m: np.ndarray, y_m: np.ndarray, hits: Hits
) -> np.ndarray:
    """Look up a texture of this width and height, centred on the origin and repeated, without aliasing."""
    columns, rows = (min(n, int(m / hits.spacing_m) + 1) for n, m in zip(texture.shape[1::-1], size_m, strict=True))
    texture = cv2.resize(texture, (columns, rows), interpolation=cv2.INTER_AREA)
    x, y = (x_m / size_m[0] + 0.5) * columns - 0.5, (y_m / size_m[1] + 0.5) * rows - 0.5
    return cv2.remap(texture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def flat(texture: np.ndarray, size_m: tuple[float, float]) -> Paint:
    """Lay a texture in the solid's x-y plane."""
    return lambda hits: sample(texture, size_m, hits.points_m[0], hits.points_m[1], hits)


def wrapped(texture: np.ndarray) -> Paint:
    """Wrap a texture upright around a cylinder or ball, its middle facing -y."""

    def paint(hits: Hits) -> np.ndarray:
        (x, y, z), (diameter_m, _, height_m) = hits.points_m, hits.solid.size_m
        return sample(texture, (np.pi * diameter_m, height_m), np.arctan2(x, -y) * (diameter_m / 2), -z, hits)

    return paint


def faces(side: Paint, top: Paint) -> Paint:
    """Paint the faces that are square to z apart from the rest."""
    return lambda hits: np.where(np.abs(hits.normals()[2, ..., None]) > 0.9, top(hits), side(hits))


def folded(texture: np.ndarray) -> Paint:
    """Fit a texture upright on each of a box's four sides."""

    def paint(hits: Hits) -> np.ndarray:
        (x, y, z), (width_m, depth_m, height_m) = hits.points_m, hits.solid.size_m
        on_front = np.abs(y) * width_m > np.abs(x) * depth_m
        across_m = np.where(on_front, -x * np.sign(y), y * np.sign(x) * (width_m / depth_m))
        return sample(texture, (width_m, height_m), across_m, -z, hits)

    return paint
