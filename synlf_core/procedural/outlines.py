"""The shapes of procedural objects, as uint8 masks about the middle of a square."""

import cv2
import numpy as np

from synlf_core.pglf.random_fields import log_uniform, smooth_noise


def _fixed_point(points: np.ndarray) -> list[np.ndarray]:
    """For OpenCV's drawing with `shift=4`."""
    return [(16 * points).astype(np.int32)]


def _polygon(rng: np.random.Generator, mask: np.ndarray, centre: np.ndarray, reach: float, rounded: bool) -> None:
    if rounded:
        angles, roughness = np.linspace(0, 2 * np.pi, 120), rng.choice([0.03, 0.2, 0.2])
        radii = np.exp(sum(rng.normal(0, roughness / k) * np.cos(k * angles + rng.uniform(0, 7)) for k in range(1, 12)))
    else:
        corners = rng.integers(3, 7)
        angles = (np.arange(corners) + rng.uniform(0, 0.6, corners)) * 2 * np.pi / corners + rng.uniform(0, 7)
        radii = rng.uniform(0.7, 1.3, corners)
    points = np.stack([np.cos(angles), np.sin(angles)], 1) * radii[:, None] * rng.uniform(0.5, 1.3, 2)
    cv2.fillPoly(mask, _fixed_point(centre + reach * points), 1, shift=4)


def _random_angle(rng: np.random.Generator) -> float:
    """Made things often stand upright or lie level."""
    return rng.uniform(0, np.pi) if rng.random() < 0.5 else float(rng.integers(2) * np.pi / 2 + rng.normal(0, 0.08))


def _strokes(rng: np.random.Generator, mask: np.ndarray, centre: np.ndarray, width: int, value: int) -> None:
    """A few lines side by side."""
    size, along, angle = len(mask), np.linspace(-1, 1, 24)[:, None], _random_angle(rng)
    direction, disorder = np.array([np.cos(angle), np.sin(angle)]), rng.choice([0.015, 0.1]) * size
    length = rng.uniform(0.25, 0.7) * size
    for _ in range(rng.integers(1, 5)):
        bend = rng.normal(0, 1.5 * disorder, 2) * (rng.random() < 0.4)
        path = centre + along * (length * direction + rng.normal(0, disorder, 2)) + along**2 * bend
        cv2.polylines(mask, _fixed_point(path), False, value, width, shift=4)
        centre = centre + direction[::-1] * (1, -1) * (width + log_uniform(rng, 6, 60))


def _lattice(rng: np.random.Generator, size: int) -> np.ndarray:
    """Railings, racks and crates."""
    y, x = np.ogrid[:size, :size]
    bars, angle = np.zeros((size, size), bool), _random_angle(rng)
    for _ in range(rng.integers(1, 3)):
        period = log_uniform(rng, 14, 90)
        bars |= (x * np.cos(angle) + y * np.sin(angle)) % period < max(3, period * rng.uniform(0.1, 0.6))
        angle += rng.normal(np.pi / 2, 0.2)
    return bars


def _twigs(rng: np.random.Generator, mask: np.ndarray, centre: np.ndarray) -> None:
    tips = [(centre, log_uniform(rng, 5, 20))]
    for _ in range(rng.integers(5, 40)):
        start, width = tips[rng.integers(len(tips))]
        path = start + np.cumsum(rng.normal(0, 0.025 * len(mask), 2) + rng.normal(0, 0.015 * len(mask), (4, 2)), 0)
        cv2.polylines(mask, _fixed_point(np.vstack([start, path])), False, 1, max(round(width), 2), shift=4)
        tips.append((path[-1], 0.75 * width))


def random_outline(rng: np.random.Generator, size: int) -> np.ndarray:
    """A blob, a polygon, rods and wires, twigs, a heap of small things, or something full of slits or holes."""
    mask = np.zeros((size, size), np.uint8)
    centre, reach, kind = np.full(2, size / 2), 0.33 * size, rng.random()
    if kind < 0.53:
        _polygon(rng, mask, centre, reach, rounded=kind < 0.32)
    elif kind < 0.6:
        mask[: int(size * rng.uniform(0.2, 1)), : int(size * rng.uniform(0.2, 1))] = 1
    elif kind < 0.82:
        _strokes(rng, mask, centre, round(log_uniform(rng, 3, 75)), 1)
    elif kind < 0.86:
        _twigs(rng, mask, centre)
    elif kind < 0.9:
        for _ in range(rng.integers(4, 30)):
            _polygon(rng, mask, rng.normal(centre, reach / 2), log_uniform(rng, 5, 30), rounded=kind < 0.88)
    else:
        _polygon(rng, mask, centre, 1.3 * reach, rounded=False)
        if kind < 0.95:
            mask &= _lattice(rng, size)
        else:
            mask &= smooth_noise(rng, size, size, log_uniform(rng, 18, 75)) > rng.uniform(-0.8, 0.6)
    if kind < 0.6 and rng.random() < 0.12:
        _strokes(rng, mask, centre, round(log_uniform(rng, 6, 36)), 0)
    return mask
