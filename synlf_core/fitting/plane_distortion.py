"""The lens's radial distortion from flat targets alone: where it shrinks the image, it shrinks disparity too."""

from collections.abc import Sequence

import numpy as np

from synlf_core.calibration import Camera
from synlf_core.fitting.depth_model import Samples, fit_samples

MIN_CHANGE = 0.005  # of the disparity at the targets' rim; less does no harm
MAX_CHANGE = 0.25


def disparity_gain(samples: Samples, camera: Camera) -> np.ndarray:
    """The share that k1 = 1 adds to each disparity: the mean of 3r² along the radius and r² across it."""
    return 2 * (((samples.places_px - (camera.cx, camera.cy)) / (camera.fx, camera.fy)) ** 2).sum(axis=1)


def fit_k1(captures: Sequence[Samples], camera: Camera) -> float:
    """Field curvature adds the same at every distance, whereas distortion changes α."""

    def design(samples: Samples) -> np.ndarray:
        x, y = ((samples.places_px - (camera.cx, camera.cy)) / camera.fx).T
        nearness = 1 / samples.depth_m
        return np.c_[nearness, nearness * disparity_gain(samples, camera), np.ones_like(x), x * x, x * y, y * y]

    model = fit_samples(captures, design)
    return float(model[1] / model[0])


def clear_k1(captures: Sequence[Samples], rounds: Sequence[Sequence[Samples]], camera: Camera) -> float:
    """0, unless it matters and each of `rounds`, a subset of the captures, finds about the same."""
    k1 = fit_k1(captures, camera)
    change = abs(k1) * max(disparity_gain(samples, camera).max() for samples in captures)
    agreed = all(abs(fit_k1(subset, camera) - k1) < abs(k1) / 3 for subset in rounds)
    return k1 if agreed and MIN_CHANGE < change < MAX_CHANGE else 0.0
