"""The shapes of procedural objects, as uint8 masks."""

import cv2
import numpy as np

from synlf_core.pglf.random_fields import log_uniform, smooth_noise


def _polygon(rng: np.random.Generator, mask: np.ndarray, centre: np.ndarray, reach: float, rounded: bool) -> None:
    if rounded:
        angles = np.linspace(0, 2 * np.pi, 120)
        radii = np.exp(sum(rng.normal(0, 0.2 / k) * np.cos(k * angles + rng.uniform(0, 7)) for k in range(1, 12)))
    else:
        corners = rng.integers(3, 7)
        angles = (np.arange(corners) + rng.uniform(0, 0.6, corners)) * 2 * np.pi / corners + rng.uniform(0, 7)
        radii = rng.uniform(0.7, 1.3, corners)
    points = np.stack([np.cos(angles), np.sin(angles)], 1) * radii[:, None] * rng.uniform(0.5, 1.3, 2)
    cv2.fillPoly(mask, [(16 * (centre + reach * points)).astype(np.int32)], 1, shift=4)


def _strokes(rng: np.random.Generator, mask: np.ndarray, centre: np.ndarray, width: int, value: int) -> None:
    """A few lines side by side. Made things often stand upright or lie level."""
    size, along = len(mask), np.linspace(-1, 1, 24)[:, None]
    angle = rng.uniform(0, np.pi) if rng.random() < 0.5 else rng.integers(2) * np.pi / 2 + rng.normal(0, 0.08)
    direction, disorder = np.array([np.cos(angle), np.sin(angle)]), rng.choice([0.015, 0.1]) * size
    length = rng.uniform(0.15, 0.7) * size
    for _ in range(rng.integers(1, 5)):
        bend = rng.normal(0, 1.5 * disorder, 2) * (rng.random() < 0.4)
        path = centre + along * (length * direction + rng.normal(0, disorder, 2)) + along**2 * bend
        cv2.polylines(mask, [(16 * path).astype(np.int32)], False, value, width, shift=4)
        centre = centre + direction[::-1] * (1, -1) * (width + log_uniform(rng, 6, 60))


def random_outline(rng: np.random.Generator, size: int) -> np.ndarray:
    """A blob, a polygon, rods and wires, or something full of slits or holes."""
    mask = np.zeros((size, size), np.uint8)
    centre, reach, kind = rng.uniform(0.1, 0.9, 2) * size, log_uniform(rng, 0.08, 0.5) * size, rng.random()
    if kind < 0.6:
        _polygon(rng, mask, centre, reach, rounded=kind < 0.35)
    elif kind < 0.67:
        (left, top), (right, bottom) = np.array([centre - reach, centre + reach * rng.random(2)], int).clip(min=0)
        mask[top:bottom, left:right] = 1
    elif kind < 0.93:
        _strokes(rng, mask, centre, round(log_uniform(rng, 3, 75)), 1)
    else:
        cv2.circle(mask, centre.astype(int).tolist(), int(1.5 * reach), 1, -1)
        mask &= smooth_noise(rng, size, size, log_uniform(rng, 18, 75)) > rng.uniform(-0.8, 0.6)
    if kind < 0.67 and rng.random() < 0.12:
        _strokes(rng, mask, centre, round(log_uniform(rng, 6, 36)), 0)
    return mask
