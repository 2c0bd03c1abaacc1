import json

import numpy as np
import pytest

from synlf_core import DepthPipeline
from synlf_core.benchmark.frames import write_frame
from synlf_core.cli.main import main
from synlf_core.io.images import read_image


def test_the_timed_frame_is_the_reference_frame_in_small(tmp_path):
    write_frame(tmp_path, 96, 128)
    pipeline, raw = DepthPipeline.load(tmp_path / "calibration.yaml"), read_image(tmp_path / "raw.pgm")
    assert (raw.shape, raw.dtype, pipeline.decoder.size) == ((864, 1152), np.uint8, (96, 128))
    span = pipeline.range_of(pipeline.offsets, (96, 128))
    assert (span.working.near_limit, *span.search) == pytest.approx((20, -9, 49.5))  # on to half of min_m


def test_the_report_has_stages_yardsticks_flops_and_the_measured_ratio_to_the_papers_network(tmp_path):
    out = tmp_path / "times.json"
    assert main(["bench", "--only", "models", "--model", "fast", "paper", "--size", "48", "64", "--out", str(out)]) == 0
    paper, row = (each for each in json.loads(out.read_text())["models"] if "gflop" in each)
    assert row["yardsticks"] == pytest.approx(row["frame_ms"] / row["yardstick_ms"])
    assert row["kernels"] > 100
    assert row["network_ms"] <= row["frame_ms"]
    assert 0 < row["gflop"] * (768 * 1024) / (48 * 64) <= 100
    assert paper["model"].startswith("paper") and paper["gflop"] > 5 * row["gflop"]
    assert row["times_paper"] == pytest.approx(paper["frame_ms"] / row["frame_ms"])
