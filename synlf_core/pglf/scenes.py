"""Procedural RGB-D scenes, so that training needs no download.

Surfaces are built in nearness, a linear function of inverse depth, in which a plane is a ramp.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from synlf_core.pglf.outlines import random_outline
from synlf_core.pglf.random_fields import log_uniform, smooth_noise
from synlf_core.pglf.textures import random_texture


class RgbdFrame(NamedTuple):
    image: np.ndarray
    """float32 (row, column, 3), linear light."""
    depth_m: np.ndarray
    """float32 (row, column), Z along the optical axis."""


def _ramp(rng: np.random.Generator, size: int, steepest: float) -> np.ndarray:
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.7 else rng.integers(4) * np.pi / 2
    steps = np.linspace(-0.5, 0.5, size, dtype=np.float32) * log_uniform(rng, 0.02, steepest)
    return steps * float(np.cos(angle)) + steps[:, None] * float(np.sin(angle))


def _dome(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A rounded profile, in pixels, that falls steeply to the mask's outline."""
    inside = cv2.distanceTransform(mask, cv2.DIST_L2, 5)
    rounding = min(float(inside.max()), len(mask) / 2) * rng.uniform(0.3, 1)
    inside = np.minimum(inside, rounding)
    height = np.sqrt(inside * (2 * rounding - inside))
    core = cv2.blur(cv2.blur(height, (13, 13)), (13, 13))  # smooths the distance transform's ridges
    return height + (core - height) * np.minimum(inside / 15, 1)


def _with_rims(rng: np.random.Generator, colours: np.ndarray, mask: np.ndarray, behind: np.ndarray) -> np.ndarray:
    """Bevels and side faces: narrow bands inside the outline, often about as bright as what is behind them.

    The strongest edge in the image is then not the edge in depth, and only the other views can tell.
    """
    for _ in range(rng.integers(1, 3)):
        reach = log_uniform(rng, 2, 14)
        shift = np.array([[1, 0, rng.normal(0, reach)], [0, 1, rng.normal(0, reach)]])
        face = cv2.warpAffine(mask.astype(np.float32), shift, mask.shape, borderMode=cv2.BORDER_REPLICATE)
        rim = 1 - cv2.GaussianBlur(face, (0, 0), log_uniform(rng, 0.4, 5))
        gain = np.exp(rng.normal(-0.2, 0.55) + rng.normal(0, 0.1, 3))
        if rng.random() < 0.55:
            contrast = np.array(cv2.mean(behind, mask)[:3]) / (np.array(cv2.mean(colours, mask)[:3]) + 1e-6)
            gain *= contrast if rng.random() < 0.5 else contrast.mean()
        colours = colours * (1 + rim[..., None] * (gain - 1).astype(np.float32))
    return colours


def _shading(height_px: np.ndarray, light: np.ndarray, ambient: float) -> np.ndarray:
    slope_x, slope_y = (cv2.Sobel(height_px, cv2.CV_32F, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
    facing = (slope_x * light[0] + slope_y * light[1] + light[2]) / np.sqrt(1 + slope_x**2 + slope_y**2)
    return ambient + np.maximum(facing, 0)


def random_scene(rng: np.random.Generator, size: int, photos: Sequence[np.ndarray] = ()) -> RgbdFrame:
    """A square scene of walls and objects, mostly between 0.6 and 1.5 m."""
    light = np.array([*rng.normal(0, 0.7, 2), 1], np.float32)
    light /= np.linalg.norm(light)
    ambient = log_uniform(rng, 0.08, 1)
    nearness = np.full((size, size), -np.inf, np.float32)
    image = np.zeros((size, size, 3), np.float32)
    texture = random_texture(rng, size, photos)
    walls, one_material = rng.integers(1, 3), rng.random() < 0.15

    for index in range(walls + int(log_uniform(rng, 2.5, 12)) * (rng.random() < 0.93)):
        relief = np.zeros((size, size), np.float32)
        if index < walls:
            mask, surface = np.ones((size, size), np.uint8), _ramp(rng, size, 2.0 if index else 0.8)
        else:
            mask = random_outline(rng, size)
            surface = _ramp(rng, size, 1.0) + (rng.uniform(0.1, 1) if rng.random() < 0.7 else rng.uniform(0, 0.2))
            if rng.random() < 0.65:
                relief += _dome(mask, rng)
        if rng.random() < 0.4:
            scale = log_uniform(rng, 15, 135)
            bumps = smooth_noise(rng, size, size, scale)
            relief += (np.abs(bumps) if rng.random() < 0.4 else bumps) * (scale * rng.uniform(0.05, 0.4))
        surface = surface + relief * (log_uniform(rng, 0.15, 1.0) / size)
        if index and not one_material and rng.random() < 0.85:
            texture = random_texture(rng, size, photos)
        else:
            texture = np.rot90(texture)
        visible = (mask > 0) & (surface > nearness)
        colours = texture * (_shading(relief, light, ambient) * rng.uniform(0.7, 1.1))[..., None]
        if index >= walls and rng.random() < 0.55:
            colours = _with_rims(rng, colours, mask, image)
        cv2.copyTo(colours, visible.view(np.uint8), image)
        np.copyto(nearness, surface, where=visible)

    # Soft shadows beside nearer things, and pools of light: edges in the image that are none in depth.
    spread = 2 * int(log_uniform(rng, 10, 50)) + 1
    overhang = np.roll(cv2.blur(nearness, (spread, spread)), rng.integers(-spread, spread, 2) // 2, (0, 1)) - nearness
    lighting = 1 - max(rng.uniform(-0.7, 0.7), 0) * np.clip(overhang * 6, 0, 1)
    lighting *= 1 + rng.uniform(0, 0.7) ** 2 * np.tanh(log_uniform(rng, 0.5, 15) * smooth_noise(rng, size, size, 220))
    return RgbdFrame(image * lighting[..., None], 1 / (0.7 + np.maximum(nearness, -0.65)))
