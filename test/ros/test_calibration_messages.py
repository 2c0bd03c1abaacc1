"""No Calibration message stops depth_node, or takes its last good calibration away."""

import random
from array import array
from functools import partial
from itertools import count

import pytest
from numpy.testing import assert_array_equal
from rclpy.serialization import serialize_message
from support import small_camera
from support.ros import LATCHED, image

from synlf_core.calibration import calibration_digest
from synlf_core.messages import calibration_fields
from synlf_ros.conversion import to_message
from synlf_ros.msg import Calibration, CalibrationFile
from synlf_ros.publishing import publish

GOOD = to_message(Calibration, calibration_fields(small_camera.calibration(), "good"))
NUMBERS = count()


@pytest.fixture
def send(rig):
    """Sends a message or its bytes. Afterwards the node must take a good one, and give its depth."""
    publisher = rig.probe.create_publisher(Calibration, "calibration", LATCHED)
    rig.probe.wait(publisher.get_subscription_count)
    yield partial(publish, publisher)
    source = f"restored {next(NUMBERS)}"
    publish(publisher, Calibration(source=source, yaml=GOOD.yaml, files=GOOD.files))
    rig.probe.status("depth_node", lambda status: status["calibration_source"] == source)
    rig.probe.destroy_publisher(publisher)
    assert_array_equal(rig.probe.depth(image(small_camera.raw())), small_camera.pipeline()(small_camera.raw()).depth)
    assert "Traceback" not in rig.depth_node.log
    rig.calibrate(small_camera.scaled(2))  # so that the next test's calibration is the file's again


def test_each_odd_message_is_refused_in_readable_text(rig, send):
    not_an_image = [CalibrationFile(key="white_image", data=array("B", b"\x89PNG\r\n\x1a\n"))]
    cases = [
        (serialize_message(GOOD).replace(b"alpha", b"al\xff\xfea"), "not a whole synlf_ros/msg/Calibration"),
        (Calibration(source="nul", yaml='format_version: 1\n"a\\0b": 1'), "nul: "),
        (serialize_message(GOOD)[:100], "not a whole synlf_ros/msg/Calibration"),
        (Calibration(source="surrogate", yaml='"\\ud800": 1\n"\\ud800": 2'), "surrogate: "),
        (Calibration(source="long" * 500_000), " ... "),
        (Calibration(source="deep", yaml="[" * 3000), "deep: "),
        (Calibration(source="directive", yaml="%YAML 1.0\n---\nformat_version: 1"), "directive: "),
        (Calibration(source="image", yaml=GOOD.yaml, files=not_an_image), "image: "),
    ]
    for message, cause in cases:
        send(message)
        status = rig.probe.status("depth_node", lambda status, cause=cause: cause in status["message"])
        assert (status["level"], status["calibration_digest"]) == (2, calibration_digest(small_camera.calibration()))
        assert len(status["message"]) < 2100
        assert status["message"].endswith((".", ")")), "cut off"


def test_damaged_bytes_never_stop_it(rig, send):
    chance, good = random.Random(0), serialize_message(Calibration(source="damaged", yaml=GOOD.yaml))
    for _ in range(60):
        data = bytearray(good)
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(4, len(data))] = chance.choice([*b"\0\xff\n-9e[&*!%", chance.randrange(256)])
        send(bytes(data))
        rig.probe.get_value("depth_node", "model")  # a round trip, so that few are displaced by the next
    assert rig.depth_node.popen.poll() is None
