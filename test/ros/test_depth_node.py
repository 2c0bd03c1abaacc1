"""Parameters, diagnostics, reloading under load, and the life of the process."""

import shutil

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from numpy.testing import assert_array_equal
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from std_srvs.srv import Trigger
from support import small_camera
from support.ros import LATCHED, PATIENCE_S, PROFILE, counts, image, pixels, points, settled

from synlf_core.calibration import Mount, calibration_digest, save_calibration
from synlf_core.inference.settings import DepthSettings
from synlf_core.messages import calibration_fields
from synlf_core.visdepth.checkpoint import SHIPPED
from synlf_ros.advice import on_fast_dds
from synlf_ros.conversion import to_message
from synlf_ros.depth_node import NodeSettings
from synlf_ros.msg import Calibration
from synlf_ros.srv import Capture

RAW = small_camera.raw()
FRAME = image(RAW)


def result_under(calibration):
    return small_camera.pipeline().with_calibration(calibration)(RAW)


def test_each_parameter_has_a_description_and_a_range(rig):
    names = list(NodeSettings.model_fields)
    described = rig.probe.call(DescribeParameters, "depth_node/describe_parameters", names=names).descriptors
    assert [descriptor.name for descriptor in described if descriptor.description] == names
    ranges = {each.name: [*each.integer_range, *each.floating_point_range] for each in described}
    assert [name for name in names if not ranges[name]] == ["depth_16uc1", "on_demand"]
    assert (ranges["min_confidence"][0].from_value, ranges["min_confidence"][0].to_value) == (0, 1)


@pytest.mark.parametrize(
    "change",
    [
        {"min_confidence": 1.0},
        {"max_depth_m": 0.6},
        {"min_depth_m": 1},
        {"flying_pixel_px": 0.001},
        {"speckle_area_px": 5000},
        {"iterations": 7},
    ],
    ids=str,
)
def test_a_parameter_applies_to_the_next_frame(rig, change):
    before = rig.probe.depth(FRAME)
    rig.set(**change)
    after = rig.probe.depth(FRAME)
    assert_array_equal(after, small_camera.pipeline()(RAW, DepthSettings(**change)).depth)
    assert not np.array_equal(after, before, equal_nan=True)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"min_confidence": 1.5}, "out of range"),
        ({"min_confidence": 2}, "min_confidence"),
        ({"min_confidence": "high"}, "min_confidence"),
        ({"min_confidence": None}, "min_confidence"),
        ({"max_depth_m": float("nan")}, "max_depth_m"),
        ({"cloud_stride": 2, "min_depth_m": 0.7, "max_depth_m": 0.6}, "min_depth_m must be less than max_depth_m"),
        ({"model": "accurate"}, "read-only"),
    ],
    ids=str,
)
def test_a_bad_parameter_is_refused_and_changes_nothing(rig, change, reason):
    answer = rig.probe.set("depth_node", **change)
    assert not answer.successful
    assert reason in answer.reason
    assert_array_equal(points(rig.probe.process(FRAME)["points"]), small_camera.pipeline()(RAW).points)


def test_diagnostics_describe_the_recent_frames_and_then_stale_input(rig):
    for _ in range(10):
        depth = rig.probe.depth(FRAME)
    status = rig.probe.status("depth_node", lambda status: status["level"] == 0 and settled(status))
    assert float(status["valid_fraction"]) == pytest.approx(np.isfinite(depth).mean(), abs=0.001)
    assert status["calibration_digest"] == calibration_digest(small_camera.calibration())
    assert (status["calibration_source"], status["model"]) == (str(rig.file), "fast")
    assert status["device"] == str(small_camera.pipeline().device)
    stages = [float(status[f"{stage}_ms"]) for stage in ("wait", "read", "pipeline", "pack", "publish")]
    assert 0 < sum(stages) <= float(status["latency_ms"]) + 0.01
    assert 0 < float(status["pipeline_network_ms"]) < float(status["pipeline_ms"])
    assert float(status["rate_hz"]) > 0

    rig.set(stale_after_s=0.1)
    stale = rig.probe.status("depth_node", lambda status: "Stale input" in status["message"])
    assert stale["level"] == 1
    assert rig.probe.driver.topic_name in stale["message"]
    assert "check that the camera is streaming" in stale["message"]


def test_stale_input_names_the_missing_driver_or_the_missing_profile(rig):
    rig.set(stale_after_s=0.1)
    try:
        rig.probe.drive(qos_profile_sensor_data)
        message = rig.probe.status("depth_node", lambda status: "best effort is losing" in status["message"])["message"]
        if on_fast_dds():
            assert f"FASTRTPS_DEFAULT_PROFILES_FILE to {PROFILE} for the driver" in message
        rig.probe.destroy_publisher(rig.probe.driver)
        rig.probe.status("depth_node", lambda status: "Nothing publishes it" in status["message"])
    finally:
        rig.probe.drive()


def test_a_frame_id_that_the_mount_does_not_name_is_a_warning(rig):
    pose = {"translation_m": (0, 0, 0), "rotation_xyzw": (0, 0, 0, 1)}
    rig.calibrate(small_camera.calibration().replace(mount=Mount(parent_frame="tool0", child_frame="lens", **pose)))
    rig.probe.process(FRAME)
    status = rig.probe.status("depth_node", lambda status: "frame is 'optical'" in status["message"])
    assert (status["level"], "mount.child_frame is 'lens'" in status["message"]) == (1, True)


def test_under_overload_the_newest_frame_wins_and_none_mixes_two_calibrations(rig):
    probe, first = rig.probe, small_camera.calibration()
    # These differ in what each stage uses: the decoder, the conversion to metres and the cloud.
    second = small_camera.scaled(1.5).replace(white_image=None, camera=first.camera.replace(fx=700))
    results = {calibration.camera.fx: result_under(calibration) for calibration in (first, second)}
    before, start = counts(probe.status("depth_node", settled)), len(probe.heard["points"])

    def flood_until(calibration):
        probe.send(FRAME)
        probe.send(FRAME)
        return probe.heard["points"][start:] and probe.heard["depth/camera_info"][-1].k[0] == calibration.camera.fx

    for calibration in (second, first, second, first):
        save_calibration(calibration, rig.file)
        probe.wait(lambda calibration=calibration: flood_until(calibration))
        assert probe.set("depth_node", min_depth_m=0.0).successful
        assert probe.call(Trigger, "calibration_node/reload").success
    for _ in range(20):
        last = probe.send(FRAME)
    probe.outputs(last)

    after = counts(probe.status("depth_node", settled))
    assert after["dropped"] + after["lost"] > before["dropped"] + before["lost"]
    clouds = probe.heard["points"][start:]
    stamps = [cloud.header.stamp.sec for cloud in clouds]
    assert stamps == sorted(set(stamps))
    assert clouds[-1].header == last
    for cloud in clouds:
        outputs = probe.outputs(cloud.header)
        result = results[outputs["depth/camera_info"].k[0]]
        assert_array_equal(pixels(outputs["depth/image"]), result.depth)
        assert_array_equal(pixels(outputs["image"]), result.image)
        assert_array_equal(points(cloud), result.points)


def test_a_late_second_camera_needs_only_the_message_and_computes_only_on_demand(rig, probe, tmp_path):
    calibration, folder = small_camera.scaled(2), tmp_path / "elsewhere"
    save_calibration(calibration, folder / "camera.yaml")
    probe.start("calibration_node", calibration_file=folder / "camera.yaml")
    probe.status("calibration_node", lambda status: status["level"] == 0)
    shutil.rmtree(folder)
    node = probe.start("depth_node")
    probe.drive()
    probe.send(FRAME)
    idle = probe.status("depth_node", lambda status: status["frames_unwanted"] == "1")
    assert idle["frames_processed"] == "0"

    probe.listen_to_outputs("depth/image")
    assert_array_equal(probe.send_until_answered(FRAME), result_under(calibration).depth)
    assert_array_equal(rig.probe.depth(FRAME), result_under(small_camera.calibration()).depth)

    assert probe.set("depth_node", iterations=32).successful  # so that Ctrl-C comes in the middle of a frame
    probe.ask()  # and of a capture, since no frame is new enough for it
    for _ in range(5):
        probe.send(FRAME)
    assert node.interrupt() == 0
    assert "Traceback" not in node.log


def test_calibrations_by_message_on_simulated_time_with_qos_overrides(probe, tmp_path):
    model, namespace = shutil.copy(SHIPPED / "fast.safetensors", tmp_path / "model.safetensors"), probe.get_namespace()
    overrides = {
        f"qos_overrides.{namespace}/image_raw.subscription.reliability": "reliable",
        f"qos_overrides.{namespace}/points.publisher.reliability": "best_effort",
    }
    probe.start("depth_node", model=model, use_sim_time=True, **overrides)
    probe.listen_to_outputs("depth/image")
    probe.drive()
    waiting = probe.status("depth_node", lambda status: "Waiting for a calibration" in status["message"])
    assert (waiting["level"], "start calibration_node" in waiting["message"]) == (1, True)
    assert "There is no calibration" in probe.call(Capture, "depth_node/capture", timeout_s=0.1).message
    (writer,) = probe.wait(lambda: probe.get_publishers_info_by_topic(f"{namespace}/points"))
    assert writer.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
    model.unlink()  # so that no calibration below can reload it

    calibrations = probe.create_publisher(Calibration, "calibration", LATCHED)
    probe.status("depth_node", lambda status: "give calibration_node a valid calibration_file" in status["message"])
    clock = probe.create_publisher(Clock, "/clock", 10)
    probe.wait(clock.get_subscription_count)
    for seconds, calibration in ((5000, small_camera.calibration()), (20, small_camera.scaled(2))):
        clock.publish(Clock(clock=Time(sec=seconds)))
        calibrations.publish(to_message(Calibration, calibration_fields(calibration, "a test")))
        digest = calibration_digest(calibration)
        probe.status("depth_node", lambda status, digest=digest: status.get("calibration_digest") == digest)
        assert_array_equal(probe.depth(FRAME, Time(sec=seconds)), result_under(calibration).depth)

    calibrations.publish(Calibration(source="garbled", yaml="format_version: 1\ndepth: ["))
    refusal = probe.status("depth_node", lambda status: "garbled: not valid YAML" in status["message"])
    assert (refusal["level"], refusal["calibration_digest"]) == (2, digest)
    assert_array_equal(probe.depth(FRAME), result_under(calibration).depth)


LARGE_DRIVER = """
import array, sys, time, rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
rclpy.init()
driver = rclpy.create_node("driver").create_publisher(Image, sys.argv[1], qos_profile_sensor_data)
while not driver.get_subscription_count():
    time.sleep(0.1)
for _ in range(30):
    time.sleep(0.3)
    driver.publish(Image(data=array.array("B", bytes(10_000_000))))
"""


def test_the_shared_memory_profile_carries_large_best_effort_frames(probe):
    profile = dict.fromkeys(("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE"), str(PROFILE))
    topic = f"{probe.get_namespace()}/image_raw"
    probe.start("depth_node", environment=profile)
    probe.status("depth_node")
    probe.run("python3", "-c", LARGE_DRIVER, topic, **profile)
    assert topic + " (best_effort)" == probe.status("depth_node", lambda s: int(s["frames_received"]) >= 5)["input"]


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"model": "fastest"}, "fastest: no such model"),
        ({"qos_overrides./a.publisher.reliability": "often"}, "often"),
        ({"min_confidence": 7}, "min_confidence"),
    ],
    ids=str,
)
def test_a_bad_start_gets_one_message(probe, parameters, cause):
    node = probe.start("depth_node", "points:=/a", **parameters)
    assert node.popen.wait(PATIENCE_S) == 1
    (line,) = node.log.splitlines()
    assert cause in line
