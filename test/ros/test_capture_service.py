"""Stop and look."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rclpy.duration import Duration
from support import small_camera
from support.dim_light import dim_walls
from support.ros import PATIENCE_S, counts, image, pixels, points, settled

from synlf_ros.capture import MAX_REQUESTS
from synlf_ros.srv import Capture

RAW, SERVICE = small_camera.raw(), "depth_node/capture"
FRAME = image(RAW)


def test_on_demand_computes_only_the_captures_and_publishes_them_too(rig):
    probe = rig.probe
    rig.set(on_demand=True)
    before, heard = counts(probe.status("depth_node", settled)), len(probe.heard["points"])
    probe.send(FRAME, probe.now())
    idle = probe.status("depth_node", lambda status: counts(status)["unwanted"] > before["unwanted"])
    assert (counts(idle)["processed"], len(probe.heard["points"])) == (before["processed"], heard)

    asked_ns = time.time_ns()
    asked = probe.ask()
    probe.deliver(FRAME, probe.now())
    probe.wait(asked.done)
    answer, expected = asked.result(), small_camera.pipeline()(RAW)
    assert (answer.success, answer.message) == (True, "")
    header = answer.depth.header
    assert header.stamp.sec * 10**9 + header.stamp.nanosec > asked_ns
    assert_array_equal(pixels(answer.depth), expected.depth)
    assert_array_equal(pixels(answer.confidence), expected.confidence)
    assert_array_equal(pixels(answer.image), expected.image)
    assert_array_equal(points(answer.points), expected.points)
    assert probe.outputs(header)["depth/camera_info"] == answer.camera_info
    after = probe.status("depth_node", lambda status: settled(status) and "On demand" in status["message"])
    assert counts(after)["processed"] == before["processed"] + 1


def test_frames_from_before_the_request_are_left_out_however_late_they_come(rig):
    probe, moving = rig.probe, image(RAW[::-1])
    rig.set(on_demand=True)
    in_motion, asked = probe.now(), probe.ask(frames=2)
    for message, stamp in [(moving, in_motion), (FRAME, None), (moving, in_motion), (FRAME, None)]:
        assert not asked.done()
        header = probe.deliver(message, stamp or probe.now())
    probe.wait(asked.done)
    assert asked.result().depth.header == header
    assert_allclose(pixels(asked.result().image), small_camera.pipeline()(RAW).image.astype(int), atol=1)


def test_averaging_gains_in_dim_light(rig):
    rig.set(min_confidence=0.0, flying_pixel_px=0.0, speckle_area_px=0)
    frames = list(map(image, dim_walls(16)))
    one, sixteen = (pixels(rig.probe.capture(frames[:count], frames=count).depth) for count in (1, 16))
    assert np.median(np.abs(sixteen - small_camera.WALL_M)) < np.median(np.abs(one - small_camera.WALL_M))
    bright = rig.probe.depth(image(small_camera.camera().capture(small_camera.wall(small_camera.WALL_M))))
    assert np.std(sixteen - bright) < 0.6 * np.std(one - bright)  # pure noise would fall to a quarter


@pytest.mark.parametrize(
    ("lead_s", "reason"), [(-60, "s before the request. Give the driver"), (60, "s in the future. Give the driver")]
)
def test_a_driver_on_another_clock_times_out_with_that_reason_while_the_stream_goes_on(rig, lead_s, reason):
    asked = rig.probe.ask(timeout_s=3.0)
    rig.probe.process(FRAME, (rig.probe.get_clock().now() + Duration(seconds=lead_s)).to_msg())
    rig.probe.wait(asked.done)
    assert not asked.result().success and not asked.result().depth.data
    assert "Timed out after 3 s with 0 of 1 frames" in asked.result().message
    assert reason in asked.result().message


@pytest.mark.parametrize(
    ("request_fields", "reason"),
    [
        ({"timeout_s": 0.2}, "check that the camera is streaming"),
        ({"frames": 257}, "256 or fewer"),
        ({"timeout_s": -1.0}, "timeout_s is -1"),
        ({"timeout_s": float("nan")}, "timeout_s is nan"),
    ],
    ids=str,
)
def test_a_request_that_cannot_be_met_gets_the_reason(rig, request_fields, reason):
    rig.probe.status("depth_node", settled)
    answer = rig.probe.call(Capture, SERVICE, **request_fields)
    assert not answer.success
    assert reason in answer.message


@pytest.mark.parametrize(
    ("raw", "reason"), [(np.roll(RAW, 3, axis=1), "lenslet grid"), (RAW[:300], "678x300")], ids=["bumped", "cropped"]
)
def test_a_frame_that_gives_no_depth_fails_the_capture(rig, raw, reason):
    answer = rig.probe.capture([image(raw)])
    assert not answer.success
    assert reason in answer.message and "Timed out" not in answer.message


def test_requests_wait_side_by_side_up_to_a_limit_and_outlive_a_client_that_leaves(rig):
    probe = rig.probe
    leaver = probe.create_client(Capture, SERVICE)
    probe.wait(leaver.service_is_ready)
    leaver.call_async(Capture.Request(timeout_s=float(PATIENCE_S)))
    probe.status("depth_node", lambda status: status["waiting_captures"] == "1")
    probe.destroy_client(leaver)
    *waiting, longer = (probe.ask(frames=frames) for frames in [1] * (MAX_REQUESTS - 2) + [2])
    assert "waiting already" in probe.call(Capture, SERVICE).message

    first = probe.deliver(FRAME, probe.now())
    probe.wait(lambda: all(asked.done() for asked in waiting))
    assert all(asked.result().depth.header == first for asked in waiting) and not longer.done()
    second = probe.deliver(FRAME, probe.now())
    probe.wait(longer.done)
    assert longer.result().depth.header == second
