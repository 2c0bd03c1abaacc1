"""Our output, read with the packages that users read it with."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rclpy.time import Time
from support import small_camera
from support.ros import image

from synlf_core.calibration import Mount

RAW = small_camera.raw("rgb")
EXAMPLE = Path(__file__).parents[2] / "examples/pixel_to_base.py"


def need(module):
    return pytest.importorskip(module, reason=f"needs {module}, which comes with a ROS 2 installation")


@pytest.fixture
def result(rig):
    rig.calibrate(small_camera.calibration("rgb"))
    return small_camera.pipeline().with_calibration(small_camera.calibration("rgb"))(RAW)


def mounted(base_frame, height_m):
    """Looking straight down, with the image's x along the base's y."""
    pose = {"translation_m": (0.1, 0.2, height_m), "rotation_xyzw": (0.5**0.5, 0.5**0.5, 0, 0)}
    return small_camera.calibration("rgb").replace(mount=Mount(parent_frame=base_frame, child_frame="optical", **pose))


def test_cv_bridge_writes_our_input_and_reads_our_images(rig, result):
    bridge = need("cv_bridge").CvBridge()
    frame = bridge.cv2_to_imgmsg(RAW[..., ::-1].copy(), "bgr8")
    outputs = rig.probe.process(frame)
    assert_array_equal(bridge.imgmsg_to_cv2(outputs["depth/image"]), result.depth, strict=True)
    assert_array_equal(bridge.imgmsg_to_cv2(outputs["depth/confidence"]), result.confidence, strict=True)
    assert_array_equal(bridge.imgmsg_to_cv2(outputs["image"], "bgr8"), result.image[..., ::-1], strict=True)

    rig.set(depth_16uc1=True)
    millimetres = bridge.imgmsg_to_cv2(rig.probe.process(frame)["depth/image"])
    assert millimetres.dtype == np.uint16
    assert_allclose(millimetres, np.where(np.isfinite(result.depth), result.depth * 1000, 0), atol=0.501)


def test_sensor_msgs_py_reads_the_cloud_and_skips_just_the_unknown(rig, result):
    point_cloud2 = need("sensor_msgs_py.point_cloud2")
    cloud = rig.probe.process(image(RAW, "rgb8"))["points"]
    known = np.isfinite(result.depth)
    assert 0 < known.sum() < known.size
    read = point_cloud2.read_points(cloud, skip_nans=True)
    assert_array_equal(np.stack([read[axis] for axis in "xyz"], -1), result.points[known])
    assert_array_equal(read["rgb"].view("<u4"), result.image[known] @ (0x10000, 0x100, 1))


def test_tf2_takes_the_mount_and_then_its_new_pose(rig):
    tf2_ros = need("tf2_ros")
    buffer = tf2_ros.Buffer()
    listener = tf2_ros.TransformListener(buffer, rig.probe)

    def height_m():
        if buffer.can_transform("flange", "optical", Time()):
            return buffer.lookup_transform("flange", "optical", Time()).transform.translation.z

    for wanted_m in (0.3, 0.4):
        rig.calibrate(mounted("flange", wanted_m))
        assert rig.probe.wait(lambda wanted_m=wanted_m: height_m() == wanted_m)
    listener.unregister()


def test_the_example_gives_a_pixel_in_the_base_frame(rig, probe, result):
    for module in ("cv_bridge", "sensor_msgs_py", "tf2_ros", "tf_transformations"):
        need(module)
    rig.calibrate(mounted("base_link", 1.0))
    v, u = np.argwhere(np.isfinite(result.depth))[100]
    arguments = ["-r", f"__ns:={rig.probe.get_namespace()}", "-p", f"u:={u}", "-p", f"v:={v}"]
    example = probe.run(sys.executable, EXAMPLE, "--ros-args", *arguments)
    printed = probe.wait(
        lambda: rig.probe.process(image(RAW, "rgb8")) and re.search(r"base_link: x=(\S+) y=(\S+) z=(\S+)", example.log)
    )
    x, y, z = result.points[v, u]
    assert_allclose(list(map(float, printed.groups())), (0.1 + y, 0.2 + x, 1 - z), atol=1e-4)
    assert example.interrupt() == 0
