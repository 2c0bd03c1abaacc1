"""The disparity of a flat target, measured from the views themselves, so that no calibration depends on a network."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft, ndimage

from synlf_core.calibration.polynomials import design_matrix, evaluate, term_count
from synlf_core.fitting.regression import robust_fit
from synlf_core.lenslet import LensletDecoder
from synlf_core.lightfield import CENTRE

# Views out to this radius, blurred by this much: each stage brings the surface within reach of the next.
STAGES = ((1, 3.0), (1, 2.0), (2, 1.5), (7, 1.5), (7, 1.0), (7, 1.0))
MIN_AGREEMENT = 0.6
MAX_ROUGHNESS_PX = 0.1
DEFOCUS_PER_DISPARITY = 0.25  # a view gathers light from its whole step across the aperture
MAX_SHIFT_SHARE = 0.2  # of the view; farther views overlap the centre too little


@dataclass(frozen=True)
class TargetDisparity:
    disparity_px: np.ndarray
    """At each place asked for."""
    weights: np.ndarray
    """1 where there is ample texture, and 0 where the views do not agree on any."""
    is_flat: bool
    """Whether nearly all the places were measured, and lie on one smooth surface."""


def measure_target(decoder: LensletDecoder, raw: np.ndarray, places_px: np.ndarray, patch_px: float) -> TargetDisparity:
    """The target must reach about `patch_px` beyond the places (place, 2)."""
    star = [(u, v) for u, v in decoder.offsets if u * v == 0 or abs(u) == abs(v)]
    views, offsets, size = decoder.decode(raw, star).views[:, 0].cpu().numpy(), np.array(star), decoder.size
    radii = np.abs(offsets).max(axis=1)
    design = design_matrix(places_px, size, term_count(2))
    x, y = np.meshgrid(*(np.arange(length, dtype=np.float32) for length in size[::-1]))
    region = cv2.fillConvexPoly(np.zeros(size, np.float32), cv2.convexHull(places_px.round().astype(np.int32)), [1])

    surface = np.zeros(design.shape[1])
    surface[0] = _best_shift(views[star.index(CENTRE)], views[radii == 1], offsets[radii == 1], region)
    shift_px = max(abs(surface[0]), 1)
    defocus_px, max_radius = DEFOCUS_PER_DISPARITY * shift_px, max(MAX_SHIFT_SHARE * min(size) / shift_px, 1)
    for radius, blur_px in STAGES:
        guess = evaluate(surface.tolist(), x, y, size).astype(np.float32)
        near = radii <= min(radius, max_radius)
        maps = _gauss_newton_maps(
            [_band(view, max(blur_px, defocus_px)) for view in views[near]], offsets[near], guess, x, y
        )
        pull, stiffness, shared, total = (
            _patch_means(image, places_px, max(patch_px, 5 * defocus_px)) for image in maps
        )
        disparity_px = design @ surface + pull / (stiffness + 1e-12)
        weights = (stiffness / (np.median(stiffness) + 1e-12)).clip(max=1) + 1e-9
        terms = term_count(1 if radius == 1 else 2)
        surface[:terms] = robust_fit(design[:, :terms], disparity_px, weights)

    weights *= (shared > MIN_AGREEMENT * total) & (total > 1e-9)
    on_surface = np.abs(design @ surface - disparity_px) < MAX_ROUGHNESS_PX * max(defocus_px, 1)
    measured = weights > 0
    is_flat = measured.mean() > 0.4 and on_surface[measured].mean() > 0.9 and measured[stiffness > 0].mean() > 0.8
    return TargetDisparity(disparity_px, weights * on_surface, bool(is_flat))


def _band(view: np.ndarray, blur_px: float) -> np.ndarray:
    """Without the finest detail, which is aliased, and the coarsest, which vignetting changes."""
    return cv2.GaussianBlur(view, (0, 0), blur_px) - cv2.GaussianBlur(view, (0, 0), 3 * blur_px)


def _best_shift(centre: np.ndarray, views: np.ndarray, offsets: np.ndarray, region: np.ndarray) -> float:
    """The whole disparity at which the region best matches the neighbouring views."""
    region = cv2.GaussianBlur(region, (0, 0), min(region.shape) / 30)
    template = fft.rfft2(_band(centre, 1.5) * region).conj()
    reach = min(min(region.shape) // 4, 64)
    shifts = np.arange(-reach, reach + 1)
    scores = [
        fft.irfft2(template * fft.rfft2(_band(view, 1.5)), region.shape)[-v * shifts, -u * shifts]
        for view, (u, v) in zip(views, offsets, strict=True)
    ]
    return float(shifts[np.sum(scores, axis=0).argmax()])


def _gauss_newton_maps(
    views: list[np.ndarray], offsets: np.ndarray, disparity: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Per pixel: a step's numerator and denominator, then the energy that the views share, and that they have."""
    warped = np.array(
        [
            cv2.remap(view, x - u * disparity, y - v * disparity, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for view, (u, v) in zip(views, offsets.tolist(), strict=True)
        ]
    )
    mean = warped.mean(axis=0)
    slope_y, slope_x = np.gradient(mean)
    along_u, along_v = np.tensordot(offsets.T.astype(np.float32), warped, 1)
    # Near the border the outer views look beyond the sensor.
    from_border = np.minimum(np.minimum(x, x[0, -1] - x), np.minimum(y, y[-1, 0] - y))
    seen = from_border > 4 + offsets.max() * np.abs(disparity)
    pull, stiffness = (
        along_u * slope_x + along_v * slope_y,
        (slope_x**2 + slope_y**2) * float((offsets[:, 0] ** 2).sum()),
    )
    return pull * seen, stiffness * seen, mean**2 * seen, (warped**2).mean(axis=0) * seen


def _patch_means(image: np.ndarray, places_px: np.ndarray, patch_px: float) -> np.ndarray:
    box = (2 * round(patch_px / 2) + 1,) * 2
    return ndimage.map_coordinates(
        cv2.blur(cv2.blur(image, box), box), places_px.T[::-1], float, order=1, mode="nearest"
    )
