"""The quality of service of our topics."""

from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
FRAME_QUEUE = 2


def frame_publisher(node: Node, message_type: Any, topic: str) -> Publisher:
    """Reliable, which suits every subscriber, with a short queue; `qos_overrides` may change both."""
    options = QoSOverridingOptions.with_default_policies()
    return node.create_publisher(message_type, topic, FRAME_QUEUE, qos_overriding_options=options)
