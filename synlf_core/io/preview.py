"""False-colour pictures of disparity, depth and error."""

import cv2
import numpy as np


def colourise(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """uint8 RGB, from blue at `low` to red at `high`, and black where a value is not finite."""
    known = np.isfinite(values)
    scaled = (np.where(known, values, low) - low) / ((high - low) or 1)
    colours = cv2.applyColorMap((np.clip(scaled, 0, 1) * 255).astype(np.uint8), cv2.COLORMAP_TURBO)
    return colours[..., ::-1] * known[..., None]


def preview(image: np.ndarray, disparity: np.ndarray, confidence: np.ndarray, depth_m: np.ndarray | None) -> np.ndarray:
    """Side by side: the centre view, the disparity with red near, the confidence, and what keeps a depth."""
    sure = disparity[confidence >= min(0.5, np.median(confidence))]
    low, high = np.nanpercentile(sure[::7], [0.5, 99.5]) if np.isfinite(sure[::7]).any() else (0, 1)
    coloured = colourise(disparity, low, high)
    gain = 255 / max(float(np.percentile(image[::4, ::4], 99.5)), 1)
    panels = [cv2.convertScaleAbs(image, alpha=gain), coloured, np.dstack([(255 * confidence).astype(np.uint8)] * 3)]
    if depth_m is None:
        return np.hstack(panels)
    return np.vstack([np.hstack(panels[:2]), np.hstack([panels[2], coloured * np.isfinite(depth_m)[..., None]])])
