"""α, β, the field curvature and the view orientation, from disparities at known depths."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synlf_core.calibration import Calibration, Depth
from synlf_core.calibration.polynomials import design_matrix, term_count
from synlf_core.errors import SynLFError
from synlf_core.fitting.regression import robust_fit
from synlf_core.lenslet.lattice import Lattice

CURVATURE_TERMS = term_count(2)
MIN_DEPTH_RATIO = 1.3
SAME_DEPTH_RATIO = 1.04
MAX_HELD_OUT_SHARE = 0.03


@dataclass(frozen=True)
class Samples:
    """Places on one capture's target."""

    path: Path
    places_px: np.ndarray
    disparity_px: np.ndarray
    depth_m: np.ndarray
    weights: np.ndarray

    @property
    def distance_m(self) -> float:
        return float(np.median(self.depth_m))


@dataclass(frozen=True)
class HeldOut:
    """A capture's mean absolute error under a fit that it had no part in."""

    path: Path
    distance_m: float
    error_m: float


@dataclass(frozen=True)
class DepthFit:
    calibration: Calibration
    held_out: list[HeldOut]
    scale_uncertainty: float = 0.0
    """A share of every depth that held-out captures cannot show: that of a fitted focal length."""
    offset_uncertainty_m: float = 0.0
    """Likewise, that of a fitted place of the entrance pupil."""

    def expected_error_m(self, depth_m: np.ndarray) -> np.ndarray:
        """An error in disparity costs depth in proportion to Z², and one of scale in proportion to Z."""
        per_square_metre = np.mean([capture.error_m / capture.distance_m**2 for capture in self.held_out])
        unseen_m = np.hypot(self.scale_uncertainty * depth_m, self.offset_uncertainty_m)
        return np.hypot(per_square_metre * depth_m**2, unseen_m)


def distinct_distances(distances_m: Collection[float]) -> list[float]:
    """The least of each group of distances that are all but the same, in order."""
    distinct: list[float] = []
    for distance_m in sorted(distances_m):
        if not distinct or distance_m > SAME_DEPTH_RATIO * distinct[-1]:
            distinct.append(distance_m)
    return distinct


def check_distances(distances_m: Collection[float]) -> None:
    near, far = min(distances_m), max(distances_m)
    if far < MIN_DEPTH_RATIO * near:
        raise SynLFError(
            f"The captures span only {near:.3g} to {far:.3g} m, which does not tell α from β. "
            f"Add captures nearer than {far / 1.5:.3g} m or beyond {near * 1.5:.3g} m."
        )
    if len(distinct_distances(distances_m)) < 3:
        raise SynLFError(
            f"Two distances leave none to check the fit with. Add a capture at about {2 / (1 / near + 1 / far):.3g} m."
        )


def fit_samples(captures: Sequence[Samples], design: Callable[[Samples], np.ndarray]) -> np.ndarray:
    """The coefficients of `design`'s columns that give the disparity. Each capture has the same say."""
    parts = [(design(each), each.disparity_px, each.weights / each.weights.sum()) for each in captures]
    return robust_fit(*(np.concatenate(part) for part in zip(*parts, strict=True)))


def fit_depth(
    calibration: Calibration,
    samples_without: Callable[[Collection[Path]], list[Samples]],
    rounds: Sequence[Collection[Path]],
    free_terms: Sequence[int],
    remedy: str,
    known_curvature_px: Sequence[float] = (),
) -> DepthFit:
    """`samples_without(paths)` gives every capture's samples, with depths that owe nothing to those captures.

    Each of `rounds` is left out in turn. The field curvature is the known one, which the samples no longer hold,
    with its `free_terms` fitted on top. `remedy` is for captures that disagree.
    """
    lattice = Lattice.of(calibration)
    size = lattice.view_size

    def design(samples: Samples) -> np.ndarray:
        return np.c_[1 / samples.depth_m, design_matrix(samples.places_px, size, CURVATURE_TERMS)[:, [0, *free_terms]]]

    captures = samples_without(())
    distances_m = [capture.distance_m for capture in captures]
    check_distances(distances_m)
    held_out = []
    for paths in rounds:
        samples = samples_without(paths)
        model = fit_samples([each for each in samples if each.path not in paths], design)
        for left in (each for each in samples if each.path in paths):
            with np.errstate(divide="ignore", invalid="ignore"):
                depth_m = model[0] / (left.disparity_px - design(left)[:, 1:] @ model[1:])
            error_m = float(np.average(np.abs(depth_m - left.depth_m), weights=left.weights))
            held_out.append(HeldOut(left.path, left.distance_m, error_m))
    _check_agreement(held_out, remedy)

    # Nearer must be larger. If it came out smaller, the micro-images are the other way round.
    model = fit_samples(captures, design)
    grid = lattice.grid.replace(inverted=lattice.grid.inverted != bool(model[0] < 0))
    curvature_px = np.zeros(max(len(known_curvature_px), CURVATURE_TERMS if free_terms else 0))
    curvature_px[: len(known_curvature_px)] = known_curvature_px
    curvature_px[list(free_terms)] += model[2:]
    alpha, beta, *coefficients = (np.sign(model[0]) * np.r_[model[:2], curvature_px]).round(6) + 0.0
    min_m, max_m = round(0.75 * min(distances_m), 3), round(2 * max(distances_m), 3)
    depth = Depth(alpha=alpha, beta=beta, min_m=min_m, max_m=max_m, field_curvature_px=tuple(coefficients))
    return DepthFit(calibration.replace(grid=grid, depth=depth), sorted(held_out, key=lambda each: each.distance_m))


def _check_agreement(held_out: list[HeldOut], remedy: str) -> None:
    failures = [capture for capture in held_out if not capture.error_m < MAX_HELD_OUT_SHARE * capture.distance_m]
    if failures:
        failures.sort(key=lambda capture: -capture.error_m / capture.distance_m)
        listed = ", ".join(f"{capture.path} by {1000 * capture.error_m:.0f} mm" for capture in failures[:5])
        raise SynLFError(f"The captures disagree: a fit to the others misses {listed}. {remedy}")
