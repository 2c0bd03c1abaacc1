import subprocess
import sys

import numpy as np
import pytest
from support import small_camera
from support.light_fields import as_bytes, plate_before_wall, write_views

from synlf_core.calibration import save_calibration
from synlf_core.cli.main import main
from synlf_core.io.images import read_image, write_image


def infer(source, out, *options):
    return main(["infer", str(source), "--out", str(out), *map(str, options)])


@pytest.fixture
def capture(tmp_path):
    write_image(tmp_path / "raw é.png", small_camera.raw())
    save_calibration(small_camera.calibration(), tmp_path / "camera.yaml")
    return tmp_path / "raw é.png", tmp_path / "camera.yaml"


def test_a_raw_frame_gives_the_pipelines_depth_and_points(capture, tmp_path):
    assert infer(capture[0], tmp_path / "out", "--calibration", capture[1]) == 0
    result = small_camera.pipeline()(small_camera.raw())
    for name in ("depth", "disparity", "confidence"):
        np.testing.assert_array_equal(read_image(tmp_path / f"out/{name}.tiff"), getattr(result, name))
    body = (tmp_path / "out/points.ply").read_bytes().split(b"end_header\n", 1)[1]
    vertices = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    np.testing.assert_array_equal(vertices["xyz"], result.points[np.isfinite(result.depth)])


def test_views_without_a_calibration_give_disparity_alone(tmp_path):
    light_field, truth = plate_before_wall()
    assert infer(write_views(tmp_path / "views", as_bytes(light_field)), tmp_path / "out") == 0
    assert np.median(np.abs(read_image(tmp_path / "out/disparity.tiff") - truth)) < 0.02
    assert {path.name for path in tmp_path.glob("out/[!.]*")} == {"disparity.tiff", "confidence.tiff", "preview.png"}


def test_views_stored_by_column_are_noticed(tmp_path, capsys):
    light_field, truth = plate_before_wall()
    write_views(tmp_path, as_bytes(light_field), lambda _, row, column: f"{column}_{row}.png")
    assert infer(tmp_path, tmp_path / "out") == 1
    assert "--view-axes down,right" in capsys.readouterr().err
    assert infer(tmp_path, tmp_path / "out", "--view-axes", "down,right") == 0
    assert np.median(np.abs(read_image(tmp_path / "out/disparity.tiff") - truth)) < 0.02


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "needs a calibration"),
        (["--calibration", "absent.yaml"], "absent.yaml"),
        (["--model", "best"], "no such model"),
        (["--device", "cuda:99"], "not available"),
        (["--min-confidence", "2"], "--min-confidence"),
        (["--disparity-range", "3", "1"], "is empty"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(capture, tmp_path, capsys, options, cause):
    assert infer(capture[0], tmp_path / "out", *options) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert not (tmp_path / "out").exists()


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "synlf_core", "--help"]
    imports = subprocess.run(command, check=True, capture_output=True, text=True).stderr.split()
    assert "argparse" in imports
    assert not {"torch", "cv2", "scipy"} & set(imports)


def test_a_region_of_interest_and_the_self_check_are_reported(capture, tmp_path, capsys):
    write_image(capture[0], small_camera.raw()[50:450, 100:600])
    options = (capture[0], tmp_path / "out", "--calibration", capture[1])
    for wrong, cause in (((), "--roi"), (("--roi", 103, 50, 500, 400), "px from the calibration's")):
        assert infer(*options, *wrong) == 1
        (message,) = capsys.readouterr().err.splitlines()
        assert capture[0].name in message and cause in message and not (tmp_path / "out").exists()
    assert infer(*options, "--roi", 100, 50, 500, 400) == 0
    assert "Self-check OK: grid misfit 0.0" in capsys.readouterr().out
    assert np.nanmedian(read_image(tmp_path / "out/depth.tiff")[:, :15]) == pytest.approx(
        small_camera.PLATE_M, rel=0.005
    )


def test_a_black_frame_gets_a_warning(capture, tmp_path, capsys):
    write_image(capture[0], 0 * small_camera.raw())
    assert infer(capture[0], tmp_path / "out", "--calibration", capture[1]) == 0
    printed = capsys.readouterr()
    assert "WARN: exposure 0.0%, clipped 0.0%" in printed.out and "black" in printed.err


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_mask_is_nan_in_the_files(capture, tmp_path):
    mask = np.indices((small_camera.ROWS, small_camera.COLUMNS))[0] > 35
    save_calibration(small_camera.calibration().replace(mask_image=mask), capture[1])
    for _ in range(2):
        assert infer(capture[0], tmp_path / "out", "--calibration", capture[1]) == 0
    assert np.isnan(read_image(tmp_path / "out/depth.tiff")[mask]).all()
    np.testing.assert_array_equal(np.isnan(read_image(tmp_path / "out/disparity.tiff")), mask)
