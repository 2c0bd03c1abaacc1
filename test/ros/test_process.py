"""How a node is installed, and how its process starts and ends."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.ros import PATIENCE_S

ROOT = Path(__file__).parents[2]
NODE = """
import sys, types
from synlf_ros.process import run

def create():
    import numpy
    from rclpy.node import Node
    node, ticks = Node("greedy"), iter(range(10**6))

    def tick():
        if next(ticks) == 0:
            numpy.empty(2**60, "u1")
        node.get_logger().info("still here")

    if sys.argv[1] == "start":
        tick()
    node.create_timer(0.1, tick)
    return node

sys.modules["synlf_ros.greedy"] = types.SimpleNamespace(create=create)
run("greedy")
"""
UNSEEN_GPU = """
import pathlib, sys, torch
from synlf_core import device
from synlf_ros.process import run

device.ROOT, torch.cuda.is_available = pathlib.Path(sys.argv[1]), lambda: False
run("depth_node")
"""


def test_the_nodes_are_executable_as_built_since_symlink_install_links_to_them(tmp_path):
    script = tmp_path / "build.cmake"
    script.write_text(f'configure_file("{ROOT}/scripts/node.in" "{tmp_path}/node" @ONLY)')
    subprocess.run(["cmake", "-P", script], check=True)
    assert os.access(tmp_path / "node", os.X_OK)


@pytest.mark.parametrize(
    ("node", "library"),
    [("calibration_node", "librcl"), ("simulated_camera_node", "librcl"), ("depth_node", "libtorch")],
)
def test_ctrl_c_during_the_imports_ends_it_cleanly(probe, node, library):
    process = probe.start(node)
    while library not in Path(f"/proc/{process.popen.pid}/maps").read_text():
        assert process.popen.poll() is None, process.log
        probe.spin(0.002)
    assert process.interrupt() == 0
    assert "Traceback" not in process.log


def test_nothing_slow_is_imported_before_ctrl_c_is_handled():
    code = "import sys, synlf_ros.process; print({'rclpy', 'numpy', 'synlf_core'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_running_out_of_memory_at_the_start_gets_one_message(probe):
    process = probe.run(sys.executable, "-c", NODE, "start")
    assert process.popen.wait(PATIENCE_S) == 1
    (line,) = process.log.splitlines()
    assert "Out of memory. Free some" in line


def test_running_out_of_memory_in_a_callback_costs_that_call_only(probe):
    process = probe.run(sys.executable, "-c", NODE, "callback")
    probe.wait(lambda: "still here" in process.log)
    assert "Out of memory. Free some" in process.log.splitlines()[0]
    assert process.interrupt() == 0


@pytest.mark.parametrize(("device", "warns"), [("auto", True), ("cpu", False)])
def test_a_gpu_that_torch_does_not_see_is_named_if_it_was_wanted(probe, calibration_file, tmp_path, device, warns):
    (tmp_path / "dev").mkdir()
    (tmp_path / "dev/nvidia0").touch()
    options = ["-r", f"__ns:={probe.get_namespace()}", "-p", f"device:={device}", "-p", "stale_after_s:=3600"]
    process = probe.run(sys.executable, "-c", UNSEEN_GPU, tmp_path, "--ros-args", *options)
    probe.start("calibration_node", calibration_file=calibration_file)
    status = probe.status("depth_node", lambda status: "calibration_digest" in status)
    assert (status["level"], status["device"]) == (int(warns), "cpu")
    assert status["message"].count("torch does not see it") == process.log.count("torch does not see it") == warns


def test_a_mistyped_parameter_is_named(probe, calibration_file):
    process = probe.start("calibration_node", calibration_file=calibration_file, calibraton="x", use_sim_time=False)
    probe.wait(lambda: "Ignored unknown parameters: calibraton. " in process.log)
