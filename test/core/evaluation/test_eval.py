import json

import cv2
import numpy as np
import pytest
import tifffile
from support import public_data
from support.light_fields import as_bytes, plate_before_wall, waves, write_views

from synlf_core.cli.main import main
from synlf_core.evaluation.captures import find_captures
from synlf_core.io.images import write_image
from synlf_core.metrics import DepthErrors, disparity_scores

HCI = public_data.ROOT / "hci"
PARAMETERS = """[intrinsics]
focal_length_mm = 100.0
image_resolution_x_px = 80
image_resolution_y_px = 64
sensor_size_mm = 40.0
[extrinsics]
baseline_mm = 60.0
focus_distance_m = 2.0
"""


def evaluate(data, out, *options):
    assert main(["eval", str(data), "--out", str(out), *options]) == 0
    return json.loads((out / "scores.json").read_text())


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "sets"
    light_field, truth = plate_before_wall()
    images = as_bytes(light_field)
    write_views(root / "hci", images, lambda index, *_: f"input_Cam{index:03}.png")
    cv2.imwrite(str(root / "hci/gt_disp_lowres.pfm"), truth + np.float32(0.2))
    (root / "hci/parameters.cfg").write_text(PARAMETERS)
    write_views(root / "inria", images, lambda _, row, column: f"lf_{row + 1}_{column + 1}.png")
    np.save(root / "inria/disparity_5_5.npy", truth)
    depth_mm = np.round(16516 / (truth + 8.3)).astype(np.uint16)
    depth_mm[:10], depth_mm[-10:] = 0, 600  # unmeasured, and nearer than the protocol scores
    tifffile.imwrite(root / "007_interp.tif", images)
    tifffile.imwrite(root / "007_z_proj.tif", depth_mm)
    return root


def test_each_layout_is_scored_where_its_protocol_says(data):
    scored = {name: int(np.isfinite(read().truth).sum()) for name, read in find_captures(data).items()}
    assert scored == {"sets/007": (64 - 26) * 80, "sets/hci": 34 * 50, "sets/inria": 64 * 80}


def test_scores_as_a_table_json_and_error_maps(data, tmp_path, capsys):
    captures = evaluate(data, tmp_path)["captures"]
    assert captures["sets/inria"]["mae"] < 0.05 and "mae_mm" not in captures["sets/inria"]
    assert captures["sets/007"]["absrel_percent"] < 1
    assert captures["sets/hci"]["mae"] == pytest.approx(0.2, abs=0.05)  # its truth was shifted
    assert captures["sets/hci"]["badpix_0.07"] > 95
    assert "BadPix0.07" in capsys.readouterr().out
    assert {path.name for path in (tmp_path / "errors/sets").iterdir()} == {"007.png", "hci.png", "inria.png"}


def test_the_papers_views_are_enough(data, tmp_path):
    assert evaluate(data / "inria", tmp_path, "--paper-views")["overall"]["mae"] < 0.08


def test_a_simulated_wall_is_found(tmp_path):
    y, x = np.mgrid[:96, :128]
    write_image(tmp_path / "wall.png", (255 * waves(x, y, 0).clip(0, 1)).astype(np.uint8))
    np.savez(tmp_path / "wall.npz", depth=1 / (0.3 + x / 2000))
    scores = evaluate(tmp_path, tmp_path / "out", "--simulate", "to-scale")
    assert scores["simulated"] and scores["overall"]["absrel_percent"] < 0.5


def test_a_folder_without_a_truth_is_refused(tmp_path, capsys):
    assert main(["eval", str(tmp_path)]) == 1
    assert "no captures with a truth" in capsys.readouterr().err


def test_metrics_equal_a_calculation_by_hand():
    scores = disparity_scores(np.array([0.05, 0.2, 9.0]), np.array([0, 0, np.nan]))
    assert [scores[key] for key in ("mse_x100", "badpix_0.07", "badpix_0.03")] == pytest.approx([2.125, 50, 100])
    first = DepthErrors.of(np.array([1.1, np.nan, 5.0]), np.array([1.0, 1.0, np.nan]))
    pooled = (first + DepthErrors.of(np.array([2.7]), np.array([2.0]))).summary()
    assert list(pooled.values()) == pytest.approx([400, 500, 22.5, 50, 200 / 3])


@public_data.needs(HCI)
def test_fast_meets_its_target_on_the_benchmark(tmp_path):
    overall = evaluate(HCI, tmp_path)["overall"]
    assert overall["mse_x100"] <= 2.4
    assert overall["badpix_0.07"] <= 4.0
    assert overall["confident_badpix_0.07"] <= overall["badpix_0.07"] / 2


def test_only_an_earlier_runs_scores_are_replaced(data, tmp_path, capsys):
    first = evaluate(data / "inria", tmp_path)
    (tmp_path / ".synlf-outputs.json").unlink()  # as 0.1 left its folders
    assert evaluate(data / "inria", tmp_path, "--paper-views") != first

    (tmp_path / "scores.json").write_text("{}")
    assert main(["eval", str(data / "inria"), "--out", str(tmp_path)]) == 1
    assert "scores.json: is not known" in capsys.readouterr().err
    assert (tmp_path / "scores.json").read_text() == "{}"
