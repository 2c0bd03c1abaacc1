"""A window and the sky, lighting solids that stand on a floor at z = 0."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from synlf_core.simulation.paints import sample
from synlf_core.simulation.scene import Hits, Paint, Solid, rotate

TO_WINDOW = np.array([-0.45, -0.62, 0.64], np.float32)
WINDOW_LIGHT = np.array([0.70, 0.67, 0.60], np.float32)
SKY_LIGHT = np.array([0.54, 0.56, 0.60], np.float32)
SHADOW_MAP_M, SHADOW_MAP_SAMPLES = 0.72, 180  # the floor's shadows lie within a square this wide
SHADOW_RAYS = 20


def lit(solid: Solid, others: Sequence[Solid], gloss: float) -> Solid:
    """Shade a solid whose paint is its albedo. The highlight is the one seen from the lens's centre."""
    to_window = (solid.pose[:3, :3].T @ TO_WINDOW).astype(np.float32)[:, None, None]

    def paint(hits: Hits) -> np.ndarray:
        normals = hits.normals()
        points_m = rotate(solid.pose, hits.points_m) + solid.pose[:3, 3, None, None].astype(np.float32)
        sunlit = cv2.blur(_unshadowed(others, points_m, TO_WINDOW), (7, 7))
        direct = (normals * to_window).sum(0).clip(0) * sunlit
        sky = (0.85 + 0.15 * rotate(solid.pose, normals)[2]) * (1 - 0.35 * np.exp(-points_m[2].clip(0) / 0.012))
        halfway = _unit(_unit(hits.eye_m - hits.points_m) + to_window)
        highlight = gloss * sunlit * (normals * halfway).sum(0).clip(0.5) ** 40
        light = direct[..., None] * WINDOW_LIGHT + sky[..., None] * SKY_LIGHT
        return (solid.paint(hits) * light + highlight[..., None]).clip(0, 1)

    return replace(solid, paint=paint)


def shadowed_floor(albedo: Paint, solids: Sequence[Solid]) -> Paint:
    """The paint of a floor centred under the origin, with soft shadows that are traced once."""
    axis = ((np.arange(SHADOW_MAP_SAMPLES) + 0.5) / SHADOW_MAP_SAMPLES - 0.5) * SHADOW_MAP_M
    points_m = np.stack(np.broadcast_arrays(axis[None, :], axis[:, None], -1e-4), dtype=np.float32)
    # A sunflower spiral covers a disc evenly, and lifted to a hemisphere it weights the sky by the cosine.
    radius, angle = np.sqrt((np.arange(SHADOW_RAYS) + 0.5) / SHADOW_RAYS), np.arange(SHADOW_RAYS) * 2.39996
    dome = np.stack([radius * np.cos(angle), radius * np.sin(angle), np.sqrt(1 - radius**2)], 1)
    window, sky = (
        cv2.GaussianBlur(np.mean([_unshadowed(solids, points_m, ray) for ray in rays], 0), (0, 0), blur)[..., None]
        for rays, blur in ((TO_WINDOW + 0.1 * dome[::2] * (1, 1, 0), 0.8), (dome, 1.2))
    )
    light = window * TO_WINDOW[2] * WINDOW_LIGHT + (0.25 + 0.75 * sky) * SKY_LIGHT

    def paint(hits: Hits) -> np.ndarray:
        x_m, y_m = hits.points_m[:2].clip(axis[0], axis[-1]).astype(np.float32)
        return albedo(hits) * sample(light, (SHADOW_MAP_M, SHADOW_MAP_M), x_m, y_m, hits)

    return paint


def _unshadowed(solids: Sequence[Solid], points_m: np.ndarray, direction: np.ndarray) -> np.ndarray:
    clear = np.ones(points_m.shape[1:], np.float32)
    for solid in solids:
        clear[solid.intersect(points_m, direction.astype(np.float32)[:, None, None])[1]] = 0
    return clear


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt((vectors**2).sum(0))
