"""The sensor's settings: as the user gives them, as an earlier calibration has them, or as the image shows them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from synlf_core.calibration import BayerPattern, Calibration, Sensor
from synlf_core.calibration.model import MAX_SENSOR_SIDE_PX
from synlf_core.errors import SynLFError
from synlf_core.fitting.spectrum import NO_GRID
from synlf_core.lenslet.levels import unused_low_bits

MIN_SHARE_OF_FULL_SCALE = 0.1


@dataclass(frozen=True)
class SensorSettings:
    """None is a setting that was not given."""

    dark: np.ndarray | None = None
    bayer: BayerPattern | Literal["none"] | None = None
    black_level: float | None = None
    bits: int | None = None


def sensor_of(
    image: np.ndarray, given: SensorSettings, earlier: Calibration | None = None
) -> tuple[Sensor, SensorSettings]:
    """The sensor, and the settings with those of the `earlier` calibration where none was given."""
    if image.dtype not in (np.uint8, np.uint16):
        raise SynLFError(f"the pixels are {image.dtype}. Give the camera's own 8- or 16-bit unsigned values.")
    height, width = image.shape[:2]
    if min(height, width) < 48:
        raise SynLFError(NO_GRID)
    if max(height, width) > MAX_SENSOR_SIDE_PX:
        raise SynLFError(f"it is beyond the limit of {MAX_SENSOR_SIDE_PX} pixels a side. Give one raw frame.")
    white_level = _white_level(image, given.bits)
    if earlier and earlier.sensor and (earlier.sensor.width_px, earlier.sensor.height_px) == (width, height):
        given, white_level = _with_earlier(given, white_level, image, earlier.sensor, earlier.dark)

    dark, black_level = given.dark, given.black_level or 0.0
    bayer = None if given.bayer == "none" else given.bayer
    if dark is not None and (dark.shape[:2] != image.shape[:2] or dark.ndim > image.ndim or dark.dtype != image.dtype):
        raise SynLFError("the dark image differs from it in size or bit depth. Take both with the same settings.")
    if bayer and image.ndim == 3:
        raise SynLFError("it is in colour, not a Bayer mosaic. Give the raw mosaic, or leave out --bayer.")
    if image.max() <= black_level or (dark is not None and image.mean() <= dark.mean()):
        raise SynLFError("it is no brighter than black. Expose it for longer, and check the dark image or level.")
    sensor = Sensor(width_px=width, height_px=height, bayer=bayer, black_level=black_level, white_level=white_level)
    return sensor, given


def _white_level(image: np.ndarray, bits: int | None) -> int:
    """Without `bits`, a 16-bit image is taken to hold the fewest of 10, 12, 14 or 16 that its values allow."""
    peak = int(image.max())
    if image.dtype == np.uint8:
        if bits not in (None, 8):
            raise SynLFError(f"its pixels have 8 bits, not {bits}. Leave out --bits.")
        return 255
    unused = unused_low_bits(image)
    if bits is None:
        at_the_top = unused >= 2 and peak.bit_length() > 16 - unused
        return 65535 if at_the_top else next(2**depth - 1 for depth in (10, 12, 14, 16) if peak < 2**depth)
    if not 8 <= bits <= 16:
        raise SynLFError(f"a raw frame has 8 to 16 bits, not {bits}. Correct --bits.")
    if peak >= 2**bits:
        if unused < 16 - bits:
            raise SynLFError(
                f"its values, up to {peak}, are not those of {bits} bits. Correct --bits, or give 16 if the driver "
                "stretches them to 16 bits."
            )
        return 65535
    if bits == 8:
        raise SynLFError("it holds 8-bit values in 16-bit pixels. Save it, and every frame, with 8-bit pixels.")
    return 2**bits - 1


def _with_earlier(
    given: SensorSettings, white_level: int, image: np.ndarray, old: Sensor, old_dark: np.ndarray | None
) -> tuple[SensorSettings, int]:
    """Levels carry over only while the pixels are on the same scale."""
    peak = int(image.max())
    same_scale = (image.dtype == np.uint8) == (old.white_level < 256) and peak <= old.white_level
    if same_scale and given.bits is None:
        if peak < MIN_SHARE_OF_FULL_SCALE * old.white_level:
            raise SynLFError(
                f"its values reach only {peak} of the calibration's {old.white_level}. Expose it for longer or, if the "
                "pixel format has changed, give --bits, and --dark or --black-level."
            )
        white_level = old.white_level
    if given.bayer is None and image.ndim == 2:
        given = replace(given, bayer=old.bayer)
    if given.black_level is not None:
        return given, white_level
    if same_scale:
        dark = old_dark if given.dark is None else given.dark
        return replace(given, black_level=old.black_level, dark=dark), white_level
    if given.dark is None and (old.black_level or old_dark is not None):
        raise SynLFError(
            f"its values, up to {peak}, are not on the calibration's scale of {old.white_level}, so the black level "
            "cannot be kept. Give --dark or --black-level for this pixel format."
        )
    return given, white_level
