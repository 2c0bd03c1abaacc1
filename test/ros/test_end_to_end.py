import re

import numpy as np
from support import small_camera
from support.ros import image, pixels, points

from synlf_core import DepthPipeline
from synlf_core.calibration import load_calibration


def test_the_nodes_equal_the_pipeline_and_follow_an_edit_with_no_restart(rig):
    raw = small_camera.raw()
    expected = DepthPipeline.load(rig.file)(raw)
    outputs = rig.probe.process(image(raw))
    before = pixels(outputs["depth/image"])
    np.testing.assert_array_equal(before, expected.depth)
    np.testing.assert_array_equal(points(outputs["points"]), expected.points)
    np.testing.assert_array_equal(pixels(outputs["depth/confidence"]), expected.confidence)
    np.testing.assert_array_equal(pixels(outputs["image"]), expected.image)
    np.testing.assert_allclose(np.nanmedian(before[:, :24]), small_camera.PLATE_M, rtol=0.02)
    np.testing.assert_allclose(np.nanmedian(before[:, 40:]), small_camera.WALL_M, rtol=0.02)

    alpha = small_camera.calibration().depth.alpha * 1.1
    rig.file.write_text(re.sub(r"alpha: \S+", f"alpha: {alpha}", rig.file.read_text()))
    rig.await_calibration(load_calibration(rig.file))

    after = rig.probe.depth(image(raw))
    np.testing.assert_array_equal(after, DepthPipeline.load(rig.file)(raw).depth)
    np.testing.assert_allclose(np.nanmedian(after / before), 1.1, rtol=0.01)
