"""A scattered sample of micro-images, each reduced to a few numbers by weights made once from the white image."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from synlf_core.lenslet.lattice import Lattice

MAX_PROBES = 2048
MAX_SAMPLES_ACROSS = 18
MIN_WHITE_CONTRAST = 0.02
MIN_WHITE_SHARE = 0.1  # an image circle may leave the corners black
RIM_EMPHASIS = 0.3
"""A scene disturbs a pixel in proportion to its light, so the dim rim is trusted more, down to this share."""


class Reading(NamedTuple):
    """One row for each probe."""

    peak: np.ndarray
    """The level of its centre, in the frame's counts above black."""
    light: np.ndarray
    """Its mean level, in the same counts."""
    shift_px: np.ndarray
    """(x, y) from where the white image has its rim to where the frame has. It is linear up to about a pixel."""
    slope: np.ndarray
    """(x, y): the scene's gradient across it, as a share of its light for each pitch."""
    rim: np.ndarray
    """How much of the white image's rim it shows: 1 in place, and less the farther it has moved."""
    tilt: np.ndarray
    """How much brighter its lower half is than its upper half, as a share of its light."""
    waves: np.ndarray
    """Complex, for each direction of the lattice: the pattern's strength over the white image's, and its phase."""


class Probes:
    """`centres_px` and `white` are in the pixels of the frames to be read. `black` is in the white image's counts."""

    def __init__(self, lattice: Lattice, centres_px: np.ndarray, white: np.ndarray | None, black: float) -> None:
        pitch_px, size = lattice.grid.pitch_px, (lattice.sensor.width_px, lattice.sensor.height_px)
        self.pitch_px, self.size_px = pitch_px, np.array(size)
        self._step = math.ceil(pitch_px / MAX_SAMPLES_ACROSS) // 2 * 2 + 1  # odd, to meet every colour of a mosaic
        steps = round(pitch_px / 2 / self._step)
        self._reach, rimmed = steps * self._step, (steps + 1) * self._step
        centres_px = centres_px[np.random.default_rng(0).permutation(len(centres_px))[: 2 * MAX_PROBES]]
        centres_px = centres_px[((centres_px >= rimmed) & (centres_px <= self.size_px - 1 - rimmed)).all(axis=1)]
        anchors = centres_px.round().astype(np.intp)
        near = np.arange(-rimmed, rimmed + 1, self._step)
        # A point (x, y) is x + iy, from the micro-image's centre.
        points = ((near + 1j * near[:, None]) + ((anchors - centres_px) @ (1, 1j))[:, None, None]).astype(np.complex64)

        hexagonal = lattice.grid.layout == "hex"
        self.frequencies = np.array([(1, 0), (0, 1), (1, 1)][: 2 + hexagonal]) @ np.linalg.inv(lattice.basis).T
        """(wave, 2), in cycles a pixel."""
        turns = np.radians(lattice.grid.rotation_deg + np.array([0, 60, 120] if hexagonal else [0, 90]))
        from_gap_px = pitch_px / 2 - np.max([np.abs((points * np.complex64(np.exp(-1j * t))).real) for t in turns], 0)
        cell = _inner((from_gap_px / self._step + 0.5).clip(0, 1))
        cell /= cell.sum(axis=1, keepdims=True)
        phases = 2 * np.pi * (_inner(points)[..., None] * (self.frequencies @ (1, -1j)).astype(np.complex64)).real
        waves = np.cos(phases) - 1j * np.sin(phases)
        waves = (waves - (cell[..., None] * waves).sum(axis=1, keepdims=True)) * cell[..., None]

        self.has_white = False
        """Whether the calibration says what a micro-image looks like. If not, it is taken to be a disc."""
        if white is not None:
            spots = _without_mosaic(_patches(white, anchors, rimmed, self._step) - black, anchors)
            self.has_white = bool(_strength(_inner(spots), cell, waves).min() > MIN_WHITE_CONTRAST)
        if not self.has_white:
            spots = ((0.47 * pitch_px - np.abs(points)) / (0.15 * pitch_px) + 0.5).clip(0, 1)
        waves /= _strength(_inner(spots), cell, waves)
        light = (_inner(spots) * cell).sum(axis=1)
        chosen = np.flatnonzero(light >= MIN_WHITE_SHARE * np.percentile(light, 90))[:MAX_PROBES]
        points, cell, waves, spots = _inner(points[chosen]), cell[chosen], waves[chosen], spots[chosen]
        spots /= light[chosen, None, None].clip(min=1e-6)

        self.places_px, self._anchors = centres_px[chosen], anchors[chosen]
        self.white_waves = np.einsum("ps,psw->pw", _inner(spots), waves)
        """A `Reading`'s waves in the white image itself."""
        centre = np.abs(points) <= np.sort(np.abs(points), axis=1)[:, 3:4]
        tilt = cell * np.sign(points.imag)
        tilt -= cell * (tilt * _inner(spots)).sum(axis=1, keepdims=True)
        parts = [centre / centre.sum(axis=1, keepdims=True), cell, tilt, *_rim_weights(spots, points / pitch_px, cell)]
        parts += [part for wave in waves.transpose(2, 0, 1) for part in (wave.real, wave.imag)]
        self._weights = np.stack(parts, axis=1, dtype=np.float32)
        self.leverage_px = self._step * float(np.median(np.abs(self._weights[:, 3] * _inner(spots)).sum(axis=1)))
        """The most that `shift_px` moves if each pixel is off by its own light. Sharp rims make it small."""
        self._tilt_by_row = (tilt * _inner(spots)).reshape(len(chosen), 2 * steps + 1, -1).sum(axis=2)

    def __len__(self) -> int:
        return len(self._anchors)

    def read(self, frame: np.ndarray, black: float, count: int = MAX_PROBES) -> Reading:
        """The first `count` probes, which are a fair sample of them all."""
        patches = _patches(frame, self._anchors[:count], self._reach, self._step)
        patches -= black
        sums = (self._weights[:count] @ patches.reshape(len(patches), -1, 1))[..., 0]
        shares = sums[:, 2:] / sums[:, 1:2].clip(min=0.05)
        return Reading(
            peak=sums[:, 0],
            light=sums[:, 1],
            tilt=shares[:, 0],
            shift_px=shares[:, 1:3] * self._step,
            slope=shares[:, 3:5],
            rim=shares[:, 5],
            waves=shares[:, 6::2] + 1j * shares[:, 7::2],
        )

    def tilt_under(self, row_light: np.ndarray, count: int) -> np.ndarray:
        """The first probes' `tilt` for a blank scene, when the sensor's rows get this light."""
        rows = self._anchors[:count, 1:] + np.arange(-self._reach, self._reach + 1, self._step)
        return (self._tilt_by_row[:count] * row_light[rows]).sum(axis=1) / row_light[rows].mean(axis=1)


def green(image: np.ndarray) -> np.ndarray:
    """The one channel of a mono image or a mosaic, or the green of an RGB one."""
    return image if image.ndim == 2 else image[..., image.shape[2] // 2]


def _patches(image: np.ndarray, anchors: np.ndarray, reach: int, step: int) -> np.ndarray:
    windows = sliding_window_view(green(image), (2 * reach + 1,) * 2)[..., ::step, ::step]
    return windows[anchors[:, 1] - reach, anchors[:, 0] - reach].astype(np.float32)


def _inner(patches: np.ndarray) -> np.ndarray:
    """(probe, sample): all but the outermost samples, which serve only for derivatives."""
    return patches[:, 1:-1, 1:-1].reshape(len(patches), -1)


def _without_mosaic(spots: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Evens out the four colour sites of a white image."""
    y, x = np.indices(spots.shape[1:])
    sites = 2 * ((anchors[:, 1, None, None] + y) % 2) + (anchors[:, 0, None, None] + x) % 2
    means = np.bincount(sites.ravel(), spots.ravel()) / np.bincount(sites.ravel())
    return spots / means.clip(min=1e-6).astype(np.float32)[sites]


def _strength(spots: np.ndarray, cell: np.ndarray, waves: np.ndarray) -> np.ndarray:
    return np.abs(np.einsum("ps,psw->pw", spots, waves)).sum(axis=0) / max(float((spots * cell).sum()), 1e-6)


def _rim_weights(spots: np.ndarray, points: np.ndarray, cell: np.ndarray) -> list[np.ndarray]:
    """Those of a `Reading`'s shift (in samples), slope and rim: least squares, beside a smooth scene of any colour.

    A centroid would not do: out of focus, a scene's own gradient moves it by pixels.
    """
    spot, x, y = _inner(spots), points.real, points.imag
    moved = [spots[:, 1:-1, :-2] - spots[:, 1:-1, 2:], spots[:, :-2, 1:-1] - spots[:, 2:, 1:-1]]
    row_sign, column_sign = (-1) ** np.indices(moved[0].shape[1:], np.float32).reshape(2, -1)
    scenes = [x, y, 1, x * x, x * y, y * y, row_sign, column_sign, row_sign * column_sign]
    terms = [*(each.reshape(spot.shape) / 2 for each in moved), *(spot * scene for scene in scenes), np.ones_like(spot)]
    design = np.stack(terms, axis=1, dtype=np.float32)
    weighted = design * (cell / (spot**2 + RIM_EMPHASIS**2))[:, None]
    normal = (weighted @ design.transpose(0, 2, 1)).astype(float) + 1e-7 * np.eye(len(terms))
    *shift_and_slope, between = (np.linalg.inv(normal)[:, [0, 1, 2, 3, -1]] @ weighted).transpose(1, 0, 2)
    return [*shift_and_slope, cell - between]
