"""A camera that is bumped, badly lit, masked or cropped, as the running node reports it."""

import time

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from numpy.testing import assert_array_equal
from sensor_msgs.msg import CameraInfo, RegionOfInterest
from std_msgs.msg import Header
from support import small_camera
from support.healthy_frames import banded, stretched
from support.ros import LATCHED, image, pixels, points
from support.small_camera import COLUMNS, ROWS, WALL_M

RAW, CALIBRATION = small_camera.raw(), small_camera.calibration()
FRAME = image(RAW)


def healthy(rig):
    rig.probe.process(FRAME)
    return rig.probe.status("depth_node", lambda status: status["level"] == 0 and status["exposure"] != "nan")


def test_a_healthy_frames_figures_are_in_the_diagnostics(rig):
    status, expected = healthy(rig), small_camera.pipeline()(RAW).health
    assert {name: float(status[name]) for name in expected.figures} == pytest.approx(expected.figures, abs=0.001)
    assert float(status["misfit_px"]) < 0.2


@pytest.mark.parametrize(
    ("raw", "calibration"),
    [
        (np.roll(RAW, 3, axis=1), CALIBRATION),
        (RAW, CALIBRATION.replace(grid=CALIBRATION.grid.replace(rotation_deg=0.6))),
        (RAW, stretched(CALIBRATION, 1.01)),
    ],
    ids=["bumped", "rotated", "another unit's file"],
)
def test_a_misfit_is_an_error_with_no_depth_from_the_first_frame_until_it_is_mended(rig, raw, calibration):
    before = int(healthy(rig)["withheld_frames"])
    rig.calibrate(calibration)
    outputs = rig.probe.process(image(raw))
    assert np.isnan(pixels(outputs["depth/image"])).all()
    assert np.isnan(points(outputs["points"])).all() and np.isnan(points(outputs["planning/points"])).all()
    status = rig.probe.status("depth_node", lambda status: "lenslet grid" in status["message"])
    assert (status["level"], int(status["withheld_frames"])) == (2, before + 1)
    assert "synlf calibrate" in status["message"] and float(status["misfit_px"]) > 0.7
    assert status["message"] in rig.depth_node.log
    rig.reset()
    assert int(healthy(rig)["withheld_frames"]) == before + 1


@pytest.mark.parametrize(("value", "word", "figure"), [(0, "black", "exposure"), (255, "saturated", "clipped_share")])
def test_one_black_or_saturated_frame_among_good_ones_is_a_warning(rig, value, word, figure):
    healthy(rig)
    assert np.isnan(rig.probe.depth(image(np.full_like(RAW, value)))).all()
    rig.probe.send(FRAME)
    status = rig.probe.status("depth_node", lambda status: word in status["message"])
    assert (status["level"], float(status[figure])) == (1, value / 255)


def test_flicker_is_taken_out_and_its_amplitude_shown(rig):
    healthy(rig)
    wall = small_camera.camera().capture(small_camera.wall(WALL_M))
    clean, corrected = (np.abs(rig.probe.depth(image(raw)) - WALL_M) for raw in (wall, banded(wall, 0.2)))
    assert np.nanmean(corrected) < 1.5 * np.nanmean(clean)
    assert np.isfinite(corrected).mean() > 0.98 * np.isfinite(clean).mean()
    status = rig.probe.status("depth_node", lambda status: float(status["flicker"]) > 0)
    assert (status["level"], float(status["flicker"])) == (0, pytest.approx(0.2, abs=0.03))


def test_the_mask_is_reloaded_and_unknown_in_every_output(rig):
    rig.set(min_depth_m=0.65)  # the plate is too near, as a gripper would be
    before = rig.probe.process(FRAME)
    mask = np.broadcast_to(np.arange(ROWS)[:, None] > 30, (ROWS, COLUMNS))
    rig.calibrate(CALIBRATION.replace(mask_image=mask))
    outputs, answer = rig.probe.process(FRAME), rig.probe.capture([FRAME])
    for name, read in (("depth/image", pixels), ("points", points), ("planning/points", points)):
        assert np.isnan(read(outputs[name])[mask]).all() and not np.isnan(read(before[name])[mask]).all()
        assert_array_equal(read(outputs[name])[~mask], read(before[name])[~mask])
    assert not pixels(outputs["depth/confidence"])[mask].any()
    assert np.isnan(pixels(answer.depth)[mask]).all() and np.isnan(points(answer.points)[mask]).all()


def test_the_drivers_region_of_interest_is_followed_frame_by_frame(rig):
    probe, size = rig.probe, {"width": 300, "height": 400}
    infos = probe.create_publisher(CameraInfo, "camera_info", LATCHED)

    def announce(stamp, x, y):
        infos.publish(CameraInfo(header=Header(stamp=stamp), roi=RegionOfInterest(x_offset=x, y_offset=y, **size)))

    def check(header, x, y, distance_m):
        outputs, expected = probe.outputs(header), small_camera.pipeline().with_roi(x, y, 300, 400)(crop(x, y))
        assert_array_equal(points(outputs["points"]), expected.points)
        assert np.nanmedian(pixels(outputs["depth/image"])) == pytest.approx(distance_m, rel=0.03)
        assert CALIBRATION.camera.cx - outputs["depth/camera_info"].k[2] == pytest.approx(x / 10.6, abs=2)

    def crop(x, y):
        return RAW[y : y + 400, x : x + 300]

    try:
        announce(Time(sec=1), 10, 40)  # perhaps before the node has found this publisher
        probe.wait(lambda: infos.get_subscription_count() == 2)
        check(probe.send(image(crop(10, 40)), Time(sec=1)), 10, 40, small_camera.PLATE_M)
        header = probe.send(image(crop(371, 61)), Time(sec=2))
        time.sleep(0.1)  # the image comes first
        announce(header.stamp, 371, 61)
        check(header, 371, 61, WALL_M)
        check(probe.send(image(crop(371, 61)), Time(sec=3)), 371, 61, WALL_M)  # the last CameraInfo holds
        assert_array_equal(probe.depth(FRAME), small_camera.pipeline()(RAW).depth)
    finally:
        infos.publish(CameraInfo(header=Header(stamp=Time(sec=4))))  # the whole sensor again, for other tests
        probe.status("depth_node")
        probe.destroy_publisher(infos)
