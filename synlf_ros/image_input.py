"""A subscription that takes the form of whatever driver is there."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.subscription import Subscription
from sensor_msgs.msg import CompressedImage, Image

from synlf_core.bags.types import typestore
from synlf_core.errors import SynLFError
from synlf_ros.parameters import declare_fixed
from synlf_ros.qos import FRAME_QUEUE
from synlf_ros.reporting import every

POLL_S = 0.2  # Humble has no matched event


class SerialisedFrame(NamedTuple):
    """rclpy's deserialiser would copy each frame twice more, even one to be dropped, and crash if memory ran out."""

    data: bytes
    message_type: type

    def message(self) -> Any:
        """Its pixels are a view of `data`."""
        return typestore().deserialize_cdr(self.data, f"sensor_msgs/msg/{self.message_type.__name__}")


class ImageInput:
    """A reliable subscriber never hears a best-effort driver, and a best-effort one loses most large frames."""

    def __init__(self, node: Node, callback: Callable[[SerialisedFrame, int], None]) -> None:
        """`callback` gets each frame, and how many were lost on the way since the one before."""
        self._node, self._callback = node, callback
        raw = node.resolve_topic_name("image_raw")
        transports = {"raw": {raw: Image}, "compressed": {f"{raw}/compressed": CompressedImage}}
        transports["auto"] = transports["raw"] | transports["compressed"]
        transport = declare_fixed(
            node, "image_transport", "auto", "raw, compressed (PNG), or auto: compressed if nothing publishes raw."
        )
        if transport not in transports:
            raise SynLFError(f"image_transport is {transport!r}. Set it to auto, raw or compressed.")
        self._types = transports[transport]
        self._overrides = {topic: self._declare_reliability(topic) for topic in self._types}
        self.topic = next(iter(self._types))
        self.reliability = self._overrides[self.topic] or ReliabilityPolicy.RELIABLE
        self._last_number: int | None = None
        self._subscription = self._subscribe()
        every(node, POLL_S, self._follow_publishers)

    def _declare_reliability(self, topic: str) -> ReliabilityPolicy | None:
        # rclpy would declare this with our first choice as its default, and hold us to it.
        name = f"qos_overrides.{topic}.subscription.reliability"
        value = declare_fixed(self._node, name, "auto", "reliable, best_effort, or auto: the publisher's.").upper()
        if value != "AUTO" and value not in ReliabilityPolicy.__members__:
            raise SynLFError(f"{name} is {value.lower()!r}. Set it to auto, reliable or best_effort.")
        return ReliabilityPolicy.__members__.get(value) if value != "AUTO" else None

    def _follow_publishers(self) -> None:
        for topic in self._types:
            offered = {info.qos_profile.reliability for info in self._node.get_publishers_info_by_topic(topic)}
            if not offered:
                continue
            common = offered.pop() if offered == {ReliabilityPolicy.RELIABLE} else ReliabilityPolicy.BEST_EFFORT
            wanted = topic, self._overrides[topic] or common
            if wanted != (self.topic, self.reliability):
                self.topic, self.reliability = wanted
                self._node.destroy_subscription(self._subscription)
                self._subscription = self._subscribe()
            return

    def _on_frame(self, data: bytes, info: dict[str, Any]) -> None:
        last, number = self._last_number, info.get("publication_sequence_number")
        self._last_number = number
        lost = max(number - last - 1, 0) if last and number else 0
        self._callback(SerialisedFrame(data, self._types[self.topic]), lost)

    def _subscribe(self) -> Subscription:
        self._node.get_logger().info(f"Receiving {self.topic} ({self.reliability.name.lower()})")
        self._last_number = None
        gives_info = hasattr(Subscription, "CallbackType")  # not on Humble
        return self._node.create_subscription(
            self._types[self.topic],
            self.topic,
            self._on_frame if gives_info else lambda data: self._on_frame(data, {}),
            QoSProfile(depth=FRAME_QUEUE, reliability=self.reliability),
            qos_overriding_options=QoSOverridingOptions(
                (QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY)
            ),
            raw=True,
        )
