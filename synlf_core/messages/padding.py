"""Telling padded rows from pixels that are wider than their encoding says, by where the lenslet grid shows."""

import numpy as np
from numpy.typing import NDArray

from synlf_core.calibration import Calibration
from synlf_core.lenslet.lattice import Lattice

_PACKINGS = ((5, 4), (3, 2), (2, 1), (3, 1), (4, 1), (6, 1), (8, 1))  # (bytes, pixels); 10 and 12 bits may be packed
_ROWS_READ = 64
_LEAST_CORRELATION = 0.05  # noise gives under 0.01, and a grid about 0.3
_CLEARLY_MORE = 1.5  # in a frame stretched to twice its width, the grid's second harmonic poses as the grid


def wider_pixel_bytes(rows: NDArray[np.uint8], width: int, pixel_bytes: int, calibration: Calibration) -> float | None:
    """The bytes that a pixel really takes, if the grid shows clearly better with more than `pixel_bytes`.

    `rows` is (row, step). A blank frame shows no grid either way, and gives None.
    """
    packings = [(size, count) for size, count in _PACKINGS if pixel_bytes < size / count <= rows.shape[1] / width]
    if not packings or calibration.grid is None or calibration.sensor is None or calibration.sensor.width_px != width:
        return None  # the pipeline refuses a frame that is not of the calibration's size

    # Of the grid's two fundamental waves, in cycles a pixel, the one that changes faster along a row.
    along, down = max(np.linalg.inv(Lattice.of(calibration).basis).T, key=lambda wave: abs(wave[0]))
    y = np.unique(np.linspace(0, len(rows) - 1, _ROWS_READ).astype(int))

    def correlation(size: int, count: int) -> float:
        """With each of a pixel's bytes alone, so that neither their order nor their meaning matters."""
        x = np.arange(width // count) * count
        lanes = rows[y, : len(x) * size].reshape(len(y), len(x), size).transpose(2, 0, 1).astype(np.float32, order="C")
        lanes -= lanes.mean(2, keepdims=True)
        amplitude = np.abs(np.exp(2j * np.pi * down * y) @ lanes @ np.exp(2j * np.pi * along * x)) / lanes[0].size
        return float(np.max(amplitude / (lanes.std((1, 2)) + 1e-6)))

    best, size, count = max((correlation(*packing), *packing) for packing in packings)
    return size / count if best > max(_LEAST_CORRELATION, _CLEARLY_MORE * correlation(pixel_bytes, 1)) else None
