"""The mean of a still camera's raw frames, which has less noise than each."""

import numpy as np

from synlf_core.calibration import Sensor
from synlf_core.lenslet.levels import SAMPLE_STEP, counts_ratio, unused_low_bits

MAX_FRAMES = 256


class RawAverage:
    """Holds one sum, however many frames there are."""

    def __init__(self) -> None:
        self.count, self._unused_bits = 0, 0
        self._form: tuple[object, ...] = ()
        self._first = self._sum = np.empty(0, np.uint8)

    def add(self, frame: np.ndarray, *labels: object) -> None:
        """A frame of another size, type or `labels` starts the average anew: the driver has changed its mode."""
        form, unused_bits = (frame.shape, frame.dtype, *labels), unused_low_bits(frame)
        if form != self._form:
            self._form, self._first, self._unused_bits, self.count = form, frame, unused_bits, 1
            return
        if self.count == 1:
            self._sum = self._first.astype(np.uint32)
        self._sum += frame
        self._unused_bits, self.count = min(self._unused_bits, unused_bits), self.count + 1

    def as_delivered(self) -> np.ndarray:
        """In the driver's own pixel format, down to the low bits that it leaves empty."""
        return self._first if self.count == 1 else self._mean(0.5**self._unused_bits) << self._unused_bits

    def for_decoding(self, sensor: Sensor) -> np.ndarray:
        """8-bit frames give 16 bits, since rounding would bring back the noise that averaging took out."""
        if self.count == 1:
            return self._first
        finer = self._mean(counts_ratio(self._first.itemsize, sensor) / counts_ratio(2, sensor), np.uint16)
        # The decoder would take a darker one for 8-bit values in 16-bit pixels.
        return finer if finer[::SAMPLE_STEP, ::SAMPLE_STEP].max() > 255 else self._mean(1)

    def _mean(self, scale: float, dtype: type | None = None) -> np.ndarray:
        return np.rint(self._sum.astype(np.float32) * np.float32(scale / self.count)).astype(dtype or self._first.dtype)
