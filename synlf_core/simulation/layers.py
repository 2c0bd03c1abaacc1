"""A scene made ready for millions of rays: one shaded, prefiltered relief for each solid.

Surfaces are diffuse and solids convex, so a solid looks the same from the whole aperture and needs shading only once.
A pixel gathers a bundle of rays, as wide as its lenslet on the focal plane and as its patch of the aperture at the
lens. Each relief is filtered by that bundle's cross-section, so one ray a pixel gives the integral with no aliasing.
Across a defocused outline that is an approximation, good to about 5% of full scale.

Image positions are those of an ideal pinhole at the lens's centre, in lenslets from the axis.
"""

from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import permutations

import cv2
import numpy as np

from synlf_core.simulation.optics import Optics, Rays
from synlf_core.simulation.scene import Hits, Scene, Solid, pinhole_rays, trace_depth

SAMPLES_PER_LENSLET = 3  # along each axis
INTERSECTION_STEPS = 3  # each shrinks the miss by the view's offset times the disparity's slope, usually under 0.1
BLUR_MARGIN_LENSLETS = 6


@dataclass(frozen=True)
class Layer:
    corner: tuple[int, int]
    """The first sample's column and row, counted in samples from the axis."""
    inverse_depth: np.ndarray
    hit: np.ndarray
    rgba: np.ndarray
    """Premultiplied by coverage."""

    def paint_over(self, radiance: np.ndarray, rays: Rays) -> None:
        """Intersect the rays with the relief, and put what they meet in front of `radiance` (row, column, 4)."""
        nearest, farthest = self.inverse_depth[::8, ::8].max(), self.inverse_depth[::8, ::8].min()
        reach = rays.largest_shift(farthest, nearest)
        low, high = np.divide(self.corner, SAMPLES_PER_LENSLET), self.end / SAMPLES_PER_LENSLET
        if (rays.bounds[1] + reach < low).any() or (rays.bounds[0] - reach > high).any():
            return
        x, y = rays.x * SAMPLES_PER_LENSLET - self.corner[0], rays.y * SAMPLES_PER_LENSLET - self.corner[1]
        at = x, y
        for _ in range(INTERSECTION_STEPS):
            inverse_depth = cv2.remap(self.inverse_depth, *at, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            defocus = (inverse_depth - rays.inverse_focus) * SAMPLES_PER_LENSLET
            at = x + rays.parallax_x * defocus, y + rays.parallax_y * defocus
        seen = cv2.remap(self.rgba, *at, cv2.INTER_LINEAR)
        radiance *= cv2.merge([1 - seen[..., 3]] * 4)
        radiance += seen

    @property
    def end(self) -> np.ndarray:
        return np.add(self.corner, self.hit.shape[::-1])

    def hides(self, other: "Layer") -> bool:
        low, high = np.maximum(self.corner, other.corner), np.minimum(self.end, other.end)
        if (low >= high).any():
            return False
        mine, theirs = (
            tuple(slice(low[i] - layer.corner[i], high[i] - layer.corner[i]) for i in (1, 0)) for layer in (self, other)
        )
        both = self.hit[mine] & other.hit[theirs]
        return (self.inverse_depth[mine] - other.inverse_depth[theirs])[both].sum() > 0


def layers_back_to_front(scene: Scene, camera_pose: np.ndarray, optics: Optics) -> list[Layer]:
    low, high = optics.field_bounds
    depth_m = trace_depth(scene, camera_pose, *(np.linspace(low, high, 48).T / optics.focal_lenslets))
    disparity = np.abs(optics.alpha / depth_m + optics.beta).max() + abs(optics.field_curvature_px)
    margin = min(disparity * optics.pitch_px / 2, max(optics.lenslets)) + BLUR_MARGIN_LENSLETS
    found = (_layer(solid, camera_pose, optics, low - margin, high + margin) for solid in scene)
    layers = [layer for layer in found if layer]
    order: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(layers)), ()))
    for front, back in permutations(range(len(layers)), 2):
        if layers[front].hides(layers[back]):
            order.add(front, back)
    return [layers[index] for index in order.static_order()]


def _layer(solid: Solid, camera_pose: np.ndarray, optics: Optics, low: np.ndarray, high: np.ndarray) -> Layer | None:
    corners = np.linalg.inv(camera_pose) @ solid.corners_m
    if corners[2].min() > 0:
        outline = optics.focal_lenslets * corners[:2] / corners[2]
        margin = BLUR_MARGIN_LENSLETS + np.abs(optics.alpha / corners[2] + optics.beta).max() / 2
        low, high = np.maximum(low, outline.min(1) - margin), np.minimum(high, outline.max(1) + margin)
    columns, rows = (
        np.arange(int(a * SAMPLES_PER_LENSLET), int(b * SAMPLES_PER_LENSLET)) for a, b in zip(low, high, strict=True)
    )
    x, y = columns / np.float32(SAMPLES_PER_LENSLET), rows / np.float32(SAMPLES_PER_LENSLET)
    rays = pinhole_rays(camera_pose, x / optics.focal_lenslets, y / optics.focal_lenslets)
    depth_m, hit = solid.intersect(*rays)
    if not hit.any():
        return None
    seen_m = depth_m[hit]
    depth_m = depth_m.clip(seen_m.min(), seen_m.max())
    eye_m, directions = solid.to_own_frame(*rays)
    spacing_m = float(np.median(seen_m[::7])) / (optics.focal_lenslets * SAMPLES_PER_LENSLET)
    rgba = cv2.cvtColor(solid.paint(Hits(solid, eye_m + depth_m * directions, eye_m, spacing_m)), cv2.COLOR_RGB2RGBA)
    rgba[~hit] = 0
    inverse_depth = 1 / depth_m
    disparity = optics.alpha * (inverse_depth - optics.inverse_focus(x[None, :], y[:, None]))
    return Layer((int(columns[0]), int(rows[0])), inverse_depth, hit, _integrate_bundle(rgba, np.abs(disparity)))


def _integrate_bundle(rgba: np.ndarray, defocus_lenslets: np.ndarray) -> np.ndarray:
    """Filter by a box of one lenslet, and by a box of the pixel's patch of aperture: as wide as the disparity."""
    integral = np.zeros_like(rgba)
    for width in range(int(defocus_lenslets.min()), int(defocus_lenslets.max()) + 2):
        kernel = np.convolve(_box(1), _box(width))
        weight = np.maximum(1 - np.abs(defocus_lenslets - width), 0).astype(np.float32)
        blurred = cv2.sepFilter2D(rgba, -1, kernel, kernel, borderType=cv2.BORDER_REPLICATE)
        cv2.accumulateProduct(blurred, cv2.merge([weight] * 4), integral)
    return integral


def _box(width_lenslets: int) -> np.ndarray:
    width = max(width_lenslets * SAMPLES_PER_LENSLET, 1)
    taps = np.minimum((width + 1) / 2 - np.abs(np.arange(-(width // 2), width // 2 + 1)), 1)
    return taps / taps.sum()
