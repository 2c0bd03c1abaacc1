"""From rclpy's start to its shutdown."""

from collections.abc import Callable

import rclpy
from rclpy.exceptions import ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions

from synlf_core.errors import SynLFError, is_out_of_memory
from synlf_ros.faults import OUT_OF_MEMORY, printable
from synlf_ros.reporting import ErrorLog


def spin(name: str, create: Callable[[], Node], stopped: Callable[[], bool]) -> int:
    """Returns the exit status."""
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = create()
        _name_unknown_parameters(node)
    except (SynLFError, ParameterException, RuntimeError) as error:  # the last is rclpy's for a bad argument or QoS
        get_logger(name).fatal(printable(OUT_OF_MEMORY if is_out_of_memory(error) else str(error)))
        return 1
    else:
        try:
            _run_callbacks(node, stopped)
        finally:
            node.destroy_node()
        return 0
    finally:
        rclpy.try_shutdown()


def _name_unknown_parameters(node: Node) -> None:
    """ROS passes over a mistyped one in silence. It is no error, as one file may serve several nodes."""
    given = (name for name in node.handle.get_parameters(Parameter) if not name.startswith("qos_overrides."))
    if unknown := [name for name in given if not node.has_parameter(name)]:
        node.get_logger().warning(f"Ignored unknown parameters: {', '.join(unknown)}. Check their spelling.")


def _run_callbacks(node: Node, stopped: Callable[[], bool]) -> None:
    """Running out of memory costs that callback only."""
    executor, log_error = SingleThreadedExecutor(), ErrorLog(node)
    executor.add_node(node)
    while not stopped():
        try:
            executor.spin_once(timeout_sec=0.2)
        except Exception as error:
            # After a failure of its own, rclpy keeps the callbacks locked, and the node would live on in silence.
            if not is_out_of_memory(error) or not all(each.callback_group.can_execute(each) for each in node.timers):
                raise
            log_error(OUT_OF_MEMORY)
    executor.shutdown(timeout_sec=0)  # a capture that is still waiting will never finish
