"""Whatever a driver sends gives the pipeline's depth, or costs that frame only."""

import resource
from array import array
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from numpy.testing import assert_array_equal
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image
from support import small_camera
from support.ros import image, pixels

RAW = small_camera.raw()


def expected(raw=RAW, colour="mono"):
    result = small_camera.pipeline().with_calibration(small_camera.calibration(colour))(raw)
    assert np.isfinite(result.depth).mean() > 0.5
    return result


def deep(raw):
    """16 bits whose two bytes differ, so that a wrong byte order shows."""
    return raw.astype(np.uint16) * 256 + 13


def compressed(raw, suffix):
    data = array("B", cv2.imencode(f".{suffix}", raw)[1].tobytes())
    return CompressedImage(format=f"mono8; {suffix} compressed ", data=data)


@pytest.mark.parametrize("padding", [0, 3, RAW.shape[1]])
@pytest.mark.parametrize(("encoding", "big_endian"), [("mono8", False), ("mono16", False), ("mono16", True)])
def test_padded_rows_in_either_byte_order(rig, encoding, big_endian, padding):
    raw = RAW if encoding == "mono8" else deep(RAW)
    assert_array_equal(rig.probe.depth(image(raw, encoding, padding, big_endian)), expected(raw).depth)


def test_twelve_bits_in_a_16_bit_encoding(rig):
    mono = small_camera.calibration()
    white = mono.white.astype(np.uint16) * 16
    rig.calibrate(mono.replace(sensor=mono.sensor.replace(white_level=4095), white_image=white))
    outputs = rig.probe.process(image(RAW.astype(np.uint16) * 16, "mono16"))
    assert np.nanmedian(np.abs(pixels(outputs["depth/image"]) / expected().depth - 1)) < 0.002
    np.testing.assert_allclose(pixels(outputs["image"]), expected().image, atol=2)


def test_colour_encodings(rig):
    rig.calibrate(small_camera.calibration("rgb"))
    raw = small_camera.raw("rgb")
    result, with_alpha = expected(raw, "rgb"), np.dstack([raw, np.full(raw.shape[:2], 9, np.uint8)])
    for order in ("rgb", "bgr", "rgba", "bgra"):
        outputs = rig.probe.process(image(with_alpha[..., ["rgba".index(name) for name in order]], f"{order}8"))
        assert_array_equal(pixels(outputs["depth/image"]), result.depth)
        assert_array_equal(pixels(outputs["image"]), result.image)


@pytest.mark.parametrize("cell", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_encodings_give_the_depth_and_the_true_colours(rig, cell):
    rig.calibrate(small_camera.calibration(cell))
    for bits, raw in ((8, small_camera.raw(cell)), (16, deep(small_camera.raw(cell)))):
        outputs = rig.probe.process(image(raw, f"bayer_{cell}{bits}"))
        assert_array_equal(pixels(outputs["depth/image"]), expected(raw, cell).depth)
        plate = pixels(outputs["image"])[:, :24].mean((0, 1))
        np.testing.assert_allclose(plate / plate[0], (1, 0.6, 0.4), atol=0.05)


@pytest.mark.parametrize(("cell", "opencv"), [("rggb", "BG"), ("bggr", "RG"), ("gbrg", "GR"), ("grbg", "GB")])
def test_the_mosaics_above_are_what_ros_means_by_their_names(cell, opencv):
    demosaiced = cv2.cvtColor(small_camera.raw(cell), getattr(cv2, f"COLOR_Bayer{opencv}2RGB"))
    plate = demosaiced[20:-20, 20:220].mean((0, 1))
    np.testing.assert_allclose(plate / plate[0], (1, 0.6, 0.4), atol=0.05)


def test_the_node_follows_its_driver_with_no_setting(rig):
    try:
        rig.probe.drive(qos_profile_sensor_data)
        assert_array_equal(rig.probe.send_until_answered(image(RAW)), expected().depth)

        rig.probe.drive(10, CompressedImage, "image_raw/compressed")
        assert_array_equal(rig.probe.depth(compressed(RAW, "png")), expected().depth)
        rig.probe.send(compressed(RAW, "jpeg"))
        rig.probe.status("depth_node", lambda status: "set the transport's format to png" in status["message"])
    finally:
        rig.probe.drive()
    assert_array_equal(rig.probe.depth(image(RAW)), expected().depth)


def mislabelled():
    message = image(deep(RAW), "bayer_rggb8")
    assert message.step == 2 * message.width
    return message


def cut_short():
    message = image(RAW)
    message.data.pop()
    return message


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (cut_short(), f"has {RAW.size - 1} bytes of data, but needs {RAW.size}"),
        (Image(encoding="mono8"), "0x0 mono8 image is empty"),
        (image(RAW, "yuv422"), "'yuv422' is not supported"),
        (image(RAW[:100, :200]), "200x100 pixels, but the calibration is for 678x508"),
        (mislabelled(), "bayer_rggb8 image really has 16 bits a pixel"),
    ],
    ids=["short data", "zero size", "unknown encoding", "wrong size", "16 bits labelled as 8"],
)
def test_a_bad_frame_is_named_and_costs_that_frame_only(rig, message, cause):
    logged, bad = len(rig.depth_node.log), rig.probe.send(message)
    assert rig.probe.status("depth_node", lambda status: cause in status["message"])["level"] == 2
    assert_array_equal(rig.probe.depth(image(RAW)), expected().depth)
    assert all(output.header != bad for output in rig.probe.heard["depth/image"])
    assert rig.depth_node.log[logged:].count(cause) == 1
    assert "Traceback" not in rig.depth_node.log


@contextmanager
def spare_memory(process, mebibytes):
    pid, kind = process.popen.pid, resource.RLIMIT_DATA
    limits = resource.prlimit(pid, kind)
    resource.prlimit(pid, kind, (process.memory_kib("VmData") * 1024 + mebibytes * 2**20, limits[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, kind, limits)


def test_running_out_of_memory_in_the_work_costs_that_frame_only(rig):
    try:
        rig.probe.drive(10, CompressedImage, "image_raw/compressed")
        with spare_memory(rig.depth_node, 32):
            rig.probe.send(compressed(np.zeros((12000, 12000), np.uint8), "png"))
            rig.probe.status("depth_node", lambda status: "Refused a frame. Out of memory. Free" in status["message"])
            assert_array_equal(rig.probe.depth(compressed(RAW, "png")), expected().depth)
    finally:
        rig.probe.drive()


def test_running_out_of_memory_in_receiving_costs_that_frame_only(rig):
    with spare_memory(rig.depth_node, 160):  # room for DDS's copy, but not for all of rclpy's
        rig.probe.send(image(np.zeros((8000, 8000), np.uint8)))
        assert_array_equal(rig.probe.depth(image(RAW)), expected().depth)
    assert "Traceback" not in rig.depth_node.log


def test_stamps_may_jump_back(rig):
    for stamp in (Time(sec=2_000_000_000), Time(sec=5), Time()):
        assert_array_equal(rig.probe.depth(image(RAW), stamp), expected().depth)
