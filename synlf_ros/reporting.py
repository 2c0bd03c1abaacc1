"""What both nodes use to say how they are, on a clock that neither stops nor jumps."""

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.timer import Timer
from std_msgs.msg import Header

from synlf_ros.faults import printable
from synlf_ros.publishing import publish

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
DIAGNOSTICS_PERIOD_S = 0.5
LOG_REPEAT_S = 10.0


class Status(NamedTuple):
    level: bytes
    message: str
    values: Mapping[str, object]


def every(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """A timer that runs whatever simulated time does."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def publish_diagnostics(node: Node, status: Callable[[], Status]) -> None:
    publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
    names = {"name": node.get_fully_qualified_name().lstrip("/"), "hardware_id": node.get_namespace()}

    def send() -> None:
        header = Header(stamp=node.get_clock().now().to_msg())  # first, so that no value is older than its stamp
        level, message, values = status()
        pairs = [
            KeyValue(key=key, value=f"{value:.3f}" if isinstance(value, float) else printable(str(value)))
            for key, value in values.items()
        ]
        report = DiagnosticStatus(level=level, message=printable(message), values=pairs, **names)
        publish(publisher, DiagnosticArray(header=header, status=[report]))

    every(node, DIAGNOSTICS_PERIOD_S, send)


class ErrorLog:
    """Logs each fault at once, and its repeats rarely. rclpy's throttle would hide one fault behind another."""

    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._logged_at: dict[str, float] = {}

    def __call__(self, message: str) -> None:
        now, message = time.monotonic(), printable(message)
        self._logged_at = {text: when for text, when in self._logged_at.items() if now - when < LOG_REPEAT_S}
        if message not in self._logged_at:
            self._logged_at[message] = now
            self._logger.error(message)
