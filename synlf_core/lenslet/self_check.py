"""Judging each raw frame against the calibration. It reads a small sample on the host, so no device waits for it."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from synlf_core.calibration import Depth
from synlf_core.health import CLIPPED, DARK, Health, judge_exposure
from synlf_core.lenslet.flicker import FlickerFinder
from synlf_core.lenslet.lattice import Lattice
from synlf_core.lenslet.levels import counts_ratio
from synlf_core.lenslet.misfit import GridGauge, Misfit
from synlf_core.lenslet.probes import MAX_PROBES, Probes

MIN_GLANCE, LENSLETS_A_PROBE = 128, 256
GLANCE_DOUBT = 0.6
MAX_SHIFT_PITCHES, MAX_ERROR_PERCENT = 0.08, 1.0
WARN_SHARE = 0.4
"""Of either limit. A misfit must exceed it beyond doubt, and is then judged at its full size."""
LOSS_A_PITCH = 0.2
"""The share of a disparity that is lost as the outer views slide over their micro-images' rims, as simulated."""
DIM = 0.03
RECALIBRATE = "Check that the calibration is this camera's, and run `synlf calibrate grid` again."


class Look(NamedTuple):
    levels: np.ndarray
    """Of each probe's centre, from 0 at black to 1 at clipping."""
    misfit: Misfit | None


class SelfCheck:
    """`centres_px` and `white` are in the pixels of the frames to be judged. `black` is in the calibration's counts."""

    def __init__(self, lattice: Lattice, centres_px: np.ndarray, white: np.ndarray | None, black: float) -> None:
        self._grid, self._sensor, self._black = lattice.grid, lattice.sensor, black
        self._probes = Probes(lattice, centres_px, white, black)
        self._gauge, self._flicker = GridGauge(self._probes), FlickerFinder(self._probes, white, black)
        self._glance = max(MIN_GLANCE, len(centres_px) // LENSLETS_A_PROBE)

    def row_light(self, frame: np.ndarray) -> np.ndarray | None:
        """How much of a flickering light each row got, 1 being the mean. None if it was steady."""
        return self._flicker.row_light(frame, self._black / counts_ratio(frame.itemsize, self._sensor))

    def glance(self, frame: np.ndarray) -> Look:
        """What `judge` reads first. It needs no depth, so the host can take it while a GPU works."""
        return self._look(frame, self._glance)

    def _look(self, frame: np.ndarray, count: int) -> Look:
        scale = counts_ratio(frame.itemsize, self._sensor)
        full = (self._sensor.white_level - self._black) / scale
        reading = self._probes.read(frame, self._black / scale, count)
        levels = reading.peak / full
        return Look(levels, self._gauge.measure(reading, (levels > DARK / 2) & (levels < CLIPPED), DIM * full))

    def judge(
        self,
        frame: np.ndarray,
        glance: Look,
        row_light: np.ndarray | None,
        metric: Depth | None,
        depth_m: np.ndarray | None,
    ) -> Health:
        """`depth_m` is what would be published. Only a frame that looks doubtful at a glance is read in full."""
        disparities, (levels, misfit) = _extreme_disparities(metric, depth_m), glance
        severity = self._severity(misfit.less_doubt(GLANCE_DOUBT), disparities) if misfit else math.inf
        if severity >= WARN_SHARE:
            levels, misfit = self._look(frame, MAX_PROBES)
            severity = self._severity(misfit.less_doubt(1), disparities) if misfit else math.inf
        health = replace(judge_exposure(levels), flicker=0.0 if row_light is None else float(np.ptp(row_light)) / 2)
        if misfit is None:
            if not self._probes.has_white:
                return replace(health, message=health.message or "The grid is not checked: it needs a white image.")
            cause = health.message or "Too little of the frame is well exposed. Check the light and the exposure."
            return replace(health, level="warn", message=f"No depth, as the grid is unseen. {cause}", withheld=True)
        health = replace(
            health, misfit_px=misfit.shift_px, misfit_error_percent=self._error_percent(misfit, disparities)
        )
        return health if severity < WARN_SHARE else self._alarmed(health, self._severity(misfit, disparities))

    def _alarmed(self, health: Health, severity: float) -> Health:
        cause = f"lenslet grid is {health.misfit_px:.2f} px from the calibration's"
        if health.misfit_px == self._grid.pitch_px / 2:
            cause = "frame does not show the calibration's lenslet grid"
        elif health.misfit_error_percent > 0:
            cause += f", which puts depth up to {health.misfit_error_percent:.1f}% off"
        if severity < 1:
            return replace(health, level="warn", message=f"The {cause}. Run `synlf calibrate grid` again soon.")
        return replace(health, level="error", message=f"No depth: the {cause}. {RECALIBRATE}", withheld=True)

    def _severity(self, misfit: Misfit, disparities: list[tuple[float, float]]) -> float:
        """1 at the limit."""
        if misfit.lost:
            return math.inf
        severity = misfit.shift_px / (MAX_SHIFT_PITCHES * self._grid.pitch_px)
        return max(severity, self._error_percent(misfit, disparities) / MAX_ERROR_PERCENT) if disparities else severity

    def _error_percent(self, misfit: Misfit, disparities: list[tuple[float, float]]) -> float:
        """A shift of s view steps moves every view by s·d. Where s has a gradient g, that makes d wrong by g·d²."""
        if misfit.lost or not disparities:
            return math.nan
        loss, stretch = LOSS_A_PITCH * misfit.shift_px / self._grid.pitch_px, misfit.stretch / self._grid.view_step_px
        return 100 * max((loss * abs(disparity) + stretch * disparity**2) / part for disparity, part in disparities)


def _extreme_disparities(metric: Depth | None, depth_m: np.ndarray | None) -> list[tuple[float, float]]:
    """Of the nearest and the farthest depth: the disparity, and the part of it that depends on depth."""
    if metric is None or depth_m is None:
        return []
    some_m = depth_m[::4, ::4]
    some_m = some_m[np.isfinite(some_m)]
    parts = [metric.alpha / float(z) for z in (some_m.min(), some_m.max())] if some_m.size else []
    return [(part + metric.beta, part) for part in parts]
