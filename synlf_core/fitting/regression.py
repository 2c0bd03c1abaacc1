"""Linear least squares that shrugs off outliers."""

import numpy as np


def robust_fit(design: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Coefficients c with design @ c ≈ values, (sample,) or (sample, part), under a Cauchy loss."""
    trust = weights
    for _ in range(5):
        weighted = design.T * trust
        coefficients = np.linalg.lstsq(weighted @ design, weighted @ values, rcond=None)[0]
        misses = np.linalg.norm((design @ coefficients - values).reshape(len(values), -1), axis=1)
        trust = weights / (1 + (misses / (3 * np.average(misses, weights=trust) + 1e-12)) ** 2)
    return coefficients
