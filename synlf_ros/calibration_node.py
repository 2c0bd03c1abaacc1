"""Publishes a calibration file, and again whenever it changes for another valid one."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from synlf_core.calibration import Calibration, calibration_digest, load_calibration
from synlf_core.calibration.document import refusing
from synlf_core.errors import SynLFError
from synlf_core.messages import calibration_fields, require_metric
from synlf_ros.conversion import to_message, to_transform
from synlf_ros.faults import printable
from synlf_ros.file_watch import FileWatch
from synlf_ros.msg import Calibration as CalibrationMessage
from synlf_ros.publishing import publish
from synlf_ros.qos import LATCHED
from synlf_ros.reporting import ERROR, OK, ErrorLog, Status, every, publish_diagnostics

POLL_S = 0.1
NO_FILE = "No calibration file is named. Set the parameter calibration_file."


class CalibrationNode(Node):
    def __init__(self) -> None:
        super().__init__("calibration_node")
        self._publisher = self.create_publisher(CalibrationMessage, "calibration", LATCHED)
        self._calibration = Calibration()
        self._in_force: dict[str, str] = {}
        self._fault, self._log_error = "", ErrorLog(self)
        description = ParameterDescriptor(description="The calibration's YAML file. Setting it loads that file.")
        self._watch = _watch(self.declare_parameter("calibration_file", "", description).value)
        self._reload()

        self.add_on_set_parameters_callback(self._on_set)
        self.create_service(Trigger, "~/reload", self._on_reload)
        every(self, POLL_S, self._poll)
        publish_diagnostics(self, self._status)

    def _poll(self) -> None:
        if self._watch and self._watch.settled_change():
            self._reload()

    def _on_reload(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._watch = self._watch and FileWatch(self._watch.path)
        self._reload()
        response.success, response.message = not self._fault, printable(self._status().message)
        return response

    def _on_set(self, parameters: Sequence[Parameter]) -> SetParametersResult:
        for parameter in parameters:
            if parameter.name == "calibration_file":
                watch = _watch(parameter.value)
                try:
                    self._load(watch)
                except SynLFError as error:  # the parameter keeps its value, so nothing is amiss afterwards
                    self._log_error(str(error))
                    return SetParametersResult(successful=False, reason=printable(str(error)))
                self._watch = watch
        return SetParametersResult(successful=True)

    def _reload(self) -> None:
        try:
            self._load(self._watch)
        except SynLFError as error:
            self._fault = f"{error} The last good calibration stays in force." if self._in_force else str(error)
            self._log_error(self._fault)

    def _load(self, watch: FileWatch | None) -> None:
        """Validate, then swap."""
        if watch is None:
            raise SynLFError(NO_FILE)
        source = str(watch.path)
        with refusing(source):
            calibration = require_metric(load_calibration(watch.path), source)
        if watch.moved_on():
            raise SynLFError(f"{source}: changed while it was being read. Try again once it is written.")
        in_force = {"calibration_source": source, "calibration_digest": calibration_digest(calibration)}
        if in_force != self._in_force:
            self._publish(calibration, source)
            self.get_logger().info(f"Published calibration {in_force['calibration_digest']} from {printable(source)}")
        self._calibration, self._in_force, self._fault = calibration, in_force, ""

    def _publish(self, calibration: Calibration, source: str) -> None:
        mount, stamp = calibration.mount, self.get_clock().now().to_msg()
        header = Header(stamp=stamp, frame_id=mount.child_frame if mount else "")
        if mount != self._calibration.mount:
            # Not tf2_ros's broadcaster, which ignores a new pose for a frame that it has sent before.
            transforms = [to_transform(mount, stamp)] if mount else []
            publish(self._tf_static, self._tf_static.msg_type(transforms=transforms))
        fields = calibration_fields(calibration, printable(source))
        publish(self._publisher, to_message(CalibrationMessage, fields, header=header))

    @cached_property
    def _tf_static(self) -> Publisher:
        from tf2_msgs.msg import TFMessage  # a camera with no mount needs no tf2

        return self.create_publisher(TFMessage, "/tf_static", LATCHED)

    def _status(self) -> Status:
        if self._fault:
            return Status(ERROR, self._fault, self._in_force)
        return Status(OK, f"Calibration {self._in_force['calibration_digest']} is in force.", self._in_force)


def _watch(file_name: str) -> FileWatch | None:
    """Path.expanduser would raise on an unknown user."""
    return FileWatch(Path(os.path.expanduser(file_name)).absolute()) if file_name else None  # noqa: PTH111


create = CalibrationNode
