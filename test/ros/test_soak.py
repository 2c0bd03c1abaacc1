"""Run with -s to see the delays, which depend on the machine and are not asserted."""

import time

import numpy as np
from numpy.testing import assert_array_equal
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger
from support import small_camera
from support.ros import counts, image, settled

from synlf_core.calibration import save_calibration

FRAMES, OVERLOAD = 2000, 3
RAW = small_camera.raw()
GOOD = image(RAW)
BAD = (Image(encoding="mono8"), image(RAW, "yuv422"), image(RAW, "mono16"), image(RAW[:100]))
CALIBRATIONS = (small_camera.scaled(1.5), small_camera.scaled(2).replace(white_image=None), small_camera.calibration())


def seconds_taken(action):
    started_at = time.monotonic()
    action()
    return time.monotonic() - started_at


def test_2000_frames_at_three_times_the_rate_with_reloads_and_bad_frames(rig):
    probe, node = rig.probe, rig.depth_node
    for calibration in CALIBRATIONS:  # what is allocated once is not growth
        rig.calibrate(calibration)
        period_s = min(seconds_taken(lambda: probe.process(GOOD)) for _ in range(10)) / OVERLOAD
    before, start_kib = counts(probe.status("depth_node", settled)), node.memory_kib()

    sent_at, delays_s, answers_s = {}, [], []
    reader = probe.create_subscription(
        Image, "depth/image", lambda depth: delays_s.append(time.monotonic() - sent_at[depth.header.stamp.sec]), 10
    )
    started_at = time.monotonic()
    for number in range(FRAMES):
        now = time.monotonic()
        sent_at[probe.send(BAD[number // 25 % 4] if number % 25 == 12 else GOOD).stamp.sec] = now
        if number % 100 == 50:
            save_calibration(CALIBRATIONS[number // 100 % 3], rig.file)
            answers_s.append(seconds_taken(lambda: probe.call(Trigger, "calibration_node/reload")))
        if number % 100 == 99:
            answers_s.append(seconds_taken(lambda: rig.set(min_depth_m=0.0)))
        probe.spin(0)
        while (spare_s := started_at + (number + 1) * period_s - time.monotonic()) > 0:
            probe.spin(spare_s)
    rate_hz = FRAMES / (time.monotonic() - started_at)
    probe.destroy_subscription(reader)

    save_calibration(small_camera.calibration(), rig.file)
    rig.await_calibration(small_camera.calibration())
    assert_array_equal(probe.depth(GOOD), small_camera.pipeline()(RAW).depth)
    done = {name: count - before[name] for name, count in counts(probe.status("depth_node", settled)).items()}
    growth = node.memory_kib() / start_kib - 1
    print(
        f"\n{rate_hz:.0f} frames/s for a sustainable {1 / period_s / OVERLOAD:.0f}: {done}. Memory {growth:+.2%} on "
        f"{start_kib // 1024} MiB. Delay: median {np.median(delays_s):.3f} s, worst {max(delays_s):.3f} s. "
        f"Slowest answer to a parameter or a reload: {max(answers_s):.3f} s."
    )
    assert done["lost"] + done["received"] == FRAMES + 1
    assert min(done["processed"], done["dropped"], done["refused"]) > 0
    assert growth < 0.05
    assert "Traceback" not in node.log
