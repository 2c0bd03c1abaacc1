import os
import re
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sensor_msgs.msg import Image
from support import small_camera
from support.ros import LATCHED, PATIENCE_S, PREFIX, PROFILE, image, pixels
from tf2_msgs.msg import TFMessage

from synlf_core.calibration import save_calibration
from synlf_ros.advice import PROFILE_VARIABLES

launch_pytest = pytest.importorskip("launch_pytest", reason="needs launch, which comes with a ROS 2 installation")


def ros2_launch(probe, name, environment=None, **arguments):
    arguments |= {"namespace": probe.get_namespace(), "sigterm_timeout": PATIENCE_S}
    words = [f"{key}:={value}" for key, value in arguments.items()]
    return probe.run(shutil.which("ros2"), "launch", "synlf_ros", f"{name}.launch.py", *words, **environment or {})


def process_ids(launch):
    started = re.findall(r"\[(\w+)-\d\]: process started with pid \[(\d+)\]", launch.log)
    return {name: int(number) for name, number in started}


def assert_ctrl_c_ends_all_cleanly(launch):
    assert launch.interrupt() == 0
    assert launch.log.count("process has finished cleanly") == len(process_ids(launch)), launch.log
    assert not re.search("ERROR|Traceback", launch.log), launch.log


@launch_pytest.fixture
def depth_launch(probe, calibration_file, monkeypatch):
    from launch import LaunchDescription
    from launch.actions import IncludeLaunchDescription

    for name in PROFILE_VARIABLES:  # launch sets them in this process, where later tests would inherit them
        monkeypatch.setenv(name, "")
    arguments = {"calibration_file": str(calibration_file), "namespace": probe.get_namespace()}
    file = str(PREFIX / "share/synlf_ros/launch/depth.launch.py")
    return LaunchDescription(
        [IncludeLaunchDescription(file, launch_arguments=arguments.items()), launch_pytest.actions.ReadyToTest()]
    )


@pytest.mark.launch(fixture=depth_launch)
def test_depth_launch_gives_the_pipelines_depth(probe):
    probe.listen_to_outputs()
    probe.drive()
    assert_array_equal(probe.depth(image(small_camera.raw())), small_camera.pipeline()(small_camera.raw()).depth)


def test_ros2_launch_passes_on_its_arguments_and_the_shared_memory_profile(probe, tmp_path):
    calibration_file, params_file = tmp_path / "ma caméra: 1.yaml", tmp_path / "params.yaml"
    save_calibration(small_camera.calibration(), calibration_file)
    params_file.write_text("/**:\n  ros__parameters: {depth_16uc1: true, max_depth_m: 2, min_confidnce: 0.9}")
    arguments = {"calibration_file": calibration_file, "params_file": params_file, "image": "lf/raw"}
    launch = ros2_launch(probe, "depth", on_demand="true", **arguments)
    probe.listen_to_outputs("depth/image")
    probe.drive(topic="lf/raw")
    assert probe.get_value("depth_node", "on_demand")
    assert pixels(probe.capture([image(small_camera.raw())]).depth).dtype == np.uint16
    assert probe.count_subscribers(probe.resolve_topic_name("lf/camera_info")) == 1
    assert "Ignored unknown parameters: min_confidnce." in launch.log
    for name in ("calibration_node", "depth_node"):
        environment = Path(f"/proc/{process_ids(launch)[name]}/environ").read_text()
        assert environment.count(f"_DEFAULT_PROFILES_FILE={PROFILE}") == 2
    assert_ctrl_c_ends_all_cleanly(launch)


def test_with_no_calibration_file_it_says_what_is_missing_and_points_to_the_demo(probe):
    launch = ros2_launch(probe, "depth")
    message = probe.status("depth_node", lambda status: "a valid calibration_file" in status["message"])["message"]
    assert "start calibration_node" not in message.lower()
    assert "demo.launch.py" in message
    assert re.search("calibration_file is missing.*demo.launch.py", launch.log)


def test_the_demo_gives_depth_near_its_truth_and_tf_to_the_base(probe):
    launch = ros2_launch(probe, "demo", columns=96)
    depths, truths = probe.listen("depth/image", Image), probe.listen("true_depth/image", Image)
    moving, fixed = probe.listen("/tf", TFMessage), probe.listen("/tf_static", TFMessage, LATCHED)

    def pairs():
        return [(depth, truth) for depth in depths for truth in truths if depth.header == truth.header]

    depth, truth = probe.wait(pairs)[0]
    known = np.isfinite(pixels(depth))
    assert known.mean() > 0.5
    assert np.median(np.abs(pixels(depth)[known] / pixels(truth)[known] - 1)) < 0.03

    def links():
        return {(link.header.frame_id, link.child_frame_id) for each in moving + fixed for link in each.transforms}

    assert probe.wait(lambda: links() >= {("base_link", "tool0"), ("tool0", depth.header.frame_id)})
    assert_ctrl_c_ends_all_cleanly(launch)


def replay(probe, folder, **arguments):
    """The launch, and the options and topics that it gives `ros2 bag play`."""
    player = folder / "ros2"
    player.write_text(f'#!/bin/sh\ntouch {folder}/started\necho "asked: $*"')
    player.chmod(0o755)
    launch = ros2_launch(probe, "replay", {"PATH": f"{folder}:{os.environ['PATH']}"}, bag=folder, **arguments)
    probe.status("depth_node")  # launch may miss a Ctrl-C that comes while it starts its processes
    return launch, *probe.wait(lambda: re.search("asked: (.*) --topics (.*)\n", launch.log)).groups()


def test_a_looping_replay_waits_once_only(probe, tmp_path):
    started_at = time.time()
    _, options, _ = replay(probe, tmp_path, loop="true", delay=4, read_ahead=3)
    assert (tmp_path / "started").stat().st_mtime - started_at > 4
    assert options.endswith("--read-ahead-queue-size 3 --loop")
    assert "--delay" not in options


def test_no_delay_is_not_passed_on_since_the_player_refuses_0(probe, tmp_path):
    assert "--delay" not in replay(probe, tmp_path, delay=0)[1]


@pytest.mark.parametrize("from_file", [False, True], ids=["recorded calibration", "calibration_file"])
def test_replay_asks_for_the_inputs_only_and_runs_on_simulated_time(probe, calibration_file, tmp_path, from_file):
    arguments = {"calibration_file": calibration_file} if from_file else {}
    launch, options, topics = replay(probe, tmp_path, **arguments)
    assert probe.get_value("depth_node", "use_sim_time")

    assert options == f"bag play {tmp_path} --clock --rate 1.0 --read-ahead-queue-size 16 --delay 10.0"
    inputs = ["image_raw", "image_raw/compressed", "camera_info", "/tf", "/tf_static"]
    inputs += [] if from_file else ["calibration"]
    assert topics.split() == list(map(probe.resolve_topic_name, inputs))
    assert ("calibration_node" in process_ids(launch)) == from_file
    assert_ctrl_c_ends_all_cleanly(launch)
