import json

import numpy as np
import pytest
import tifffile
from support.light_fields import as_bytes, plate_before_wall, write_views

from synlf_core.cli.main import main
from synlf_core.io.images import write_image
from synlf_core.metrics import VerdictCounts, judge_depth

INF, NAN = np.inf, np.nan
LIGHT_FIELD, DISPARITY = plate_before_wall()
TRUTH_M = 12 / (DISPARITY + 12)  # the plate at 0.92 m, and the wall at 1.12 m
LABELS = np.where(DISPARITY > 0, "plate", "wall")


@pytest.fixture
def cell(tmp_path):
    (folder := tmp_path / "cell").mkdir()
    tifffile.imwrite(folder / "views.tiff", as_bytes(LIGHT_FIELD))
    (folder / "calibration.yaml").write_text("format_version: 1\ndepth: {alpha: 12, beta: -12, min_m: 0.8, max_m: 1.4}")
    return folder


def evaluate(folder, *options):
    assert main(["eval", str(folder), "--out", str(folder.parent / "out"), *options]) == 0
    return json.loads((folder.parent / "out/scores.json").read_text())


@pytest.mark.parametrize(
    ("depth_m", "truths_m", "verdict"),
    [
        (1.019, (1, 1, 1), "right"),
        (1.021, (1, 1, 1), "false"),
        (1.5, (1, 1, 1.5), "right"),
        (1.25, (1, 1, 1.5), "false"),
        (-INF, (0.4, 0.4, 0.4), "right"),
        (-INF, (0, 1, NAN), "false"),
        (INF, (3, 3, 3), "right"),
        (INF, (0.4, 1, INF), "false"),
        (NAN, (1, 1, 1), "neither"),
        (1, (1, NAN, 1), "unscored"),
        (1, (1, 0, 1), "unscored"),
    ],
)
def test_the_verdict_on_the_middle_of_three_pixels(depth_m, truths_m, verdict):
    masks = judge_depth(np.full((1, 3), depth_m), np.array([truths_m], float), min_m=0.5, max_m=2)
    assert [mask[0, 1] for mask in masks] == [verdict != "unscored", verdict == "right", verdict == "false"]


def test_shares_pool_pixels():
    verdicts = judge_depth(np.array([[1, 1, 1.5, NAN]]), np.ones((1, 4)), 0.5, 2)
    counts = VerdictCounts.of(verdicts, np.array([[0.995, 0.9, 0.99, 0.1]])) + VerdictCounts(scored=1)
    assert list(counts.summary().values()) == [40, 20, 40, 50]


def test_each_surface_has_a_row(cell, capsys):
    np.savez(cell / "truth.npz", depth=np.where(LABELS == "wall", 1.3, TRUTH_M), surface=LABELS)
    scores = evaluate(cell)
    plate, wall = scores["surfaces"].values()
    assert plate["right_percent"] > 85 and plate["false_percent"] < 3
    assert wall["right_percent"] < 5 and wall["false_percent"] > 80  # its truth was moved
    assert scores["overall"]["false_percent"] == pytest.approx((plate["false_percent"] + wall["false_percent"]) / 2)
    assert "\nplate " in capsys.readouterr().out and (cell.parent / "out/published/cell.png").exists()


def test_settings_change_the_published_depth_and_not_the_dense(cell):
    np.savez(cell / "truth.npz", depth=TRUTH_M)
    default = evaluate(cell)["overall"]
    limited = evaluate(cell, "--min-depth-m", "1", "--max-depth-m", "1.05")["overall"]
    assert limited["right_percent"] >= default["right_percent"] > 85  # every pixel is rightly infinite
    emptied = evaluate(cell, "--speckle-area-px", "10000")["overall"]
    assert emptied["right_percent"] == emptied["false_percent"] == 0 and emptied["mae"] == default["mae"]


def test_millimetres_with_holes_a_label_image_and_a_folder_of_views(cell):
    (cell / "views.tiff").unlink()
    write_views(cell / "views", as_bytes(LIGHT_FIELD))
    depth_mm = np.round(1000 * TRUTH_M).astype(np.uint16)
    depth_mm[20:30], depth_mm[30:40], depth_mm[:5] = 0, 65535, 1300
    write_image(cell / "true_depth.png", depth_mm)
    write_image(cell / "surface.png", np.uint8(7 * (LABELS == "wall")))
    scores = evaluate(cell, "--border", "5")
    assert list(scores["surfaces"]) == ["0", "7"]
    assert scores["overall"]["right_percent"] > 85 and scores["overall"]["false_percent"] < 3


def test_the_demos_raw_frame_is_a_capture(tmp_path):
    assert main(["demo", "--out", str(tmp_path / "demo"), "--columns", "96"]) == 0
    depth_m, truth_m = (tifffile.imread(tmp_path / "demo" / name) for name in ("depth.tiff", "true_depth.tiff"))
    overall = evaluate(tmp_path / "demo")["overall"]
    assert overall["right_percent"] + overall["false_percent"] == pytest.approx(100 * (~np.isnan(depth_m)).mean())
    assert overall["right_percent"] >= 100 * (abs(depth_m / truth_m - 1) < 0.02).mean() > 0


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"z": TRUTH_M}, "no array named depth"),
        ({"depth": 1000 * TRUTH_M}, "cannot be metres"),
        ({"depth": TRUTH_M.astype(np.uint8)}, "holds uint8"),
        ({"depth": TRUTH_M[1:]}, "Register the truth"),
        ({"depth": TRUTH_M, "surface": LABELS[1:]}, "surface labels"),
        ({"depth": TRUTH_M, "surface": LABELS.astype(object)}, "numbers or text"),
        ({"depth": TRUTH_M, "surface": np.arange(TRUTH_M.size).reshape(TRUTH_M.shape)}, "limit of 256"),
    ],
)
def test_a_bad_truth_is_refused(cell, capsys, arrays, cause):
    np.savez(cell / "truth.npz", **arrays)
    assert main(["eval", str(cell)]) == 1
    assert cause in capsys.readouterr().err
