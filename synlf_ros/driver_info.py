"""The driver's recent CameraInfo messages, which say what part of the sensor its frames show."""

from collections import deque
from threading import Condition
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo

from synlf_core.errors import SynLFError
from synlf_core.messages.typestore import stamp_ns
from synlf_ros.image_input import POLL_S
from synlf_ros.qos import LATCHED
from synlf_ros.receiver import Receiver, Serialised
from synlf_ros.reporting import ErrorLog, every

KEPT = 64
PARTNER_WAIT_S = 0.5


class DriverInfo:
    def __init__(self, node: Node) -> None:
        self._infos: deque[Any] = deque(maxlen=KEPT)
        self._changed, self._log_error = Condition(), ErrorLog(node)
        self._last_frame_ns: int | None = None
        self._topic = node.resolve_topic_name("image_raw").rpartition("/")[0] + "/camera_info"
        qos = QoSProfile(depth=KEPT, reliability=ReliabilityPolicy.BEST_EFFORT)  # which hears either kind of driver
        Receiver(node, CameraInfo, self._topic, self._on_info, qos)
        self._poll = every(node, POLL_S, lambda: self._ask_for_latched(node))

    def in_force(self, frame_stamp_ns: int, _recorded_ns: int) -> Any | None:
        """The frame's own, or else the latest to arrive that is no newer, or else the oldest that is kept.

        A driver sends the image first. So if it paired the frame before with a CameraInfo, this one's is awaited.
        """
        with self._changed:
            if self._last_frame_ns is None or self._stamped(self._last_frame_ns):
                self._changed.wait_for(lambda: self._stamped(frame_stamp_ns), PARTNER_WAIT_S)
            self._last_frame_ns = frame_stamp_ns
            earlier = [info for info in self._infos if stamp_ns(info) <= frame_stamp_ns]
            choices = self._stamped(frame_stamp_ns) or earlier or list(self._infos)[:1]
        return choices[-1] if choices else None

    def _ask_for_latched(self, node: Node) -> None:
        """Only once a driver offers one, since the middleware warns of each that does not."""
        offered = (info.qos_profile.durability for info in node.get_publishers_info_by_topic(self._topic))
        if DurabilityPolicy.TRANSIENT_LOCAL in offered:
            self._poll.cancel()
            Receiver(node, CameraInfo, self._topic, self._on_info, LATCHED)

    def _stamped(self, wanted_ns: int) -> list[Any]:
        return [info for info in self._infos if stamp_ns(info) == wanted_ns]

    def _on_info(self, serialised: Serialised) -> None:
        try:
            info = serialised.message()
        except SynLFError as error:
            self._log_error(f"Refused a message on {self._topic}. {error}")
            return
        with self._changed:
            self._infos.append(info)
            self._changed.notify()
