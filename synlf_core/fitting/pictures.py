"""The pictures by which a user checks a calibration."""

import io
from itertools import product

import cv2
import numpy as np

from synlf_core.fitting.depth_model import DepthFit
from synlf_core.io.images import decode_image
from synlf_core.lenslet.lattice import Lattice

PANEL_PX = 400
PANEL_LENSLETS = 8


def centres_picture(image: np.ndarray, lattice: Lattice) -> np.ndarray:
    """RGB: the sensor's corners, edges and middle, enlarged, with a cross on each centre."""
    side = round(PANEL_LENSLETS * lattice.grid.pitch_px)
    zoom, centres_px = PANEL_PX / side, lattice.centres()
    panels = []
    for top, left in product(*((0, (length - side) // 2, length - side) for length in image.shape[:2])):
        crop = np.atleast_3d(image[top : top + side, left : left + side]) * np.ones(3)
        crop = (crop * 255 / max(crop.max(), 1)).astype(np.uint8)
        panel = cv2.resize(crop, (PANEL_PX, PANEL_PX), interpolation=cv2.INTER_NEAREST_EXACT)
        marks = (centres_px - (left, top) + 0.5) * zoom - 0.5
        for x, y in marks[((marks > 0) & (marks < PANEL_PX)).all(axis=1)]:
            cv2.drawMarker(panel, (round(x), round(y)), (255, 0, 0), cv2.MARKER_CROSS, 12)
        panels.append(panel)
    return contact_sheet(np.array(panels), columns=3)


def mask_picture(views: list[np.ndarray], mask: np.ndarray) -> np.ndarray:
    """RGB: the first grey view and the mean of all, in which only what is fixed stays sharp, with the mask in red."""
    greys = np.array([views[0], np.mean(views, axis=0)]).clip(min=0)
    panels = np.sqrt(greys / greys.max())[..., None] * np.ones(3)
    panels[:, mask] = 0.6 * panels[:, mask] + (0.4, 0, 0)
    return contact_sheet((255 * panels).astype(np.uint8), columns=2)


def error_plot(fit: DepthFit) -> np.ndarray:
    """RGB: the expected error over the working range, with the errors that it rests on."""
    from matplotlib.figure import Figure  # slow to import, and only this needs it

    assert fit.calibration.depth
    distances_m, errors_m = np.array([(capture.distance_m, capture.error_m) for capture in fit.held_out]).T
    range_m = np.linspace(fit.calibration.depth.min_m, fit.calibration.depth.max_m, 100)
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="distance (m)", ylabel="mean depth error (mm)", title="Error of the calibration")
    axes.axvspan(distances_m.min(), distances_m.max(), color="0.93", label="distances captured")
    axes.plot(range_m, 1000 * fit.expected_error_m(range_m), label="expected")
    axes.plot(distances_m, 1000 * errors_m, "o", label="captures left out of the fit")
    axes.set_ylim(bottom=0)
    axes.legend()
    figure.savefig(picture := io.BytesIO(), format="png")
    return decode_image(picture.getvalue(), "the plot")


def contact_sheet(images: np.ndarray, columns: int) -> np.ndarray:
    """uint8 images (image, row, column, channel) in rows, with a white line between them."""
    framed = np.pad(images, ((0, 0), (1, 1), (1, 1), (0, 0)), constant_values=255)
    return np.vstack([np.hstack(list(framed[first : first + columns])) for first in range(0, len(framed), columns)])
