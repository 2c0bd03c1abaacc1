"""A first guess at the grid, from the peaks that it makes in the image's spectrum."""

from typing import Literal

import numpy as np
from scipy import fft, ndimage

from synlf_core.errors import SynLFError

MIN_PITCH_PX = 4.5
CROP_PX = 2048
MIN_PROMINENCE = 8  # over the spectrum's median nearby
MIN_CONTRAST = 0.004  # of the mean; JPEG's blocks make a weaker grid than this

NO_GRID = (
    "no lenslet grid with a pitch of 5 to 100 px was found. Give an unscaled raw frame, well exposed, "
    "and stop the lens down if the micro-images overlap."
)


def find_lattice(image: np.ndarray, max_pitch_px: float) -> tuple[Literal["rect", "hex"], np.ndarray]:
    """The layout, and the frequencies (2, 2), in cycles per pixel along x and y, of the lattice's i and j."""
    top, left = (max(length - CROP_PX, 0) // 2 for length in image.shape)
    peaks, heights = _peaks(image[top : top + CROP_PX, left : left + CROP_PX], max_pitch_px)
    tolerance = 1 / min(*image.shape, CROP_PX) + 0.02 * np.abs(peaks)

    # The fundamental is the lowest peak that has its turned copies, and whose harmonics include the strongest.
    for index in np.argsort(np.abs(peaks)):
        layouts: tuple[tuple[Literal["rect", "hex"], list[int]], ...] = (("hex", [60, 120]), ("rect", [90]))
        for layout, turns in layouts:
            misses = np.abs(peaks - peaks[index] * np.exp(1j * np.radians(turns))[:, None])
            if misses.min(axis=1).max() > tolerance[index] or heights[index] < 0.3 * heights[0]:
                continue
            pair = peaks[[index, misses[0].argmin()]]
            steps = np.linalg.inv([pair.real, pair.imag])
            harmonic = steps @ (peaks[0].real, peaks[0].imag)
            if np.abs(harmonic - harmonic.round()).max() < 0.1:
                return layout, _along_rows(steps, layout)
    raise SynLFError(NO_GRID)


def _peaks(crop: np.ndarray, max_pitch_px: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies as x + iy, and their contrasts, strongest first."""
    window = np.outer(*(np.hanning(length).astype(np.float32) for length in crop.shape))
    total = float((crop * window).sum())
    if total <= 0:
        raise SynLFError(NO_GRID)
    spectrum = fft.fftshift(np.abs(fft.fft2((crop - total / window.sum()) * window))) / total
    along_y, along_x = (fft.fftshift(fft.fftfreq(length)) for length in crop.shape)
    frequency = np.hypot(along_x, along_y[:, None])
    in_band = (frequency > 1 / max_pitch_px) & (frequency < 1.16 / MIN_PITCH_PX)
    rows, columns = np.nonzero(in_band & (spectrum > MIN_CONTRAST) & (spectrum == ndimage.maximum_filter(spectrum, 5)))

    peaks, heights = [], []
    for at in np.argsort(-spectrum[rows, columns])[:200]:
        y, x = rows[at], columns[at]
        if spectrum[y, x] > MIN_PROMINENCE * np.median(spectrum[max(y - 6, 0) : y + 7, max(x - 6, 0) : x + 7]):
            power = spectrum[y - 1 : y + 2, x - 1 : x + 2] ** 2
            centroid = power.sum(0) @ along_x[x - 1 : x + 2] + 1j * (power.sum(1) @ along_y[y - 1 : y + 2])
            peaks.append(centroid / power.sum())
            heights.append(spectrum[y, x])
    return np.array(peaks), np.array(heights)


def _along_rows(steps: np.ndarray, layout: str) -> np.ndarray:
    """Frequencies for the same lattice, with i along the row nearest the x axis and j turned from it towards y."""
    a, b = steps @ (1, 1j)
    neighbours = np.array([a, b, -a, -b] + ([a + b, -a - b] if layout == "hex" else []))
    first = neighbours[np.abs(np.angle(neighbours)).argmin()]
    second = neighbours[np.abs(neighbours - first * np.exp(1j * np.radians(60 if layout == "hex" else 90))).argmin()]
    return np.linalg.inv([[first.real, first.imag], [second.real, second.imag]]).T
