"""What is fixed to the camera: the part of the view that stays while the camera moves.

An edge that every frame has in one place is fixed, and one that differs between frames is the scene's. A plain area
has neither, and belongs to the camera if fixed edges enclose it.
"""

from collections.abc import Collection, Mapping
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
from scipy import ndimage

from synlf_core.errors import SynLFError

MIN_POSES, MAX_POSES = 4, 30
EDGE_BLUR_PX, WINDOW_PX = 1.0, 1.5
REACH_PX = 3
"""How far the two blurs spread an edge."""
MIN_SLOPE = 0.003
"""Per pixel, in the square root of the brightness. Less may be noise."""
MIN_SHARE_OF_TEXTURE = 0.05
MIN_SHARED, SURELY_SHARED = 0.5, 0.8
COARSE_SCALES = (3, 9)
MAX_VEILED = 0.5
MIN_SHARPNESS = 0.4
"""An edge's energy over that at the next scale: 1 for a step, and a ninth for a ramp."""
MIN_PART_SHARE, MIN_PART_PX = 0.002, 80
MAX_DOUBTFUL_SHARE = 0.01
MAX_FIXED_SHARE = 0.6
ADD_FRAMES = "Add frames from other poses, in which a patterned scene, such as newspaper, fills the view"


def find_fixed_parts(views: Mapping[Path, np.ndarray]) -> np.ndarray:
    """A boolean mask, from grey centre views. Refuses views that leave it in doubt."""
    _check_poses(views)
    energy, shared = _edge_energies(views.values(), 1)
    moving = energy - shared
    textured = energy > max(MIN_SLOPE**2, MIN_SHARE_OF_TEXTURE * np.percentile(moving, 75))
    least_px = max(MIN_PART_SHARE * energy.size, MIN_PART_PX)
    fixed = _fixed_edges(energy * textured, shared, least_px / 4)
    # A near gripper is out of focus. Its edges show only at a coarser scale, and it veils the scene's.
    veiled = moving < MAX_VEILED * np.median(moving)
    for scale in (scale for scale in COARSE_SCALES if 24 * scale <= min(energy.shape)):
        finer, (energy, shared) = shared, _edge_energies(views.values(), scale)
        coarse = _fixed_edges(energy * (energy > MIN_SLOPE**2), shared, max(least_px / 4, 10 * scale**2))
        sharp = fixed & (finer > MIN_SHARPNESS * shared) & (finer > np.median(moving))
        fixed |= coarse & veiled & ~widened(sharp, 2 * REACH_PX * scale)
    mask = _large(fixed | _enclosed(~textured, fixed), least_px)
    mask = ~_large(~mask, least_px)  # a glint moves with the light
    if mask.mean() > MAX_FIXED_SHARE:
        raise SynLFError(f"{mask.mean():.0%} of the view is the same in every frame. {ADD_FRAMES}.")
    _check_doubt(~textured & ~mask)
    return mask


def widened(mask: np.ndarray, margin_px: float) -> np.ndarray:
    return ndimage.distance_transform_cdt(~mask) <= margin_px if mask.any() else mask


def _slopes(view: np.ndarray, scale: int = 1) -> np.ndarray:
    """(2, row, column). The square root makes noise alike in dark and bright parts."""
    level = scale * np.sqrt(view.clip(min=0) / max(float(view.mean()), 1e-6))
    blur_px = scale * EDGE_BLUR_PX
    return np.array([ndimage.gaussian_filter(level, blur_px, order, mode="nearest") for order in ((0, 1), (1, 0))])


def _energy(slopes: np.ndarray, scale: int = 1) -> np.ndarray:
    return cv2.GaussianBlur(np.square(slopes).sum(axis=0), (0, 0), scale * WINDOW_PX)


def _edge_energies(views: Collection[np.ndarray], scale: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each view's own, and of what each pair of views has in common."""
    slopes, count = [_slopes(view, scale) for view in views], len(views)
    energy = np.mean([_energy(each, scale) for each in slopes], axis=0)
    return energy, (_energy(np.sum(slopes, axis=0), scale) / count - energy) / (count - 1)


def _fixed_edges(energy: np.ndarray, shared: np.ndarray, least_px: float) -> np.ndarray:
    """A scene's edges meet by chance, but only in specks. `energy` is 0 where it is mere noise."""
    share = shared / np.where(energy > 0, energy, np.inf)
    return ndimage.binary_propagation(_large(share > SURELY_SHARED, least_px), mask=share > MIN_SHARED)


def _check_poses(views: Mapping[Path, np.ndarray]) -> None:
    """A repeat would make the scene look fixed."""
    slopes = {path: _slopes(view) for path, view in views.items()}
    energies = {path: _energy(each) for path, each in slopes.items()}
    for first, second in combinations(slopes, 2):
        unchanged = _energy(slopes[first] - slopes[second]) <= 0.3 * (energies[first] + energies[second]) + MIN_SLOPE**2
        if unchanged.mean() > MAX_FIXED_SHARE:
            raise SynLFError(
                f"{first} and {second} show much the same. Leave one out, and give one frame for each pose of the arm, "
                "with a patterned scene in view."
            )


def _large(region: np.ndarray, least_px: float) -> np.ndarray:
    labels = ndimage.label(region)[0]
    return region & (np.bincount(labels.ravel()) >= least_px)[labels]


def _enclosed(plain: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    """The plain areas whose outline is mostly fixed edges."""
    labels, count = ndimage.label(plain)
    # Just beyond an edge's reach its energy fades into the noise, which is never shared.
    near_fixed = widened(fixed, REACH_PX)
    outline = plain & ndimage.binary_dilation(~plain)
    held, whole = (np.bincount(labels[part], minlength=count + 1) for part in (outline & near_fixed, outline))
    return plain & (held > 0.7 * whole)[labels]


def _check_doubt(plain: np.ndarray) -> None:
    doubtful = _large(plain, max(MAX_DOUBTFUL_SHARE * plain.size, MIN_PART_PX))
    if doubtful.any():
        y, x = np.argwhere(doubtful)[np.argmax(ndimage.distance_transform_edt(doubtful)[doubtful])]
        raise SynLFError(
            f"{doubtful.mean():.0%} of the view, around pixel ({x}, {y}), is plain in every frame and has no clear "
            f"outline, so it may be the gripper or the scene. {ADD_FRAMES} and is lighter or darker than the gripper."
        )
