"""A simulated camera on a moving arm, with its true depth and TF, for trying everything without hardware."""

import time
from pathlib import Path

from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from synlf_core.calibration import save_calibration
from synlf_core.errors import SynLFError
from synlf_core.messages import depth_fields, image_fields
from synlf_core.simulation.moving import OPTICAL_FRAME, MovingTabletop
from synlf_ros.conversion import to_message, to_transform
from synlf_ros.parameters import declare_fixed
from synlf_ros.publishing import publish
from synlf_ros.qos import frame_publisher
from synlf_ros.reporting import every


class SimulatedCameraNode(Node):
    def __init__(self) -> None:
        super().__init__("simulated_camera_node")
        columns = declare_fixed(self, "columns", 192, "The depth image's width, from 48 to 1024.")
        period_ms = declare_fixed(self, "period_ms", 500, "The time between frames.")
        file_name = declare_fixed(
            self, "write_calibration_to", "", "A file for the true calibration; it is overwritten."
        )
        if not 48 <= columns <= 1024 or period_ms < 1:
            raise SynLFError("Set columns between 48 and 1024, and period_ms above 0.")
        self._source = MovingTabletop(columns)
        if file_name:
            save_calibration(self._source.calibration, Path(file_name))
            self.get_logger().info(f"Wrote the true calibration to {file_name}")
        self._raw = frame_publisher(self, Image, "image_raw")
        self._truth = frame_publisher(self, Image, "true_depth/image")
        self._tf = self.create_publisher(TFMessage, "/tf", 10)
        self._started_at = time.monotonic()
        every(self, period_ms / 1000, self._publish)

    def _publish(self) -> None:
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id=OPTICAL_FRAME)
        frame = self._source.frame(time.monotonic() - self._started_at)
        publish(self._tf, TFMessage(transforms=[to_transform(frame.flange, header.stamp)]))
        publish(self._truth, to_message(Image, depth_fields(frame.true_depth_m), header=header))
        publish(self._raw, to_message(Image, image_fields(frame.raw, self._source.camera.sensor.bayer), header=header))


create = SimulatedCameraNode
