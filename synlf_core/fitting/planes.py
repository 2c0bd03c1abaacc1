"""Depth calibration from flat targets at known distances."""

import hashlib
from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from synlf_core.calibration import Calibration
from synlf_core.calibration.polynomials import design_matrix, evaluate
from synlf_core.errors import SynLFError, naming
from synlf_core.fitting.depth_model import (
    CURVATURE_TERMS,
    DepthFit,
    Samples,
    check_distances,
    distinct_distances,
    fit_depth,
)
from synlf_core.fitting.fixed_parts import widened
from synlf_core.fitting.flat_target import measure_target
from synlf_core.fitting.lens import Lens
from synlf_core.fitting.mask_transfer import with_camera
from synlf_core.fitting.plane_distortion import clear_k1, disparity_gain, fit_k1
from synlf_core.fitting.pupil import PupilOffset, fit_pupil_offset
from synlf_core.fitting.regression import robust_fit
from synlf_core.io.images import read_image, read_image_bytes
from synlf_core.lenslet import LensletDecoder
from synlf_core.lenslet.rectification import camera_matrix

WHOLE_VIEW, MIDDLE = 0.85, 0.3  # shares of the view's width and height that are measured
SECOND_ORDER_TERMS = (3, 4, 5)  # a first-order term cannot be told from a target's tilt
MIN_CLEAR_SHARE = 0.3
MAX_DISTANCE_M = 25.0
MAX_APERTURE_M = 1.0
REMEDY = (
    "Check the distances and that focus and zoom never moved, and add captures between those distances. "
    "If they are from the housing, "
    "give --offset-m, or capture six distances or more so that it can be found."
)


@dataclass(frozen=True)
class PlaneCapture:
    samples: Samples
    """Without the target's tilt and the field curvature that is already known."""
    middle_px: float
    """The disparity in the middle of the view."""
    fills_view: bool


@dataclass(frozen=True)
class PlaneFit:
    depth: DepthFit
    found_offset_m: float | None
    """Of the entrance pupil, if the captures show one."""


def fit_planes(
    calibration: Calibration,
    planes: Sequence[tuple[Path, float]],
    offset_m: float | None = None,
    device: torch.device | str = "cpu",
) -> PlaneFit:
    """Each plane is a raw frame, and its distance in metres in the middle of the view. A slight tilt does no harm.

    `offset_m` is added to every distance. Without it, one is added only if the captures clearly show it.
    """
    distances_m = _checked_distances(planes, offset_m or 0.0)
    rounds = _by_distance(distances_m)
    known = calibration.depth.field_curvature_px if calibration.depth else ()
    decoder = LensletDecoder(calibration, device)
    captures = _measure_all(decoder, distances_m, known, calibration.mask)
    wide = _by_distance({path: distances_m[path] for path, capture in captures.items() if capture.fills_view})

    def kept(paths: Collection[Path]) -> list[PlaneCapture]:
        return [capture for path, capture in captures.items() if path not in paths]

    def samples(paths: Collection[Path] = ()) -> list[Samples]:
        return [capture.samples for capture in kept(paths)]

    camera, k1 = calibration.camera, 0.0
    assert camera
    if camera.distortion is None and len(wide) >= 3:
        k1 = clear_k1(samples(), [samples(paths) for paths in rounds], camera)
    if k1:
        camera = Lens(camera_matrix(camera), np.array([k1, 0, 0, 0, 0])).rectified_camera(decoder.size)
        calibration = with_camera(calibration, camera)
        captures = _measure_all(LensletDecoder(calibration, device), distances_m, known, calibration.mask)

    def pupil(paths: Collection[Path] = ()) -> PupilOffset:
        return fit_pupil_offset(*zip(*((each.samples.distance_m, each.middle_px) for each in kept(paths)), strict=True))

    has_offset = offset_m is None and pupil().is_clear

    def samples_without(paths: Collection[Path]) -> list[Samples]:
        shift_m = pupil(paths).offset_m if has_offset else 0.0
        k1_change = fit_k1(samples(paths), camera) - fit_k1(samples(), camera) if k1 else 0.0
        return [
            replace(
                each,
                depth_m=each.depth_m + shift_m,
                disparity_px=each.disparity_px / (1 + k1_change * disparity_gain(each, camera)),
            )
            for each in samples()
        ]

    fit = fit_depth(calibration, samples_without, rounds, SECOND_ORDER_TERMS if len(wide) >= 2 else (), REMEDY, known)
    _check_units(fit.calibration)
    if has_offset:
        return PlaneFit(replace(fit, offset_uncertainty_m=pupil().uncertainty_m), pupil().offset_m)
    return PlaneFit(fit, None)


def _by_distance(distances_m: Mapping[Path, float]) -> list[list[Path]]:
    """Retakes are left out together, or each would vouch for the other."""
    starts = distinct_distances(distances_m.values())
    group = {path: bisect_right(starts, distance_m) - 1 for path, distance_m in distances_m.items()}
    return [[path for path in group if group[path] == number] for number in range(len(starts))]


def _checked_distances(planes: Sequence[tuple[Path, float]], offset_m: float) -> dict[Path, float]:
    """Each image once, however often and under whatever names it was listed."""
    listed: dict[bytes, tuple[Path, float]] = {}
    for path, distance_m in planes:
        if not 0 < distance_m + offset_m <= MAX_DISTANCE_M:
            raise SynLFError(
                f"{path}: its distance, {distance_m + offset_m:g} m, is outside the limits of 0 to "
                f"{MAX_DISTANCE_M:g} m. Give distances and --offset-m in metres."
            )
        first, first_m = listed.setdefault(hashlib.sha256(read_image_bytes(path)).digest(), (path, distance_m))
        if first_m != distance_m:
            raise SynLFError(
                f"{path} at {distance_m:g} m is the same image as {first} at {first_m:g} m. Correct the --plane list."
            )
    distances_m = {path: distance_m + offset_m for path, distance_m in listed.values()}
    check_distances(distances_m.values())
    return distances_m


def _check_units(calibration: Calibration) -> None:
    """α over the focal length is the distance between views across the lens, which no mistake of units survives."""
    depth, camera, grid = calibration.depth, calibration.camera, calibration.grid
    assert depth and camera and grid
    aperture_m = depth.alpha / camera.fx * grid.pitch_px / grid.view_step_px
    if aperture_m > MAX_APERTURE_M:
        raise SynLFError(
            f"These distances and this focal length would need a lens {aperture_m:.1f} m wide. "
            "Give the distances in metres, and --focal-px in pixels of the depth image."
        )


def _measure_all(
    decoder: LensletDecoder, distances_m: Mapping[Path, float], curvature_px: Sequence[float], mask: np.ndarray | None
) -> dict[Path, PlaneCapture]:
    progress = tqdm(distances_m.items(), "measuring disparity", disable=None, leave=False)
    return {path: measure_plane(decoder, path, distance_m, curvature_px, mask) for path, distance_m in progress}


def measure_plane(
    decoder: LensletDecoder,
    path: Path,
    distance_m: float,
    curvature_px: Sequence[float],
    mask: np.ndarray | None,
    terms: int = CURVATURE_TERMS,
) -> PlaneCapture:
    """Over the whole view if the target fills it, else in its middle. It keeps clear of the mask.

    Its tilt is that of a surface with so many `terms`.
    """
    raw, extent = read_image(path), np.array(decoder.size[::-1])
    steps = np.stack(np.meshgrid(*2 * [np.linspace(-0.5, 0.5, 9)]), axis=-1).reshape(-1, 2)
    with naming(path):
        for share in (WHOLE_VIEW, MIDDLE):
            places_px, patch_px = (extent - 1) * (0.5 + share * steps), max(share * extent.min() / 8, 5)
            x, y = places_px.round().astype(int).T
            clear = np.ones(len(steps), bool) if mask is None else ~widened(mask, 1.5 * patch_px)[y, x]
            if clear.mean() < MIN_CLEAR_SHARE:
                continue
            places_px = places_px[clear]
            target = measure_target(decoder, raw, places_px, patch_px)
            if target.is_flat and target.weights[np.hypot(*steps[clear].T).argmin()] > 0:
                break
        else:
            raise SynLFError(
                "no flat, textured target fills the middle third of the view. "
                "Use a well lit, matt one with a fine, irregular pattern."
            )
    disparity_px = target.disparity_px - evaluate(curvature_px, places_px[:, 0], places_px[:, 1], decoder.size)
    design = design_matrix(places_px, decoder.size, terms)
    surface = robust_fit(design, disparity_px, target.weights)
    levelled_px = disparity_px - design[:, 1:3] @ surface[1:3]
    samples = Samples(path, places_px, levelled_px, np.full(len(places_px), distance_m), target.weights)
    return PlaneCapture(samples, float(surface[0]), fills_view=share == WHOLE_VIEW)
