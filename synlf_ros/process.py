"""The life of a node's process: one message for bad input, and exit status 0 on Ctrl-C."""

import importlib
import os
import signal
import threading
from typing import Any

import rclpy
from rclpy.exceptions import ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from synlf_core.errors import SynLFError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


class _Executor(SingleThreadedExecutor):
    def _take_subscription(self, subscription: Any) -> Any:
        """rclpy never recovers from failing to copy a message out of DDS, so that is caught where it happens."""
        try:
            return super()._take_subscription(subscription)
        except (MemoryError, RuntimeError):
            get_logger("synlf_ros").error(f"Lost a message on {subscription.topic_name}: no memory to receive it.")
            return None


def run(name: str) -> int:
    """Spin the node that `synlf_ros.<name>.create` makes."""
    # rclpy's own handlers would close the context under a frame in progress. Ours go in before the slow imports.
    received: list[int] = []
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda number, _: received.append(number))
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = importlib.import_module(f"synlf_ros.{name}").create()
    except (SynLFError, ParameterException, RuntimeError) as error:  # the last is rclpy's for a bad argument or QoS
        get_logger(name).fatal(str(error))
        rclpy.try_shutdown()
        return 1
    _name_unknown_parameters(node)
    executor = _Executor()
    executor.add_node(node)
    try:
        while not received:
            executor.spin_once(timeout_sec=0.2)
    finally:
        for number in _STOP_SIGNALS:  # under `ros2 launch`, a second Ctrl-C may arrive while Python exits
            signal.signal(number, signal.SIG_IGN)
        executor.shutdown()
        node.destroy_node()
        rclpy.shutdown()
    if threading.active_count() > 1:  # a long frame is still in torch, which aborts if Python ends around it
        os._exit(0)
    return 0


def _name_unknown_parameters(node: Node) -> None:
    """ROS passes over a mistyped one in silence. It is no error, as one file may serve several nodes."""
    given = (name for name in node._parameter_overrides if not name.startswith("qos_overrides."))
    if unknown := [name for name in given if not node.has_parameter(name)]:
        node.get_logger().warning(f"Ignored unknown parameters: {', '.join(unknown)}. Check their spelling.")
