"""The installed macro, expanded by xacro."""

from xml.etree import ElementTree

import numpy as np
import xacro
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from synlf_core.simulation.moving import OPTICAL_FRAME

ROBOT = """<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="$(find synlf_ros)/urdf/synlf_camera.urdf.xacro"/>
  <link name="tool0"/>
  <xacro:synlf_camera parent="tool0"><origin xyz="0.05 0 0.1" rpy="0 0 0"/></xacro:synlf_camera>
  <xacro:synlf_camera parent="tool0" name="second" length="0.2" ahead="0.03" optical_frame="false">
    <origin xyz="0 0 0"/>
  </xacro:synlf_camera>
</robot>"""


def test_two_cameras_hang_on_a_flange_and_the_optical_frame_looks_along_its_link(tmp_path):
    (tmp_path / "arm.xacro").write_text(ROBOT)
    robot = ElementTree.fromstring(xacro.process_file(str(tmp_path / "arm.xacro")).toxml())
    joints = {joint.find("child").get("link"): joint for joint in robot.findall("joint")}
    parents = {child: joint.find("parent").get("link") for child, joint in joints.items()}
    assert parents == {"synlf_link": "tool0", OPTICAL_FRAME: "synlf_link", "second_link": "tool0"}
    assert [link.get("name") for link in robot.findall("link")] == ["tool0", *parents]

    def numbers(element, name):
        return np.array(element.get(name).split(), float)

    assert_allclose(numbers(joints["synlf_link"].find("origin"), "xyz"), (0.05, 0, 0.1))
    axes = Rotation.from_euler("xyz", numbers(joints[OPTICAL_FRAME].find("origin"), "rpy")).as_matrix().T
    right, down, forward = (0, -1, 0), (0, 0, -1), (1, 0, 0)
    assert_allclose(axes, [right, down, forward], atol=1e-9)
    housing = robot.find("link[@name='second_link']/collision")
    assert_allclose(numbers(housing.find("origin"), "xyz"), (0.03 - 0.1, 0, 0))
    assert_allclose(numbers(housing.find("geometry/box"), "size"), (0.2, 0.06, 0.06))
