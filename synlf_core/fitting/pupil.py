"""Where the entrance pupil is, when distances were measured from the housing: Z = α / (d - β) - offset."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, stats

from synlf_core.fitting.depth_model import distinct_distances

MIN_DISTANCES = 5  # three unknowns, one to leave out and one to spare
TAPE_ERROR_M = 0.001


class PupilOffset(NamedTuple):
    """How far the pupil lies behind the point that was measured from."""

    offset_m: float
    uncertainty_m: float
    is_clear: bool
    """A false offset would shift every depth, so it must be beyond both the captures' scatter and a tape's error."""


def fit_pupil_offset(distances_m: Sequence[float], disparities_px: Sequence[float]) -> PupilOffset:
    measured_m, disparity_px = np.array(distances_m), np.array(disparities_px)
    fit = optimize.least_squares(
        lambda model: (model[0] / (disparity_px - model[1]) - model[2]) / measured_m - 1,
        [*np.polyfit(1 / measured_m, disparity_px, 1), 0.0],
    )
    offset_m, spare = float(fit.x[2]), max(len(measured_m) - 3, 1)
    leverage_m, scatter = np.linalg.norm(np.linalg.pinv(fit.jac)[2]), np.sqrt(2 * fit.cost / spare)
    margin_m = leverage_m * max(3 * TAPE_ERROR_M / measured_m.mean(), stats.t.ppf(0.995, spare) * scatter)
    is_clear = len(distinct_distances(distances_m)) >= MIN_DISTANCES and margin_m < abs(offset_m) < measured_m.min()
    return PupilOffset(offset_m, float(leverage_m * scatter), bool(is_clear))
