import cv2
import numpy as np
import pytest
import tifffile
import torch

from synlf_core.benchmark.frames import write_frame
from synlf_core.benchmark.sgbm import STRETCHES, score_sgbm, sgbm_depth, time_sgbm
from synlf_core.calibration import Calibration, Depth, save_calibration
from synlf_core.errors import SynLFError
from synlf_core.lightfield import LightField, square_offsets

CALIBRATION = Calibration(depth=Depth(alpha=6, beta=-4, min_m=0.9, max_m=2.5))
ROWS, COLUMNS = 48, 160
TEXTURE = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (ROWS, COLUMNS), np.uint8), (3, 3), 0)
MATCHED = np.s_[8:-8, 40:-16]  # SGBM leaves out the columns that its search would take out of view


def view_of_wall(offset, disparity):
    return np.roll(TEXTURE, (-offset[1] * disparity, -offset[0] * disparity), (0, 1))


def pair(disparity, columns=COLUMNS):
    offsets = ((0, 0), (2, 0))
    views = np.stack([view_of_wall(offset, disparity)[None, :, :columns] for offset in offsets])
    return LightField(torch.tensor(views / 255, dtype=torch.float32), offsets)


@pytest.mark.parametrize("stretch", STRETCHES.values())
@pytest.mark.parametrize(("disparity", "depth_m"), [(2, 1.0), (-1, 2.0), (4, -np.inf)])
def test_a_wall_is_found_where_it_is(stretch, disparity, depth_m):
    found_m = sgbm_depth(pair(disparity), CALIBRATION, stretch)
    assert found_m.shape == (ROWS, COLUMNS) and np.isnan(found_m[:, 0]).all()
    assert np.isclose(found_m[MATCHED], depth_m, rtol=0.02).mean() > 0.95


def test_each_surface_weighs_the_same_whatever_its_size(tmp_path):
    tifffile.imwrite(tmp_path / "views.tiff", np.stack([view_of_wall(offset, 2) for offset in square_offsets(5)]))
    save_calibration(CALIBRATION, tmp_path / "calibration.yaml")
    truth_m, surface = np.ones((ROWS, COLUMNS), np.float32), np.full((ROWS, COLUMNS), "", "U8")
    surface[MATCHED] = "wall"
    truth_m[18:26, 78:86], surface[18:26, 78:86], surface[20:24, 80:84] = 1.5, "", "unseen"
    np.savez(tmp_path / "truth.npz", depth=truth_m, surface=surface)
    assert score_sgbm(tmp_path, 2) == pytest.approx({"right_percent": 50, "false_percent": 50}, abs=1)


def test_views_narrower_than_the_search_are_refused():
    with pytest.raises(SynLFError, match="too narrow"):
        sgbm_depth(pair(2, columns=16), CALIBRATION, 1)


@pytest.mark.parametrize(("columns", "timed"), [(160, True), (48, False)])
def test_it_is_timed_on_the_views_of_a_frame_that_is_wide_enough(tmp_path, columns, timed):
    write_frame(tmp_path, 32, columns)
    rows = time_sgbm(tmp_path)
    assert [(row["model"], row["size"]) for row in rows] == [(name, f"32x{columns}") for name in STRETCHES]
    assert all((row.get("frame_ms", 0) > 0) == timed and "right_percent" not in row for row in rows)
