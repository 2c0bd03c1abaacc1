"""A subscription that takes the form of whatever driver is there."""

from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CompressedImage, Image

from synlf_core.errors import SynLFError
from synlf_ros.advice import on_missing_frames
from synlf_ros.parameters import declare_fixed
from synlf_ros.qos import FRAME_QUEUE
from synlf_ros.receiver import Receiver, Serialised
from synlf_ros.reporting import every

POLL_S = 0.2  # Humble has no matched event


class ImageInput:
    """A reliable subscriber never hears a best-effort driver, and a best-effort one loses most large frames."""

    def __init__(self, node: Node, callback: Callable[[Serialised, int | None], None]) -> None:
        """`callback` gets each frame, and how many were lost on the way since the one before, if that is known."""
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
        self._receiver = self._subscribe()
        every(node, POLL_S, self._follow_publishers)

    def advice(self) -> str:
        """For when frames are missing."""
        return on_missing_frames(self._offered(self.topic), self.reliability)

    def _offered(self, topic: str) -> set[ReliabilityPolicy]:
        return {info.qos_profile.reliability for info in self._node.get_publishers_info_by_topic(topic)}

    def _declare_reliability(self, topic: str) -> ReliabilityPolicy | None:
        # rclpy would declare this with our first choice as its default, and hold us to it.
        name = f"qos_overrides.{topic}.subscription.reliability"
        value = declare_fixed(self._node, name, "auto", "reliable, best_effort, or auto: the publisher's.").upper()
        if value != "AUTO" and value not in ReliabilityPolicy.__members__:
            raise SynLFError(f"{name} is {value.lower()!r}. Set it to auto, reliable or best_effort.")
        return ReliabilityPolicy.__members__.get(value) if value != "AUTO" else None

    def _follow_publishers(self) -> None:
        for topic in self._types:
            offered = self._offered(topic)
            if not offered:
                continue
            common = offered.pop() if offered == {ReliabilityPolicy.RELIABLE} else ReliabilityPolicy.BEST_EFFORT
            wanted = topic, self._overrides[topic] or common
            if wanted != (self.topic, self.reliability):
                self.topic, self.reliability = wanted
                self._receiver.destroy()
                self._receiver = self._subscribe()
            return

    def _on_frame(self, frame: Serialised) -> None:
        last, self._last_number = self._last_number, frame.number
        if frame.number is None:
            self._callback(frame, None)
        else:
            self._callback(frame, max(frame.number - last - 1, 0) if last else 0)

    def _subscribe(self) -> Receiver:
        self._node.get_logger().info(f"Receiving {self.topic} ({self.reliability.name.lower()})")
        self._last_number = None
        return Receiver(
            self._node,
            self._types[self.topic],
            self.topic,
            self._on_frame,
            QoSProfile(depth=FRAME_QUEUE, reliability=self.reliability),
            qos_overriding_options=QoSOverridingOptions(
                (QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH, QoSPolicyKind.DURABILITY)
            ),
        )
