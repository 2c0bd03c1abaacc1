import re

import numpy as np
import pytest
import tifffile
from PIL import Image

from synlf_core.cli.main import main


def test_the_demo_prints_the_error_of_the_files_that_it_leaves(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    printed = float(re.search(r"Mean depth error: ([\d.]+)%", capsys.readouterr().out)[1])
    depth_m, truth_m = (tifffile.imread(tmp_path / name) for name in ("depth.tiff", "true_depth.tiff"))
    known = np.isfinite(depth_m)
    assert printed == pytest.approx(100 * np.abs(depth_m / truth_m - 1)[known].mean(), abs=0.006)
    assert printed < 1.5 and known.mean() > 0.8

    points = np.frombuffer((tmp_path / "points.ply").read_bytes().split(b"end_header\n")[1], "3<f4,3u1")["f0"]
    np.testing.assert_array_equal(points[:, 2], depth_m[known])
    with Image.open(tmp_path / "preview.png") as preview:
        assert np.std(preview) > 20

    again = [tmp_path / "raw.png", "--calibration", tmp_path / "calibration.yaml", "--out", tmp_path / "again"]
    assert main(["infer", *map(str, again)]) == 0
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "again/depth.tiff"), depth_m)


@pytest.mark.parametrize("option", ["--columns", "--frames"])
def test_sizes_out_of_range_are_refused(tmp_path, capsys, option):
    assert main(["demo", "--bag", "--out", str(tmp_path), option, "0"]) == 1
    assert f"{option} is 0" in capsys.readouterr().err and not any(tmp_path.iterdir())
