"""Wide pixels under a narrow encoding are refused, and true padding of any size and content is not."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
from support import small_camera

from synlf_core.errors import SynLFError
from synlf_core.messages import read_frame
from synlf_core.simulation import Optics, Sensor, SimulatedCamera

NOISE = np.random.default_rng(0).integers(0, 256, (600, 8000), np.uint8)


@cache
def capture(layout):
    if layout == "rect":
        return small_camera.raw("rggb"), small_camera.calibration("rggb")
    camera = SimulatedCamera(Optics(layout="hex", lenslets=(32, 40), sensor_width_m=0.036 * 40 / 384), Sensor("rggb"))
    return camera.capture(small_camera.wall(0.8)), camera.true_calibration()


def read(values, layout, encoding="bayer_rggb8"):
    rows, (raw, calibration) = np.ascontiguousarray(values).reshape(len(values), -1).view(np.uint8), capture(layout)
    size = {"height": raw.shape[0], "width": raw.shape[1], "step": rows.shape[1]}
    return read_frame(SimpleNamespace(encoding=encoding, is_bigendian=0, data=rows.tobytes(), **size), calibration)


def noise(raw, columns=None):
    return NOISE[: len(raw), : columns or raw.shape[1]]


def twelve_bits(raw):
    return raw.astype("<u2") * 16 + noise(raw) // 16


def packed_12(raw):
    raw = np.pad(raw, ((0, 0), (0, raw.shape[1] % 2)))
    return np.dstack([raw[:, ::2], noise(raw[:, ::2]), raw[:, 1::2]])


WIDE = {
    "16 bits": (lambda raw: raw.astype("<u2") * 256 + noise(raw), 16),
    "both bytes alike": (lambda raw: raw.astype("<u2") * 257, 16),
    "12 bits": (twelve_bits, 16),
    "12 bits, big-endian": (lambda raw: twelve_bits(raw).astype(">u2"), 16),
    "8 bits in 16": (lambda raw: raw.astype("<u2"), 16),
    "16 bits, and padded": (lambda raw: np.pad(twelve_bits(raw), ((0, 0), (0, 13))), 16),
    "12 bits, packed": (packed_12, 12),
    "rgb": (lambda raw: np.dstack([raw] * 3), 24),
    "rgba": (lambda raw: np.dstack([raw] * 3 + [raw | 255]), 32),
}
layouts = pytest.mark.parametrize("layout", ["hex", "rect"])


@layouts
@pytest.mark.parametrize("kind", WIDE)
def test_wider_pixels_are_refused_with_their_true_size(layout, kind):
    widen, bits = WIDE[kind]
    with pytest.raises(SynLFError, match=f"bayer_rggb8 image really has {bits} bits a pixel"):
        read(widen(capture(layout)[0]), layout)


def test_rgba_labelled_rgb_is_refused():
    with pytest.raises(SynLFError, match="really has 32 bits a pixel"):
        read(WIDE["rgba"][0](capture("hex")[0]), "hex", "rgb8")


@layouts
@pytest.mark.parametrize("widths", [0.25, 0.5, 1, 2, 7])
def test_any_padding_of_any_frame_is_legal(layout, widths):
    raw = capture(layout)[0]
    columns = round(widths * raw.shape[1])
    more_of_the_picture = np.tile(raw, 7)[:, :columns]  # as a cropping driver leaves
    for frame in (raw, raw // 32, raw * 0, raw | 255, noise(raw) // 128):
        for padding in (more_of_the_picture * 0, more_of_the_picture, noise(raw, columns)):
            np.testing.assert_array_equal(read(np.hstack([frame, padding]), layout).pixels, frame)
