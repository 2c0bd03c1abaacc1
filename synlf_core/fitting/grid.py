"""The grid to a small fraction of a pixel, from the phase of its pattern in patches all over the sensor.

A phase averages every micro-image in its patch, so noise, dust, hot pixels and even a scene hardly move it.
A white image then allows a second fit, to each spot's centroid.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import ValidationError

from synlf_core.calibration import Calibration, Grid, Sensor
from synlf_core.calibration.polynomials import design_matrix, term_count
from synlf_core.errors import SynLFError
from synlf_core.fitting.micro_images import flatness, share_on_spots
from synlf_core.fitting.regression import robust_fit
from synlf_core.fitting.spectrum import NO_GRID, find_lattice
from synlf_core.lenslet.lattice import Lattice

MIN_LENSLETS_ACROSS = 12
MAX_DEGREE = 5
MAX_RESIDUAL_PITCHES = 0.07
MAX_SPOTS = 15000
MAX_SPOT_PIXELS = 40_000_000
MIN_SHARE_ON_SPOTS = 0.8  # a harmonic of the true grid has half at most, and half of the rest by noise
FINE_PITCH_PX, COARSE_PITCH_PX = 45, 110
SEARCH_STEP_TURNS = 0.15  # of phase in the frame's corners


@dataclass(frozen=True)
class GridFit:
    grid: Grid
    residual_px: float
    """The median distance from the grid to where each spot, or each patch of a scene, puts it."""


def fit_grid(light: np.ndarray, sensor: Sensor, is_white: bool) -> GridFit:
    """`light` is a grey float32 frame with black at 0 and no mosaic. Only a grid that it bears out is returned."""
    # Fine grids first, because a scene's own patterns can be the strongest at coarse pitches.
    with suppress(SynLFError, ValidationError):
        return _verified_fit(light, sensor, is_white, FINE_PITCH_PX)
    try:
        return _verified_fit(light, sensor, is_white, COARSE_PITCH_PX)
    except ValidationError:
        raise SynLFError(NO_GRID) from None


def refit_grid(light: np.ndarray, near: Lattice, max_stretch: float, max_turn_deg: float) -> Grid:
    """The regular grid of a scene, given one that is nearly right.

    A blurred checkerboard turns the phase of whole patches. So the first guess rests on the sum over the frame, and
    the fit on single spots, where the scene is flattest.
    """
    layout, frequencies = near.grid.layout, np.linalg.inv(near.basis).T
    places_px, phasors = _phasors(np.sqrt(light.clip(min=0)), frequencies)
    step = SEARCH_STEP_TURNS * near.grid.pitch_px / math.hypot(*light.shape) * 2
    stretches, turns = (np.arange(-most, most + step, step) for most in (max_stretch, math.radians(max_turn_deg)))
    changes = (stretches[:, None] + 1j * turns).reshape(-1, 1) * (frequencies @ (1, 1j))  # (candidate, wave)
    sums = []
    for change, wave in zip(changes.T, phasors, strict=True):
        across = np.exp(-2j * np.pi * np.outer(change.real, places_px[0, :, 0]))
        down = np.exp(-2j * np.pi * np.outer(change.imag, places_px[:, 0, 1]))
        sums.append((down @ wave * across).sum(axis=1))
    best = np.abs(sums).prod(axis=0).argmax()
    frequencies = frequencies + np.c_[changes[best].real, changes[best].imag]
    places_px = places_px.reshape(-1, 2)
    indices = places_px @ frequencies.T + np.angle(sums)[:, best] / (2 * np.pi)
    try:
        grid = _grid_through(indices, places_px, np.ones(len(indices)), layout, near.sensor, 1).grid
        indices, places_px, weights = _spot_centroids(light, Lattice(grid, near.sensor))
        weights = weights * flatness(light, Lattice(grid, near.sensor), indices)
        grid = _grid_through(indices, places_px, weights, layout, near.sensor, 1).grid
    except ValidationError:
        raise SynLFError(NO_GRID) from None
    if share_on_spots(light, Lattice(grid, near.sensor)) < MIN_SHARE_ON_SPOTS:
        raise SynLFError(NO_GRID)
    return grid


def _verified_fit(light: np.ndarray, sensor: Sensor, is_white: bool, max_pitch_px: float) -> GridFit:
    fit = _fit(light, sensor, is_white, max_pitch_px)
    lattice = Lattice.of(Calibration(sensor=sensor, grid=fit.grid))
    is_regular = fit.residual_px < MAX_RESIDUAL_PITCHES * fit.grid.pitch_px
    if not is_regular or share_on_spots(light, lattice) < MIN_SHARE_ON_SPOTS:
        raise SynLFError(NO_GRID)
    return fit


def _fit(light: np.ndarray, sensor: Sensor, is_white: bool, max_pitch_px: float) -> GridFit:
    image = np.sqrt(light.clip(min=0))  # so that highlights do not outvote the rest
    layout, frequencies = find_lattice(image, max_pitch_px)
    if min(image.shape) * np.linalg.norm(frequencies[0]) < MIN_LENSLETS_ACROSS:
        raise SynLFError(f"the image is under {MIN_LENSLETS_ACROSS} lenslets across. Give the whole raw frame.")
    # A hexagonal lattice has a third wave as strong as those of i and j: that of i + j.
    waves = np.array([(1, 0), (0, 1), (1, 1)][: 3 if layout == "hex" else 2])
    for _ in range(2):
        places_px, phasors = _phasors(image, waves @ frequencies)
        frequencies = frequencies + np.linalg.pinv(waves) @ _phase_slopes(places_px, phasors)
    places_px, phasors = _phasors(image, waves @ frequencies)
    places_px, phasors = places_px.reshape(-1, 2), phasors.reshape(len(waves), -1)

    strength = np.abs(phasors).min(axis=0)
    weights = (strength / max(np.percentile(strength, 75), 1e-9)).clip(max=1) ** 2
    design = design_matrix(places_px, image.shape, term_count(3))
    turns = np.stack([_unwrap(wave, design, weights) for wave in phasors], axis=1)
    if layout == "hex":
        turns[:, 2] -= np.round(np.median(turns @ (-1, -1, 1)))
    indices = places_px @ frequencies.T + turns @ np.linalg.pinv(waves).T

    # A scene shifts the light within its micro-images, which a free distortion would follow.
    fit = _grid_through(indices, places_px, weights, layout, sensor, MAX_DEGREE if is_white else 1)
    if is_white:
        fit = _grid_through(*_spot_centroids(light, Lattice(fit.grid, sensor)), layout, sensor, MAX_DEGREE)
    return fit


def _phasors(image: np.ndarray, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The patches' centres (row, column, 2), and each wave's complex amplitude in them (wave, row, column)."""
    width = max(6 / np.linalg.norm(frequencies[0]), min(image.shape) / 16)
    centres, windows = [], []
    for length in image.shape:
        centres.append(np.linspace(width / 2, length - 1 - width / 2, min(round(3 * length / width), 48)))
        from_centre = (np.arange(length)[:, None] - centres[-1]) / width
        windows.append(np.cos(np.pi * from_centre.clip(-0.5, 0.5)) ** 4)
    phasors = []
    for frequency in frequencies:
        down, across = (
            (window * np.exp(-2j * np.pi * cycles * np.arange(len(window)))[:, None]).astype(np.complex64)
            for window, cycles in zip(windows, frequency[::-1], strict=True)
        )
        phasors.append(down.T @ (image @ across.view(np.float32)).view(np.complex64))
    return np.stack(np.meshgrid(centres[1], centres[0]), axis=-1), np.array(phasors, complex)


def _phase_slopes(places_px: np.ndarray, phasors: np.ndarray) -> np.ndarray:
    """(wave, 2): by how much each frequency is off."""
    across = (phasors[:, :, 1:] * phasors[:, :, :-1].conj()).sum(axis=(1, 2))
    down = (phasors[:, 1:] * phasors[:, :-1].conj()).sum(axis=(1, 2))
    return np.angle(np.stack([across, down], axis=1)) / (2 * np.pi * (places_px[1, 1] - places_px[0, 0]))


def _unwrap(phasors: np.ndarray, design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The phases in turns, each on the branch nearest a smooth surface through them all."""
    surface = np.full(len(phasors), np.angle(phasors.sum()))
    for _ in range(4):
        phases = surface + np.angle(phasors * np.exp(-1j * surface))
        surface = design @ robust_fit(design, phases, weights)
    return phases / (2 * np.pi)


def _spot_centroids(light: np.ndarray, lattice: Lattice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A sample of lenslets' indices, their spots' centroids, and weights that discount the dark ones."""
    radius_px = lattice.grid.pitch_px / 2
    indices = np.random.default_rng(0).permutation(lattice.covering_indices().reshape(-1, 2))[: 4 * MAX_SPOTS]
    centres_px = lattice.to_sensor(indices)
    reach = math.ceil(1.15 * radius_px + 1)
    inside = ((centres_px >= reach) & (centres_px <= np.array(light.shape[::-1]) - 1 - reach)).all(axis=1)
    most = min(MAX_SPOTS, MAX_SPOT_PIXELS // (2 * reach + 1) ** 2)
    indices, centres_px = indices[inside][:most], centres_px[inside][:most]

    near, anchors = np.arange(-reach, reach + 1), centres_px.round().astype(int)
    patches = light[anchors[:, 1, None, None] + near[:, None], anchors[:, 0, None, None] + near].clip(min=0)
    steps, shifts = near.astype(np.float32), (centres_px - anchors).astype(np.float32)
    for _ in range(6):
        x, y = steps - shifts[:, :1], steps - shifts[:, 1:]
        spots = patches * (radius_px + 0.5 - np.sqrt(x[:, None] ** 2 + y[..., None] ** 2)).clip(0, 1)
        totals = spots.sum(axis=(1, 2)) + 1e-6
        shifts += np.c_[(spots.sum(axis=1) * x).sum(axis=1), (spots.sum(axis=2) * y).sum(axis=1)] / totals[:, None]
    return indices, anchors + shifts, (3 * totals / np.percentile(totals, 90)).clip(max=1) ** 2


def _grid_through(
    indices: np.ndarray,
    places_px: np.ndarray,
    weights: np.ndarray,
    layout: Literal["rect", "hex"],
    sensor: Sensor,
    max_degree: int,
) -> GridFit:
    """The grid that puts these fractional lattice indices at these places, with no more distortion than they show."""
    indices = indices - indices.mean(axis=0).round()
    along_row, _, origin_px = robust_fit(np.c_[indices, np.ones(len(indices))], places_px, weights)
    grid = Grid(
        layout=layout,
        pitch_px=round(float(np.hypot(*along_row)), 6),
        rotation_deg=round(float(np.degrees(np.arctan2(along_row[1], along_row[0]))), 6) + 0.0,
        origin_px=origin_px.round(4).tolist(),
    )
    regular_px = Lattice(grid, sensor).to_sensor(indices)
    shifts_px = places_px - regular_px
    design = design_matrix(regular_px, (sensor.height_px, sensor.width_px), term_count(max_degree))

    # Neighbours err alike, so the degree is judged on whole blocks left out.
    block = (places_px * 5 // (sensor.width_px, sensor.height_px)) @ (1, 2) % 5
    errors_px = []
    for degree in range(1, max_degree + 1):
        terms, misses_px = design[:, : term_count(degree)], np.empty_like(shifts_px)
        for out in (block == number for number in range(5)):
            misses_px[out] = terms[out] @ robust_fit(terms, shifts_px, weights * ~out) - shifts_px[out]
        errors_px.append(np.average(np.hypot(*misses_px.T), weights=weights))
    terms = design[:, : term_count(1 + int(np.argmax(errors_px <= 1.03 * np.min(errors_px) + 0.005)))]

    coefficients = robust_fit(terms, shifts_px, weights).round(4) + 0.0
    grid = grid.replace(distortion_x_px=coefficients[:, 0].tolist(), distortion_y_px=coefficients[:, 1].tolist())
    return GridFit(grid, float(np.median(np.hypot(*(terms @ coefficients - shifts_px)[weights > 0.25].T))))
