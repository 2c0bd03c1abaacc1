"""Flat calibration targets. Their frame is the image's: x right, y down, the origin in the middle.

So `pose((0, 0, z))` stands one upright and square to a camera at the origin.
"""

import cv2
import numpy as np

from synlf_core.simulation.paints import flat, noise
from synlf_core.simulation.scene import Paint, Scene, Solid

SHEET_M = 1e-6  # thick enough to have a face, thin enough to be at its pose
WALL_M = 100.0


def textured_plane(plane_pose: np.ndarray, seed: int = 0, tile_m: float = 0.25) -> Scene:
    """A wall that fills the view, with mottled colour at every scale from `tile_m` down to a 512th of it."""
    rng = np.random.default_rng(seed)
    grey, *tints = (noise(rng, (512, 512)) for _ in range(4))
    texture = (0.5 + 0.16 * grey[..., None] + 0.03 * np.dstack(tints)).clip(0.03, 1)
    return [_sheet(plane_pose, (WALL_M, WALL_M), flat(texture, (tile_m, tile_m)))]


def image_plane(image: np.ndarray, width_m: float, plane_pose: np.ndarray) -> Scene:
    """A print of a grey or RGB image (integers at full scale, or floats to 1). Add it to a scene for a background."""
    texture = (image / (np.iinfo(image.dtype).max if image.dtype.kind == "u" else 1)).astype(np.float32)
    size_m = width_m, width_m * image.shape[0] / image.shape[1]
    paint = flat(cv2.cvtColor(texture, cv2.COLOR_GRAY2RGB) if texture.ndim == 2 else texture, size_m)
    return [_sheet(plane_pose, size_m, paint)]


def _sheet(plane_pose: np.ndarray, size_m: tuple[float, float], paint: Paint) -> Solid:
    return Solid("box", (*size_m, SHEET_M), plane_pose, paint)
