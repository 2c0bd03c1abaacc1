"""Whether 16-bit pixels are on the scale that a calibration expects."""

import numpy as np

from synlf_core.calibration import Sensor
from synlf_core.errors import SynLFError

SAMPLE_STEP = 37
DARK_NOISE = 16  # counts by which a capped lens's median may miss the black level


def unused_low_bits(image: np.ndarray) -> int:
    """How many of the lowest bits are 0 in every pixel: 4 where a driver shifts 12 bits to the top of 16."""
    used = int(np.bitwise_or.reduce(image, axis=None))
    return (used & -used).bit_length() - 1 if used else 0


def counts_ratio(pixel_bytes: int, sensor: Sensor) -> float:
    """The calibration's counts in one of a frame's. A driver that changes the bit depth stretches the whole range."""
    if pixel_bytes > 2:
        return 1.0
    if pixel_bytes == 1:
        return 1.0 if sensor.white_level < 256 else sensor.white_level / 255
    return 1.0 if sensor.white_level >= 256 else 255 / 65535


def check_levels(raw: np.ndarray, sensor: Sensor, black_level: float) -> None:
    if raw.dtype.itemsize == 1:
        return
    sample, again = raw[::SAMPLE_STEP, ::SAMPLE_STEP], "run `synlf calibrate grid` again"
    peak = int(sample.max())
    if 255 < sensor.white_level < peak:
        remedy = (
            f"Its driver shifts them to the top of 16 bits: {again} on white and dark images from that driver."
            if unused_low_bits(sample) >= 2
            else f"Keep the camera's pixel format as it was, or {again} with --bits of {peak.bit_length()} or more."
        )
        raise SynLFError(
            f"The frame's values reach {peak}, but the calibration's sensor.white_level is {sensor.white_level}. "
            + remedy
        )
    if 0 < peak < 256 and not _may_be_dim(float(np.median(sample)) - black_level, sensor):
        raise SynLFError(
            f"The frame's pixels have 16 bits, but its values reach only {peak}, so it would be read as black. If they "
            "are 8-bit values, give them as 8-bit pixels (mono8, in ROS). If not, expose it for longer."
        )


def _may_be_dim(light: float, sensor: Sensor) -> bool:
    """Whether values under 256, whose median is `light` above black, are a capped lens or a scene that can be seen."""
    if sensor.white_level < 256:  # stretching 8 bits leaves nothing between 0 and 256
        return False
    return light > -DARK_NOISE and (light < DARK_NOISE or sensor.white_level < 4096)
