"""A small light-field renderer for stacks of flat layers. It shares no code with PG-LF or training.

Paints and outlines are functions of (x, y): centre-view pixels, counted from the image's middle.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

Field = Callable[[np.ndarray, np.ndarray], np.ndarray]
FULL_DEFOCUS = 0.37
"""The paper's camera: a view's blur, as a sigma over the disparity."""


@dataclass(frozen=True)
class Camera:
    alpha: float
    beta: float
    min_m: float
    max_m: float
    reach: int
    """3 for 7x7 views."""
    defocus: float = 0.0
    """From 0 for pinhole views to 1 for the paper's camera."""
    full_well: float = 10_000
    size: tuple[int, int] = (128, 160)
    blur_px: float = 0.45
    outer_blur_px: float = 0.0
    """This and the next two are what the outermost views suffer. They grow as the radius squared."""
    outer_contrast_loss: float = 0.0
    outer_veil: float = 0.0

    def disparity(self, depth_m):
        return self.alpha / depth_m + self.beta

    def depth_m(self, disparity):
        return self.alpha / (disparity - self.beta)

    def pixels(self, margin=0, fineness=1):
        y, x = (np.arange((side + 2 * margin) * fineness, dtype=np.float32) for side in self.size)
        return (x - x.mean())[None] / fineness, (y - y.mean())[:, None] / fineness


def everywhere(x, y):
    return np.ones(np.broadcast_shapes(x.shape, y.shape), bool)


@dataclass(frozen=True)
class Layer:
    depth_m: float
    paint: Field
    outline: Field = everywhere
    slope: tuple[float, float] = (0.0, 0.0)
    """The disparity's change for each pixel in x and y."""
    opacity: Field = everywhere
    """Inside the outline, which is the true surface however clear it is."""
    mirrored: "Layer | None" = None
    """A virtual image, seen only inside the outline. Its light adds to the paint's."""


def true_depth(camera, layers):
    """Layers are listed from far to near."""
    (x, y), depth_m = camera.pixels(), np.full(camera.size, np.nan)
    for layer in layers:
        disparity = camera.disparity(layer.depth_m) + layer.slope[0] * x + layer.slope[1] * y
        depth_m = np.where(layer.outline(x, y), camera.depth_m(disparity), depth_m)
    return depth_m


def _seen_from(offsets, camera, layer):
    """The layer's light and its cover, each (view, row, column). Defocus is that of the layer's middle."""
    disparity, slope = camera.disparity(layer.depth_m), np.array(layer.slope)
    sigma_px = np.hypot(camera.blur_px, FULL_DEFOCUS * camera.defocus * disparity)
    fineness = 4 if sigma_px < 1.5 else 2
    margin = int(camera.reach * (abs(disparity) + abs(slope).sum() * max(camera.size)) + 3 * sigma_px + 2)
    x, y = camera.pixels(margin, fineness)
    cover = layer.outline(x, y) * layer.opacity(x, y)
    canvas = cv2.merge([np.float32(cover * layer.paint(x, y)), np.float32(cover)])
    canvas = cv2.GaussianBlur(canvas, (0, 0), sigma_px * fineness)
    middle, canvas_middle = ((np.array(shape[::-1]) - 1) / 2 for shape in (camera.size, cover.shape))
    views = []
    for offset in np.array(offsets):
        linear = (np.eye(2) - np.outer(offset, slope)) / fineness
        to_view = np.column_stack([linear, middle - offset * disparity - linear @ canvas_middle])
        views.append(cv2.warpAffine(canvas, to_view, camera.size[::-1], borderMode=cv2.BORDER_REPLICATE))
    return np.moveaxis(np.stack(views), -1, 0)


def render(camera, layers, offsets, rng):
    """Grey, linear, noisy 8-bit views (view, row, column), as floats from 0 to 1."""
    views = np.zeros((len(offsets), *camera.size), np.float32)
    for layer in layers:
        light, cover = _seen_from(offsets, camera, layer)
        if layer.mirrored:
            light = light + cover * _seen_from(offsets, camera, layer.mirrored)[0]
        views = light + (1 - cover) * views
    for view, (u, v) in zip(views, offsets, strict=True):
        outerness = min(1, (u * u + v * v) / camera.reach**2)
        if sigma_px := camera.outer_blur_px * outerness:
            view[:] = cv2.GaussianBlur(view, (0, 0), sigma_px)
        view[:] = view * (1 - camera.outer_contrast_loss * outerness) + camera.outer_veil * outerness
    noise = np.sqrt(views.clip(0) * camera.full_well + 25) * rng.standard_normal(views.shape, np.float32)
    return np.float32(np.round(255 * (views + noise / camera.full_well).clip(0, 1)) / 255)
