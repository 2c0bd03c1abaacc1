"""What MoveIt's PointCloudOctomapUpdater would make of the cloud that the shipped configuration names."""

import numpy as np
import pytest
import yaml
from numpy.testing import assert_array_equal
from support import small_camera
from support.ros import PREFIX, image, pixels, points

CONFIG = yaml.safe_load((PREFIX / "share/synlf_ros/config/sensors_3d.yaml").read_text())["synlf"]
TOPIC = CONFIG["point_cloud_topic"].lstrip("/")


def rays(cloud, max_range):
    """Each ray's cleared length and whether it ends on an obstacle. The updater skips only NaN, and clips by norm."""
    step = CONFIG["point_subsample"]
    length = np.linalg.norm(points(cloud)[::step, ::step], axis=-1)
    assert not np.isinf(length).any()
    return np.where(np.isnan(length), 0, np.minimum(length, max_range)), length <= max_range


def look_at_wall(rig, distance_m):
    return rig.probe.process(image(small_camera.camera().capture(small_camera.wall(distance_m))))


def test_a_wall_that_is_too_near_is_an_obstacle_where_it_stands(rig):
    outputs = look_at_wall(rig, 0.41)
    assert np.isneginf(pixels(outputs["depth/image"])).mean() > 0.5
    cleared_m, occupied = rays(outputs[TOPIC], CONFIG["max_range"])
    assert occupied.mean() > 0.5 and not cleared_m[~occupied].any()
    assert np.nanmedian(points(outputs[TOPIC])[..., 2]) == pytest.approx(0.41, abs=0.005)


def test_rays_that_end_too_far_clear_the_working_range_but_nothing_behind_the_wall(rig):
    outputs, max_m = look_at_wall(rig, 1.5), small_camera.calibration().depth.max_m
    assert np.isposinf(pixels(outputs["depth/image"])).mean() > 0.5
    assert np.isnan(points(outputs["points"])).all()
    assert (rays(outputs[TOPIC], CONFIG["max_range"])[0] > max_m).mean() > 0.5
    assert np.nanmax(points(outputs[TOPIC])[..., 2]) < 1.5 * 1.05
    assert not rays(outputs[TOPIC], max_m)[1].any()


def test_what_is_in_range_is_as_in_points_and_what_is_unknown_neither_marks_nor_clears(rig):
    rig.set(max_depth_m=0.7, cloud_stride=2)
    outputs = rig.probe.process(image(small_camera.raw()))
    depth, cloud = pixels(outputs["depth/image"])[::2, ::2], points(outputs[TOPIC])
    assert_array_equal(np.isnan(cloud).any(-1), np.isnan(depth))
    assert_array_equal(cloud[np.isfinite(depth)], points(outputs["points"])[np.isfinite(depth)])
    assert not rays(rig.probe.process(image(np.zeros_like(small_camera.raw())))[TOPIC], CONFIG["max_range"])[0].any()
