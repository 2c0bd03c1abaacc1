"""The bands that a flickering lamp leaves under a rolling shutter.

Each view reads other rows of the sensor, so bands look like a surface almost in focus. They are found as a sharp line
in the spectrum of the rows' brightness. A striped scene has one too, but only flicker runs on unbroken through the
inside of each micro-image.
"""

import cv2
import numpy as np
from scipy import fft, ndimage

from synlf_core.lenslet.probes import MAX_PROBES, Probes, green

BLOCKS, BLOCK_PX = 16, 32
MIN_PERIOD_PITCHES, MIN_CYCLES = 1.5, 2.5
MIN_AMPLITUDE, MIN_HARMONIC = 0.01, 0.004
MIN_PROMINENCE, SURE_PROMINENCE = 4, 12
"""Of a line over the median of the spectrum around it."""
AROUND_CYCLES = 10
FEW_CYCLES, MAX_PATCHINESS = 8, 0.5
"""So few bands could be a few objects, unless they are as strong in every part of the frame."""
GLANCE_PROBES, SHARE_TOLERANCE = 256, 0.5
MAX_HARMONICS = 15
MIN_ROW_LIGHT = 0.05


class FlickerFinder:
    def __init__(self, probes: Probes, white: np.ndarray | None, black: float) -> None:
        width, height = probes.size_px.tolist()
        self._probes, self._block_px = probes, min(BLOCK_PX, width // BLOCKS // 2 * 2)
        self._lefts = [(2 * block + 1) * width // (2 * BLOCKS) - self._block_px // 2 for block in range(BLOCKS)]
        self._white = np.float32(0) if white is None else self._log_rows(white, black)[0]
        self._taper = np.sin(np.pi * np.minimum(np.linspace(0, 4, height), np.linspace(4, 0, height)).clip(max=0.5))
        self._length = fft.next_fast_len(2 * height, real=True)
        self._bins_per_cycle = self._length / height
        self._band = slice(
            round(MIN_CYCLES * self._bins_per_cycle), int(self._length / (MIN_PERIOD_PITCHES * probes.pitch_px))
        )

    def row_light(self, frame: np.ndarray, black: float) -> np.ndarray | None:
        """How much light each row got, 1 being the mean. None if it was steady."""
        logs, levels = self._log_rows(frame, black)
        weights = levels.clip(max=levels.mean())  # dark blocks are mostly noise
        profile = (weights / weights.sum()) @ (logs - self._white)
        spectrum = self._spectrum(profile)
        amplitudes = np.abs(spectrum)
        evened = amplitudes * np.sqrt(np.arange(len(amplitudes)))  # a scene is strongest at low frequencies
        candidates = (evened * (amplitudes >= MIN_AMPLITUDE))[self._band]
        if not candidates.any():
            return None
        line = self._band.start + int(candidates.argmax())
        if (prominence := self._prominence(evened, line)) < MIN_PROMINENCE:
            return None

        # A scene's lines mostly fail at a glance, which saves fitting them.
        cycles = line / self._length
        bands = amplitudes[line] * np.cos(2 * np.pi * cycles * np.arange(len(profile)) + np.angle(spectrum[line]))
        share, noise = self._share_within_micro_images(frame, black, np.exp(bands), GLANCE_PROBES)
        if abs(share - 1) > SHARE_TOLERANCE + 3 * noise:
            return None
        if cycles * len(bands) < FEW_CYCLES and self._patchiness(logs, bands, cycles) > MAX_PATCHINESS:
            return None

        light = self._with_harmonics(profile, cycles)
        share, noise = self._share_within_micro_images(frame, black, light, MAX_PROBES)
        is_clear = share > 3 * noise or prominence > SURE_PROMINENCE
        return light.astype(np.float32) if is_clear and abs(share - 1) < SHARE_TOLERANCE + 2 * noise else None

    def _with_harmonics(self, profile: np.ndarray, cycles: float) -> np.ndarray:
        light, cycles = _fit_bands(profile, cycles, [1])
        rest, orders = np.abs(self._spectrum(profile - np.log(light))), [1]
        # A lamp's harmonics skip one at most. A lone high one is the scene's, beating with the lenslets.
        for order in range(2, min(MAX_HARMONICS, int(0.25 / cycles)) + 1):
            line = round(order * cycles * self._length)
            if order - orders[-1] <= 2 and rest[line] >= MIN_HARMONIC and self._prominence(rest, line) > MIN_PROMINENCE:
                orders.append(order)
        return light if orders == [1] else _fit_bands(profile, cycles, orders)[0]

    def _log_rows(self, image: np.ndarray, black: float) -> tuple[np.ndarray, np.ndarray]:
        """The log of each (block, row)'s mean light, and each block's."""
        blocks = (green(image)[:, left : left + self._block_px] for left in self._lefts)
        rows = np.stack([cv2.reduce(block, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32F)[:, 0] for block in blocks])
        rows = rows / self._block_px - np.float32(black)
        levels = rows.mean(axis=1).clip(min=0.1)
        return np.log(np.maximum(rows, 0.02 * levels[:, None])), levels

    def _spectrum(self, profile: np.ndarray) -> np.ndarray:
        return fft.rfft((profile - profile.mean()) * self._taper, self._length) * (2 / self._taper.sum())

    def _prominence(self, spectrum: np.ndarray, line: int) -> float:
        reach = round(AROUND_CYCLES * self._bins_per_cycle)
        around = np.sort(spectrum[max(line - reach, 0) : line + reach])
        return float(spectrum[line] / (around[len(around) // 2] + 1e-9))

    def _patchiness(self, logs: np.ndarray, bands: np.ndarray, cycles: float) -> float:
        """How much the bands' strength, 1 on average, varies over the lit ones of 4x3 parts of the frame."""

        def parts(values: np.ndarray) -> np.ndarray:
            return values[:, : len(bands) // 3 * 3].reshape(4, BLOCKS // 4, 3, -1).mean(axis=(1, 3))

        seen, expected = _quick_part(logs - self._white, cycles), np.tile(_quick_part(bands, cycles), (BLOCKS, 1))
        strengths, lit = parts(seen * expected) / parts(expected**2), parts(np.exp(logs))
        return float(np.sqrt(np.average((strengths - 1) ** 2, weights=lit.clip(max=lit.mean() / 2))))

    def _share_within_micro_images(
        self, frame: np.ndarray, black: float, light: np.ndarray, count: int
    ) -> tuple[float, float]:
        """The micro-images' tilt over what these bands would give, and its noise. A scene's goes with its disparity."""
        reading = self._probes.read(frame, black, count)
        weights = reading.light.clip(0, max(reading.light.mean(), 1e-6)) ** 2 + 1e-9
        expected, seen = (
            tilt - np.average(tilt, weights=weights) for tilt in (self._probes.tilt_under(light, count), reading.tilt)
        )
        leverage = weights * expected / (weights @ expected**2)
        share = leverage @ seen
        return float(share), float(np.linalg.norm(leverage * (seen - share * expected)))


def _quick_part(rows: np.ndarray, cycles: float) -> np.ndarray:
    """Without the changes that are slower than the bands, which are the scene's."""
    return rows - ndimage.uniform_filter1d(rows, round(1 / cycles))


def _fit_bands(profile: np.ndarray, cycles: float, orders: list[int]) -> tuple[np.ndarray, float]:
    """The periodic light whose log best explains `profile`, and its cycles a row, by Gauss-Newton from near them."""
    rows = np.arange(len(profile)) - len(profile) / 2
    turning = 2j * np.pi * np.outer(orders, rows)
    amplitudes, light, waves = np.zeros(len(orders), complex), np.ones(len(rows)), np.exp(turning * cycles)
    for _ in range(5):
        slopes = np.vstack([waves.real, -waves.imag, (amplitudes @ (turning * waves)).real / len(rows)]) / light
        both = _quick_part(np.vstack([slopes, profile - np.log(light)]), cycles)
        normal = both[:-1] @ both.T
        step = np.linalg.lstsq(normal[:, :-1], normal[:, -1], rcond=None)[0]
        amplitudes += step[: len(orders)] + 1j * step[len(orders) : -1]
        cycles += float(np.clip(step[-1], -0.3, 0.3)) / len(rows)
        waves = np.exp(turning * cycles)
        light = (1 + (amplitudes @ waves).real).clip(min=MIN_ROW_LIGHT)
    return light, cycles
