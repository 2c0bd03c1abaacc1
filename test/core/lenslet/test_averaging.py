import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from synlf_core.calibration import Sensor
from synlf_core.lenslet.averaging import MAX_FRAMES, RawAverage
from synlf_core.lenslet.levels import check_levels, counts_ratio

SENSOR = Sensor(width_px=40, height_px=40)


def average_of(frames):
    average = RawAverage()
    for frame in frames:
        average.add(frame)
    return average


def noisy(level, count=16):
    return np.random.default_rng(0).poisson(level, (count, 40, 40)).astype(np.uint8)


@pytest.mark.parametrize(("white_level", "tolerance"), [(255, 0.002), (4095, 0.032), (65535, 0.002)])
def test_the_decoder_gets_the_fractions_of_8_bit_counts(white_level, tolerance):
    sensor, frames = SENSOR.replace(white_level=white_level), noisy(30)
    mean = average_of(frames).for_decoding(sensor)
    assert_allclose(mean * counts_ratio(2, sensor) / counts_ratio(1, sensor), frames.mean(0), atol=tolerance)


def test_a_capped_lens_is_not_mistaken_for_a_wrong_pixel_format():
    frames = noisy(0.3)
    mean = average_of(frames).for_decoding(SENSOR)
    check_levels(mean, SENSOR, 0)
    assert_array_equal(mean, frames.mean(0).round())


def test_a_file_keeps_the_drivers_format():
    frames = noisy(30)
    shifted = average_of(frames.astype(np.uint16) << 4).as_delivered()
    assert shifted.dtype == np.uint16
    assert_array_equal(shifted, 16 * frames.mean(0).round())


def test_the_longest_average_of_clipped_pixels_stays_clipped():
    average = average_of(np.full((MAX_FRAMES, 2, 2), 65535, np.uint16))
    assert (average.as_delivered() == 65535).all()


def test_another_mode_starts_anew():
    average, frame = average_of(noisy(30)), noisy(90)[0]
    average.add(frame, "another region")
    assert average.count == 1
    assert_array_equal(average.for_decoding(SENSOR), frame)
