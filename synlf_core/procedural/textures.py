"""Surface colours for procedural scenes: generated patterns, and photographs where there are some."""

from collections.abc import Sequence

import cv2
import numpy as np

from synlf_core.pglf.random_fields import log_uniform, smooth_noise


def _photograph(rng: np.random.Generator, size: int, photos: Sequence[np.ndarray]) -> np.ndarray:
    photo = photos[int(rng.integers(len(photos)))]
    centre = rng.uniform(0, 1, 2) * photo.shape[1::-1]
    warp = cv2.getRotationMatrix2D(tuple(centre), rng.uniform(0, 360), log_uniform(rng, 0.9, 4.5))
    warp[:, 2] = warp[:, 2] + size / 2 - centre
    patch = cv2.warpAffine(photo, warp, (size, size), borderMode=cv2.BORDER_REFLECT).astype(np.float32)
    return (patch - float(patch[::4, ::4].mean())) / (float(patch[::4, ::4].std()) + 8)


def _pattern(rng: np.random.Generator, size: int) -> np.ndarray:
    kind = rng.random()
    if kind < 0.25:  # stripes and checks, which match at false disparities too
        y, x = np.ogrid[:size, :size]
        angle, frequency = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)]), 2 * np.pi / log_uniform(rng, 12, 120)
        wobble = smooth_noise(rng, size, size, 60) * rng.uniform(0, 2) ** 2
        pattern = np.sin(frequency * (x * np.cos(angle) + y * np.sin(angle)) + wobble)
        if rng.random() < 0.5:
            pattern *= np.sin(frequency * (y * np.cos(angle) - x * np.sin(angle)))
        pattern = np.tanh(pattern * log_uniform(rng, 1, 10))
    else:
        scale = log_uniform(rng, 3, 30)
        pattern = sum(rng.random() * smooth_noise(rng, size, size, scale * 2.5**octave) for octave in range(3))
        if kind < 0.5:  # patches and specks with hard outlines
            pattern = np.tanh(6 * (pattern - rng.uniform(0, 1.5)))
    return pattern.astype(np.float32)[..., None]


def _streaked(rng: np.random.Generator, marks: np.ndarray) -> np.ndarray:
    size, stretch = len(marks), log_uniform(rng, 4, 20)
    warp = cv2.getRotationMatrix2D((size / 2, size / 2), float(rng.choice([0, 90, rng.uniform(0, 180)])), 1)
    warp[0] /= stretch
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.atleast_3d(cv2.warpAffine(marks, warp, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT))


def random_texture(rng: np.random.Generator, size: int, photos: Sequence[np.ndarray]) -> np.ndarray:
    """Linear RGB albedo, (size, size, 3), from nearly plain to strongly marked. `photos` are uint8 RGB."""
    marks = _photograph(rng, size, photos) if len(photos) and rng.random() < 0.65 else _pattern(rng, size)
    marks = marks * (log_uniform(rng, 0.01, 0.2) if rng.random() < 0.4 else rng.uniform(0.15, 0.9))
    if rng.random() < 0.15:  # wood and brushed metal, which say little along their grain
        marks = _streaked(rng, marks)
    if rng.random() < 0.6:
        grain = smooth_noise(rng, size, size, log_uniform(rng, 2, 7))
        marks = marks + np.atleast_3d(cv2.merge([log_uniform(rng, 0.005, 0.2) * grain] * marks.shape[2]))
    colour = log_uniform(rng, 0.04, 0.6) * np.exp(rng.normal(0, 0.3, 3))
    return cv2.transform(np.exp(marks), np.diag(colour) if marks.shape[2] == 3 else colour[:, None])
