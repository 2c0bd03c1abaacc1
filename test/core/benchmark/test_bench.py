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
    assert pipeline.search_range(pipeline.offsets, (96, 128)) == pytest.approx((-9, 20))


def test_the_report_has_stages_yardsticks_and_flops_within_budget(tmp_path):
    options = ["--only", "models", "--model", "fast", "--size", "48", "64", "--out", str(tmp_path / "times.json")]
    assert main(["bench", *options]) == 0
    row = json.loads((tmp_path / "times.json").read_text())["models"][0]
    assert row["yardsticks"] == pytest.approx(row["frame_ms"] / row["yardstick_ms"])
    assert row["network_ms"] <= row["frame_ms"]
    assert 0 < row["gflop"] * (768 * 1024) / (48 * 64) <= 100
