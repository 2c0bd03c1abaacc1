"""The bag tool and the nodes share no serialiser, so each reads what the other's writes."""

import numpy as np
from rclpy.serialization import deserialize_message
from rosbags.rosbag2 import Reader
from sensor_msgs.msg import Image
from support.ros import LATCHED, OUTPUT_TYPES, pixels

from synlf_core.cli.main import main
from synlf_core.messages import OUTPUTS
from synlf_ros.msg import Calibration


def recorded(bag):
    with Reader(bag) as reader:
        return [(connection.topic[1:], bytes(data)) for connection, _, data in reader.messages()]


def test_the_live_and_the_offline_path_give_the_same_messages(probe, tmp_path):
    probe.start("depth_node")
    assert main(["demo", "--bag", "--frames", "2", "--columns", "64", "--out", str(tmp_path)]) == 0
    assert main(["bag", str(tmp_path / "bag"), "--out", str(tmp_path / "offline")]) == 0

    probe.listen_to_outputs()
    probe.drive()
    for topic, data in recorded(tmp_path / "bag"):
        if topic == "calibration":
            probe.create_publisher(Calibration, topic, LATCHED).publish(data)
        elif topic == "image_raw":
            probe.driver.publish(data)
            probe.outputs(deserialize_message(data, Image).header)

    offline = recorded(tmp_path / "offline")
    for topic in OUTPUTS:
        message_type = OUTPUT_TYPES[topic]
        assert probe.heard[topic] == [
            deserialize_message(data, message_type) for name, data in offline if name == topic
        ]
    assert [np.isfinite(pixels(depth)).mean() > 0.3 for depth in probe.heard["depth/image"]] == [True, True]
