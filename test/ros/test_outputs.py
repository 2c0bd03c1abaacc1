"""What REP 117 and 118, MoveIt and RViz require of a depth camera."""

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from rclpy.qos import ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2, PointField
from support import small_camera
from support.ros import OUTPUT_TYPES, PREFIX, image, pixels, points
from support.small_camera import COLUMNS, PLATE_M, ROWS, WALL_M

FRAME = image(small_camera.raw())
PLATE, WALL = np.s_[4:-4, 4:24], np.s_[4:-4, 40:-4]


def test_every_output_carries_the_inputs_stamp_and_frame(rig):
    header = rig.probe.send(FRAME)
    rig.probe.outputs(header)
    assert [rig.probe.heard[topic][-1].header for topic in OUTPUT_TYPES] == [header] * 6


def test_depth_is_32fc1_with_minus_inf_too_near_plus_inf_too_far_and_nan_unknown(rig):
    rig.set(min_depth_m=0.65, max_depth_m=0.7)
    outputs = rig.probe.process(FRAME)
    depth = pixels(outputs["depth/image"])
    assert outputs["depth/image"].encoding == "32FC1"
    assert np.isneginf(depth[PLATE]).mean() > 0.9
    assert np.isposinf(depth[WALL]).mean() > 0.9
    assert np.isnan(points(outputs["points"])[~np.isfinite(depth)]).all()

    threshold = float(np.median(pixels(outputs["depth/confidence"])))
    rig.set(min_confidence=threshold)
    outputs = rig.probe.process(FRAME)
    unsure = pixels(outputs["depth/confidence"]) < threshold
    assert unsure.any()
    assert np.isnan(pixels(outputs["depth/image"])[unsure]).all()


def test_16uc1_is_millimetres_with_0_invalid(rig):
    rig.set(max_depth_m=0.7)
    metres = rig.probe.depth(FRAME)
    rig.set(depth_16uc1=True)
    message = rig.probe.process(FRAME)["depth/image"]
    assert message.encoding == "16UC1"
    assert_allclose(pixels(message), np.where(np.isfinite(metres), metres * 1000, 0), atol=0.501)
    assert_allclose(np.median(pixels(message)[PLATE]), PLATE_M * 1000, rtol=0.02)


def test_the_cloud_is_the_depth_seen_through_k_in_the_optical_frame(rig):
    rig.set(max_depth_m=0.7)
    outputs = rig.probe.process(FRAME)
    info, depth, cloud = outputs["depth/camera_info"], pixels(outputs["depth/image"]), points(outputs["points"])
    camera = small_camera.calibration().camera
    assert (info.height, info.width) == depth.shape == (ROWS, COLUMNS)
    assert list(info.k) == [camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1]
    assert list(info.p) == [camera.fx, 0, camera.cx, 0, 0, camera.fy, camera.cy, 0, 0, 0, 1, 0]
    assert (list(info.r), list(info.d)) == ([1, 0, 0, 0, 1, 0, 0, 0, 1], [0] * 5)
    assert (info.binning_x, info.binning_y, info.roi.width, info.roi.height) == (0, 0, 0, 0)

    row, column = np.indices(depth.shape)
    rays = np.dstack([column, row, np.ones_like(row)]) @ np.linalg.inv(np.reshape(info.k, (3, 3))).T
    assert 0.3 < np.isfinite(depth).mean() < 0.7
    assert_allclose(cloud, rays * np.where(np.isfinite(depth), depth, np.nan)[..., None], atol=1e-6)
    assert not outputs["points"].is_dense


def test_the_cloud_is_laid_out_as_rviz_reads_it(rig):
    rig.calibrate(small_camera.calibration("rgb"))
    outputs = rig.probe.process(image(small_camera.raw("rgb"), "rgb8"))
    cloud = outputs["points"]
    assert (cloud.height, cloud.width, cloud.point_step, cloud.is_bigendian) == (ROWS, COLUMNS, 16, False)
    assert len(cloud.data) == ROWS * cloud.row_step == ROWS * COLUMNS * 16
    assert [(field.name, field.offset, field.datatype, field.count) for field in cloud.fields] == [
        (name, offset, PointField.FLOAT32, 1) for name, offset in (("x", 0), ("y", 4), ("z", 8), ("rgb", 12))
    ]
    colours = pixels(outputs["image"]).reshape(-1, 3).astype(int)
    assert_array_equal(np.frombuffer(cloud.data, "<u4")[3::4], colours @ (0x10000, 0x100, 1))


def test_cloud_stride_thins_the_cloud_only(rig):
    whole = points(rig.probe.process(FRAME)["points"])
    rig.set(cloud_stride=3)
    outputs = rig.probe.process(FRAME)
    assert_array_equal(points(outputs["points"]), whole[::3, ::3])
    assert pixels(outputs["depth/image"]).shape == (ROWS, COLUMNS)


def test_outputs_are_reliable_with_a_short_queue_and_reach_best_effort_readers_too(rig):
    for topic, reader in rig.probe.readers.items():
        (writer,) = rig.probe.get_publishers_info_by_topic(reader.topic_name)
        assert writer.qos_profile.reliability == ReliabilityPolicy.RELIABLE, topic
    assert rig.probe.get_value("depth_node", f"qos_overrides.{reader.topic_name}.publisher.depth") == 2
    heard = []
    reader = rig.probe.create_subscription(PointCloud2, "points", heard.append, qos_profile_sensor_data)
    rig.probe.wait(lambda: rig.probe.process(FRAME) and heard)
    rig.probe.destroy_subscription(reader)
    assert heard[0].width == COLUMNS


def test_a_step_edge_leaves_no_points_in_mid_air(rig):
    depth = rig.probe.depth(FRAME)
    known = depth[np.isfinite(depth)]
    assert known.size > 0.8 * depth.size
    assert np.minimum(np.abs(known - PLATE_M), np.abs(known - WALL_M)).max() < 0.1 * (WALL_M - PLATE_M)


def capped_lens():
    return np.random.default_rng(0).poisson(1.0, small_camera.raw().shape).astype(np.uint8)


@pytest.mark.parametrize(
    "raw",
    [
        capped_lens,
        lambda: np.zeros_like(small_camera.raw()),
        lambda: np.full_like(small_camera.raw(), 255),
        *(lambda z=z: small_camera.camera().capture(small_camera.wall(z)) for z in (0.38, 0.3, 0.2)),
    ],
    ids=["capped", "black", "saturated", "wall at 0.38 m", "wall at 0.3 m", "wall at 0.2 m"],
)
def test_no_false_surface(rig, raw):
    outputs = rig.probe.process(image(raw()))
    depth = pixels(outputs["depth/image"])
    assert np.isnan(points(outputs["points"])).all()
    assert (np.isnan(depth) | np.isneginf(depth)).all()  # +Inf would declare the space free


def test_the_rviz_and_moveit_files_name_what_the_node_publishes(rig):
    def load(name):
        return yaml.safe_load((PREFIX / "share/synlf_ros/config" / name).read_text())

    published = dict(rig.probe.get_publisher_names_and_types_by_node("depth_node", rig.probe.get_namespace()))
    displays = [display for display in load("synlf.rviz")["Visualization Manager"]["Displays"] if "Topic" in display]
    assert len(displays) == 4
    for display in displays:
        kind = display["Class"].removeprefix("rviz_default_plugins/")
        assert published[rig.probe.resolve_topic_name(display["Topic"]["Value"])] == [f"sensor_msgs/msg/{kind}"]

    moveit = load("sensors_3d.yaml")
    (sensor,) = (moveit[name] for name in moveit["sensors"])
    assert published[rig.probe.get_namespace() + sensor["point_cloud_topic"]] == ["sensor_msgs/msg/PointCloud2"]
