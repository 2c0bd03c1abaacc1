import json
import sys

import pytest
from support import small_camera
from support.ros import PATIENCE_S

from synlf_core.io.images import write_image


def benchmark(probe, calibration_file, raw):
    raw_file = calibration_file.with_name("raw.png")
    write_image(raw_file, raw)
    process = probe.run(
        sys.executable, "-m", "synlf_ros.benchmark", "--calibration", calibration_file, "--raw", raw_file
    )
    return process.popen.wait(PATIENCE_S), process.log


def test_the_figures_nest(probe, calibration_file):
    status, log = benchmark(probe, calibration_file, small_camera.raw())
    assert status == 0, log
    figures = json.loads(log.splitlines()[-1])
    overhead_ms = figures["pipeline_ms"] * figures["overhead_percent"] / 100
    assert min(overhead_ms, figures["pipeline_ms"], figures["transport_ms"]) > 0
    assert figures["pipeline_ms"] + overhead_ms + figures["transport_ms"] == pytest.approx(figures["node_ms"])
    assert figures["end_to_end_ms"] > figures["pipeline_ms"]


def test_a_frame_that_the_node_refuses_ends_it(probe, calibration_file):
    status, log = benchmark(probe, calibration_file, small_camera.raw()[:100, :200])
    assert status == 1
    assert "200x100 pixels" in log.splitlines()[-1]
