"""Layouts are checked against bytes packed one value at a time with `struct`."""

import io
import math
import struct
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from synlf_core.calibration import Calibration, Camera, Depth, Grid, Sensor
from synlf_core.errors import SynLFError
from synlf_core.messages import (
    calibration_fields,
    cloud_fields,
    depth_fields,
    image_fields,
    read_calibration,
    read_depth,
    read_frame,
    require_metric,
)

ORDERS = {"mono": "y", "rgb": "rgb", "bgr": "bgr", "rgba": "rgba", "bgra": "bgra"}
ORDERS |= {f"bayer_{cell}": "y" for cell in ("rggb", "bggr", "gbrg", "grbg")}
sizes = st.tuples(st.integers(1, 7), st.integers(1, 7))


@given(st.sampled_from(list(ORDERS)), st.sampled_from([8, 16]), sizes, st.integers(0, 5), st.booleans(), st.data())
def test_any_encoding_padding_and_byte_order_gives_the_pixels(kind, bits, size, padding, big_endian, draw):
    pixels = draw.draw(arrays(f"uint{bits}", (*size, 5)))
    code = (">" if big_endian else "<") + ("B" if bits == 8 else "H")
    rows = [
        b"".join(struct.pack(code, pixel["rgbay".index(name)]) for pixel in row for name in ORDERS[kind])
        + b"\xaa" * padding
        for row in pixels
    ]
    layout = {"height": size[0], "width": size[1], "step": len(rows[0]), "is_bigendian": big_endian}

    frame = read_frame(SimpleNamespace(encoding=f"{kind}{bits}", data=b"".join(rows), **layout))

    np.testing.assert_array_equal(frame.pixels, pixels[..., 4] if ORDERS[kind] == "y" else pixels[..., :3], strict=True)
    assert frame.bayer == (kind[-4:] if kind.startswith("bayer") else None)


@given(
    st.sampled_from(["mono8", "mono16", "bgra8", "bayer_gbrg16", "yuv422", "32FC1", ""]),
    *[st.integers(0, 9) | st.just(2**32 - 1)] * 3,
    st.binary(max_size=100),
)
def test_any_layout_is_read_within_its_data_or_refused(encoding, height, width, step, data):
    message = SimpleNamespace(encoding=encoding, height=height, width=width, step=step, is_bigendian=0, data=data)
    pixel_bytes = {"mono8": 1, "mono16": 2, "bgra8": 4, "bayer_gbrg16": 2}.get(encoding)
    if pixel_bytes and height and width and step >= width * pixel_bytes and len(data) >= height * step:
        assert read_frame(message).pixels.shape[:2] == (height, width)
    else:
        with pytest.raises(SynLFError):
            read_frame(message)


@given(st.sampled_from(["uint8", "uint16"]), sizes, st.sampled_from([(), (3,)]), st.data())
def test_a_written_image_reads_back(dtype, size, channels, draw):
    pixels = draw.draw(arrays(dtype, (*size, *channels)))[:, ::-1]
    np.testing.assert_array_equal(read_frame(SimpleNamespace(**image_fields(pixels))).pixels, pixels, strict=True)


def saved(pixels, file_format):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, file_format)
    return file.getvalue()


@pytest.mark.parametrize(
    ("transport_format", "shape", "dtype", "bayer"),
    [
        ("png", (4, 6), "uint8", None),
        ("rgb8; png compressed bgr8", (4, 6, 3), "uint8", None),
        ("bgra8; png compressed bgra8", (4, 6, 4), "uint8", None),
        ("bayer_grbg16; png compressed ", (4, 6), "uint16", "grbg"),
    ],
)
def test_png_is_lossless(transport_format, shape, dtype, bayer):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    frame = read_frame(SimpleNamespace(format=transport_format, data=saved(pixels, "PNG")))
    np.testing.assert_array_equal(frame.pixels, pixels[..., :3] if pixels.ndim == 3 else pixels, strict=True)
    assert frame.bayer == bayer


def test_jpeg_and_a_cut_png_are_refused():
    pixels = np.zeros((8, 8), np.uint8)
    with pytest.raises(SynLFError, match="format to png"):
        read_frame(SimpleNamespace(format="mono8; jpeg compressed ", data=saved(pixels, "JPEG")))
    with pytest.raises(SynLFError, match="not a complete"):
        read_frame(SimpleNamespace(format="png", data=saved(pixels, "PNG")[:-20]))


def test_millimetres_round_and_never_wrap():
    depth_m = np.array([[0.5004, 0.5006, 65.535, 65.6, 1e38, math.nan, math.inf, -math.inf]], np.float32)
    fields = depth_fields(depth_m, millimetres=True)
    assert (fields["encoding"], fields["step"]) == ("16UC1", 16)
    assert struct.unpack("<8H", fields["data"]) == (500, 501, 65535, 0, 0, 0, 0, 0)
    np.testing.assert_allclose(read_depth(SimpleNamespace(**fields)), [[0.5, 0.501, 65.535, *[math.nan] * 5]], 1e-6)


@given(arrays("float32", sizes))
def test_metres_keep_every_value(depth_m):
    fields = depth_fields(depth_m)
    assert fields["encoding"] == "32FC1"
    np.testing.assert_array_equal(struct.unpack(f"<{depth_m.size}f", fields["data"]), depth_m.ravel())
    np.testing.assert_array_equal(read_depth(SimpleNamespace(**fields)), depth_m, strict=True)


@given(sizes, st.integers(1, 4), st.data())
def test_each_point_of_a_cloud_is_xyz_and_00rrggbb(size, stride, draw):
    points, colours = draw.draw(arrays("float32", (*size, 3))), draw.draw(arrays("uint8", (*size, 3)))
    cloud = SimpleNamespace(**cloud_fields(points, colours, stride))
    assert (cloud.height, cloud.width) == tuple(math.ceil(side / stride) for side in size)
    assert len(cloud.data) == cloud.height * cloud.row_step == cloud.height * cloud.width * cloud.point_step
    for index, (*xyz, rgb) in enumerate(struct.iter_unpack("<fffI", cloud.data)):
        pixel = index // cloud.width * stride, index % cloud.width * stride
        np.testing.assert_array_equal(xyz, points[pixel])
        assert rgb.to_bytes(4, "big") == bytes([0, *colours[pixel]])


METRIC = Calibration(
    sensor=Sensor(width_px=48, height_px=32, white_level=4095),
    grid=Grid(layout="hex", pitch_px=9.93, rotation_deg=-0.28, origin_px=(3, 4)),
    depth=Depth(alpha=16.5, beta=-8.3, min_m=0.6, max_m=4),
    camera=Camera(fx=4080, fy=4080, cx=471.8, cy=423),
)


@given(st.floats(1e-6, 1e6), st.floats(-1e6, 1e6), st.booleans())
def test_a_calibration_survives_its_message(alpha, beta, with_dark):
    white = np.random.default_rng(0).integers(100, 4096, (32, 48), np.uint16)
    sent = METRIC.replace(
        depth=METRIC.depth.replace(alpha=alpha, beta=beta),
        white_image=white,
        dark_image=white // 50 if with_dark else None,
    )
    fields = calibration_fields(sent, "camera.yaml")
    received = read_calibration(SimpleNamespace(**fields | {"files": [SimpleNamespace(**f) for f in fields["files"]]}))
    assert received == sent
    np.testing.assert_array_equal(received.white, white)


def test_a_calibration_that_gives_no_metres_is_refused_by_name():
    whole = METRIC.replace(sensor=METRIC.sensor.replace(width_px=480, height_px=320))
    assert require_metric(whole, "camera.yaml") is whole
    with pytest.raises(SynLFError, match=r"camera\.yaml.*Raise depth\.min_m"):
        require_metric(whole.replace(depth=whole.depth.replace(min_m=0.01)), "camera.yaml")
    with pytest.raises(SynLFError, match=r"camera\.yaml.*depth and camera"):
        require_metric(METRIC.replace(depth=None, camera=None), "camera.yaml")
