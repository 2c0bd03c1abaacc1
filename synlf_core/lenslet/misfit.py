"""How far a frame's lenslet grid is from the calibration's, and how surely."""

import math
from dataclasses import dataclass, replace

import numpy as np

from synlf_core.lenslet.probes import Probes, Reading

MIN_LIT_PROBES = 8
MIN_RIM, MIN_MATCH = 0.6, 0.5
"""Of the white image's. A grid of another pitch or angle reaches about 0.2 of either, where it beats with ours."""
MIN_COHERENCE = 0.7
FLAT_SLOPE = 0.3
"""A micro-image with this much of the scene's gradient in it counts half."""
FINE_PITCHES = 0.1
STANDARD_ERRORS = 4.5  # about 3 true ones, as weights that favour small misses understate them
SLOPE_LEAK = 0.2
"""The share of the scene's gradient that a pixel's size and the lens's blur can make a rim seem to move by."""
UNLIKENESS_A_RIM, MAX_UNLIKENESS, MAX_LOPSIDEDNESS = 0.4, 0.05, 0.025
"""How much a real micro-image may differ in shape from the white image's, and that from a symmetric one."""
BLUR_LENSLETS = 8
"""Out of focus, neighbours err alike, so their scatter averages out only over a frame much wider than this."""
TURN_SHARE = 1 / 3
"""A rotation moves each view across its own baseline, which costs depth about this share of what a stretch does."""
CORNERS = np.array([(1, x, y) for x in (-1, 1) for y in (-1, 1)])


@dataclass(frozen=True)
class Misfit:
    """A shift that varies linearly over the frame, as a bump, a rotation or a wrong pitch gives."""

    shift_px: float
    """Where it most exceeds its doubt: in a corner, or amid the lit part of the frame."""
    stretch: float = 0.0
    """Its gradient in the steepest direction, in sensor pixels for each lenslet."""
    shift_doubt_px: float = 0.0
    stretch_doubt: float = 0.0
    """How much of each the noise and the scene could account for."""
    lost: bool = False
    """Whether it is beyond fine measurement. `shift_px` is then rough, and half a pitch if no one shift fits."""

    def less_doubt(self, share: float = 1.0) -> "Misfit":
        shift_px, stretch = self.shift_px - share * self.shift_doubt_px, self.stretch - share * self.stretch_doubt
        return Misfit(max(shift_px, 0), max(stretch, 0), lost=self.lost)


class GridGauge:
    """Frames are measured against the white image, and the white image, once, against the grid."""

    def __init__(self, probes: Probes) -> None:
        self._probes, waves = probes, probes.white_waves
        self._design = np.c_[np.ones(len(probes)), probes.places_px * (2 / probes.size_px) - 1]
        to_px = -np.linalg.pinv(probes.frequencies).T / (2 * np.pi)
        self._white_terms = np.linalg.lstsq(self._design, np.angle(waves) @ to_px, rcond=None)[0]
        # The grid was fitted to centroids, and those of lopsided spots differ a little from their phases.
        self._white_unlikeness = min(float(np.abs(self._white_terms).max()) / probes.leverage_px, MAX_LOPSIDEDNESS)
        match = waves.mean(axis=0) / np.abs(waves).mean(axis=0)
        self._white_lost = self._lost(match, 0.0) if match.real.min() < MIN_COHERENCE else None

    def measure(self, reading: Reading, usable: np.ndarray, dim: float) -> Misfit | None:
        """None if the `usable` probes cannot tell. Where their light is under `dim`, noise may hide the grid."""
        if self._white_lost:
            return self._white_lost
        probes = self._probes
        light = reading.light.clip(min=0) * usable
        typical = light @ light / max(light.sum(), 1e-6)
        weights = np.minimum(light * (3 / max(typical, 1e-6)), 1) ** 2
        if weights.sum() < MIN_LIT_PROBES:
            return None
        steepness = np.square(reading.slope / FLAT_SLOPE) @ np.ones(2)
        # Where all are steep or noisy, favouring the flattest would only pick out those that noise has moved one way.
        usual = weights.sum() / (weights @ (1 / (1 + steepness))) - 1
        weights /= 1 + steepness / (1 + 3 * usual)
        weights /= weights.sum()
        rim, match, power = weights @ reading.rim, weights @ reading.waves, weights @ np.abs(reading.waves) ** 2
        rim_noise = np.linalg.norm(weights * (reading.rim - rim))
        noise = np.sqrt((power - np.abs(match) ** 2).clip(min=0) * (weights @ weights) / 2)

        # A steep scene misleads the waves but not the rim. Flare weakens both, but leaves the waves in step.
        needed = np.minimum(MIN_MATCH, MIN_COHERENCE * np.sqrt(power))
        if rim - 3 * rim_noise > MIN_RIM or (match.real > np.maximum(needed, 4 * noise)).all():
            rough_px = self._rough_px(match)
            unlikeness = min(max(UNLIKENESS_A_RIM * abs(rim - 1), self._white_unlikeness), MAX_UNLIKENESS)
            fine = self._fit(reading, weights, float(np.abs(match).mean()), unlikeness)
            # The fine measure levels off, but the rough one must not raise an alarm alone.
            is_beyond = rough_px > FINE_PITCHES * probes.pitch_px and fine.less_doubt().shift_px > rough_px / 5
            return replace(fine, shift_px=max(rough_px, fine.shift_px)) if is_beyond else fine
        if not probes.has_white and np.median(np.abs(reading.waves[light >= typical / 3]), axis=0).min() < MIN_RIM:
            return None  # there may be no gaps between these micro-images
        if rim + 3 * rim_noise > 1 and (match.real + 3 * noise > 1).all():
            return None
        lost = self._lost(match, noise)
        return None if typical < dim and lost.shift_px == probes.pitch_px / 2 else lost

    def _rough_px(self, match: np.ndarray) -> float:
        return float(np.hypot(*np.linalg.solve(self._probes.frequencies[:2], np.angle(match[:2])))) / (2 * np.pi)

    def _lost(self, match: np.ndarray, noise: np.ndarray | float) -> Misfit:
        rough_px, pitch_px = self._rough_px(match), self._probes.pitch_px
        is_shifted = rough_px > FINE_PITCHES * pitch_px and (np.abs(match) > np.maximum(MIN_MATCH, 4 * noise)).all()
        return Misfit(min(rough_px, pitch_px / 2) if is_shifted else pitch_px / 2, lost=True)

    def _fit(self, reading: Reading, weights: np.ndarray, contrast: float, unlikeness: float) -> Misfit:
        probes, design = self._probes, self._design[: len(weights)]
        shifts_px, trust = reading.shift_px / contrast, weights
        for _ in range(2):  # a scene's edge within a micro-image makes an outlier of it
            weighted = design.T * trust
            solver = np.linalg.inv(weighted @ design + 1e-9 * np.eye(3)) @ weighted
            terms = solver @ shifts_px
            misses = np.square(shifts_px - design @ terms) @ (0.5, 0.5)
            trust = weights / (1 + misses / (3 * (trust @ misses) / trust.sum() + 1e-6)) ** 2

        # Where only part of the frame is lit, its middle is known far better than the corners.
        places, per_lenslet = np.vstack([CORNERS, weights @ design]), 2 * probes.pitch_px / probes.size_px

        def sizes(field: np.ndarray) -> np.ndarray:
            """At each place, and last that of its gradient."""
            (a, b), (c, d) = (field[1:] * per_lenslet[:, None]).tolist()
            stretch = (math.hypot(a + d, TURN_SHARE * (b - c)) + math.hypot(a - d, b + c)) / 2
            return np.append(np.hypot(*(places @ field).T), stretch)

        variances = np.append(
            np.square(places @ solver) @ misses, (np.square(solver[1:]) @ misses * per_lenslet**2).max()
        )
        even_px = probes.leverage_px * unlikeness + BLUR_LENSLETS * per_lenslet.max() * math.sqrt(weights @ misses)
        biases = probes.leverage_px * SLOPE_LEAK * sizes(solver @ reading.slope)
        biases += even_px * np.append(np.ones(len(places)), per_lenslet.max())
        found, doubts = sizes(terms + self._white_terms), np.hypot(STANDARD_ERRORS * np.sqrt(variances), biases)
        found[:-1] = np.maximum(found, sizes(terms))[:-1]  # a white image that is out of place harms depth too
        surest = int(np.argmax((found - doubts)[:-1]))
        return Misfit(*found[[surest, -1]].tolist(), *doubts[[surest, -1]].tolist())
