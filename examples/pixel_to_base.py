"""Prints where one pixel's point is in the arm's base frame.

python3 examples/pixel_to_base.py --ros-args -p u:=96 -p v:=72 -p base_frame:=base_link
"""

from contextlib import suppress

import numpy as np
import rclpy
from cv_bridge import CvBridge
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import Image, PointCloud2
from sensor_msgs_py.point_cloud2 import read_points_numpy
from tf2_ros import Buffer, TransformException, TransformListener
from tf_transformations import quaternion_matrix


class PixelToBase(Node):
    def __init__(self) -> None:
        super().__init__("pixel_to_base")
        self.u, self.v = self.declare_parameter("u", 96).value, self.declare_parameter("v", 72).value
        self.base_frame = self.declare_parameter("base_frame", "base_link").value
        self.tf = Buffer()
        self.listener = TransformListener(self.tf, self)
        self.latest: dict[type, Image | PointCloud2] = {}
        self.create_subscription(Image, "depth/confidence", self.receive, 2)
        self.create_subscription(PointCloud2, "points", self.receive, 2)

    def receive(self, message: Image | PointCloud2) -> None:
        self.latest[type(message)] = message
        if len(self.latest) == 2 and self.latest[Image].header == self.latest[PointCloud2].header:
            self.get_logger().info(self.locate(self.latest[Image], self.latest[PointCloud2]))

    def locate(self, confidence: Image, cloud: PointCloud2) -> str:
        if (cloud.width, cloud.height) != (confidence.width, confidence.height):
            return "The cloud is thinned. Set depth_node's cloud_stride to 1."
        if not (0 <= self.u < cloud.width and 0 <= self.v < cloud.height):
            return f"The pixel is outside the {cloud.width}x{cloud.height} image."
        point = read_points_numpy(cloud, ("x", "y", "z")).reshape(cloud.height, cloud.width, 3)[self.v, self.u]
        if np.isnan(point).any():
            return "The pixel's depth is unknown."
        try:  # the arm's pose when the frame was taken, not now
            pose = self.tf.lookup_transform(self.base_frame, cloud.header.frame_id, Time.from_msg(cloud.header.stamp))
        except TransformException as error:
            return str(error)
        turn, shift = pose.transform.rotation, pose.transform.translation
        x, y, z = quaternion_matrix([turn.x, turn.y, turn.z, turn.w])[:3, :3] @ point + (shift.x, shift.y, shift.z)
        sureness = CvBridge().imgmsg_to_cv2(confidence)[self.v, self.u]
        return f"{self.base_frame}: x={x:.4f} y={y:.4f} z={z:.4f} m, confidence={sureness:.2f}"


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(PixelToBase())
