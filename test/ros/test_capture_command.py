"""Captures for calibrating, from a driver's live topic."""

import itertools
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from support.ros import PATIENCE_S, PREFIX, image

from synlf_core.io.images import read_image

MOSAIC = np.random.default_rng(0).integers(100, 4000, (40, 60), np.uint16)


def capture(probe, frames, *arguments):
    """The exit status and the output, beside a best-effort driver that repeats these frames."""
    probe.driver = probe.driver or probe.create_publisher(Image, "image_raw", qos_profile_sensor_data)
    command = probe.run(PREFIX / "lib/synlf_ros/capture", "--topic", probe.driver.topic_name, *arguments)
    frames, deadline = itertools.cycle(frames), time.monotonic() + PATIENCE_S
    while command.popen.poll() is None and time.monotonic() < deadline:
        if frame := next(frames, None):
            probe.send(frame)
        time.sleep(0.05)
    return command.popen.poll(), command.log


def test_captures_are_lossless_and_replace_only_earlier_ones(probe, tmp_path):
    files, frame = [tmp_path / "boards/0.png", tmp_path / "boards/1.tiff"], image(MOSAIC, "bayer_grbg16", padding=3)
    status, log = capture(probe, [frame], "--delay", 0, "--out", *files)
    assert status == 0, log
    assert log.splitlines()[0] == f"Wrote {files[0]}: 60x40, 16-bit pixels up to {MOSAIC.max()}, for --bayer grbg."
    for file in files:
        assert_array_equal(read_image(file), MOSAIC)

    files[1].write_bytes(b"edited")
    noisy = [image(MOSAIC + 40, "mono16"), image(MOSAIC - 40, "mono16")]
    status, log = capture(probe, noisy, "--frames", 16, "--delay", 0, "--out", *files)
    assert (status, files[1].read_bytes()) == (1, b"edited")
    assert f"Wrote {files[0]}" in log and f"{files[1]}: is not known as an earlier run's" in log
    assert np.abs(read_image(files[0]).astype(int) - MOSAIC).max() <= 20  # a frame or two may be lost


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.jpg"], "must be lossless"),
        (["a.png", "--topic", "my camera"], "no topic's name"),
        (["a.png", "--topic", "/nobody/image_raw", "--timeout", 0.3], "/nobody/image_raw: no frame for 0.3 s. Nothing"),
        (["a.png", "b.png"], "give --delay"),
    ],
    ids=str,
)
def test_a_failure_gets_one_message_and_writes_nothing(probe, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, log = capture(probe, [], "--out", *arguments)
    assert status and "Traceback" not in log
    assert cause in log.splitlines()[-1]
    assert not list(tmp_path.iterdir())
