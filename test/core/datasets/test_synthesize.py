"""`synlf synthesize` on a plate in front of a wall."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from synlf_core.calibration import load_calibration
from synlf_core.cli.main import main
from synlf_core.datasets import ideal_capture
from synlf_core.lenslet import LensletDecoder
from synlf_core.lightfield import square_offsets

PLATE, WALL = np.s_[24:40, 16:32], np.s_[16:48, 56:80]
CAMERA = ("--alpha", "6", "--beta", "-4")  # the plate has a disparity of 2, and the wall of -1


@pytest.fixture
def frame(tmp_path):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(64, 96, 3)), (0, 0), 1.2)
    Image.fromarray((140 + 30 * grain / grain.std()).clip(40, 255).astype(np.uint8)).save(tmp_path / "frame.png")
    depth_m = np.full((64, 96), 2.0)
    depth_m[16:48, 8:40], depth_m[2:5, 60:63] = 1, np.nan
    np.savez(tmp_path / "frame.npz", depth=depth_m)
    return tmp_path / "frame.png"


def synthesize(frame, *options, out="out"):
    assert main(["synthesize", str(frame), "--out", str(frame.parent / out), *options]) == 0
    return frame.parent / out


def pixels(path):
    return np.asarray(Image.open(path), float)


def test_views_shift_as_the_depth_says_and_the_animation_goes_round_them(frame):
    out = synthesize(frame, "--views", "5", *CAMERA)
    centre = pixels(out / "views/view_02_02.png")
    assert np.abs(centre - pixels(frame)).mean() < 1.5
    for u, v in square_offsets(5):
        view = pixels(out / f"views/view_{v + 2:02}_{u + 2:02}.png")
        for part, disparity in ((PLATE, 2), (WALL, -1)):
            assert np.abs(np.roll(view, (v * disparity, u * disparity), (0, 1)) - centre)[part].max() <= 1
    with Image.open(out / "views.gif") as animation:
        animation.seek(animation.n_frames // 2)
        assert np.abs(np.asarray(animation.convert("RGB")) - pixels(out / "views/view_02_00.png")).mean() < 6
    np.testing.assert_array_equal(tifffile.imread(out / "true_depth.tiff"), np.load(frame.with_suffix(".npz"))["depth"])


@pytest.mark.parametrize("side", [5, 15])
def test_the_raw_frame_decodes_to_the_views(frame, side):
    out = synthesize(frame, "--views", str(side), "--columns", "48", "--focal-px", "100")
    calibration = load_calibration(out / "calibration.yaml")
    assert (calibration.camera.fx, calibration.camera.cx) == (50, 23.5)
    decoded = LensletDecoder(calibration).decode(np.asarray(Image.open(out / "raw.png")), square_offsets(side), True)
    stored = np.array([pixels(path) for path in sorted((out / "views").iterdir())])
    np.testing.assert_allclose(255 * decoded.views.permute(0, 2, 3, 1), stored, atol=0.5)


@pytest.mark.parametrize("source", ["raw.png", "views"])
def test_infer_gives_the_depth_back(frame, source):
    out = synthesize(frame)
    assert main(["infer", str(out / source), "--calibration", str(out / "calibration.yaml"), "--out", str(out)]) == 0
    depth_m = tifffile.imread(out / "depth.tiff")
    assert np.nanmean(np.abs(depth_m[PLATE] - 1)) < 0.01 and np.nanmean(np.abs(depth_m[WALL] - 2)) < 0.02
    assert np.isfinite(depth_m).mean() > 0.7


def test_effects_change_the_views_alike_however_they_are_batched(frame, monkeypatch):
    def raw(name, *options):
        return pixels(synthesize(frame, "--views", "5", *CAMERA, *options, out=name) / "raw.png")

    plain, blurred, glossy = raw("plain"), raw("blurred", "--defocus"), raw("glossy", "--non-lambertian")
    sharpness = [np.diff(image[3::7, 3::7][PLATE], axis=1).std() for image in (plain, blurred)]
    assert sharpness[1] < 0.85 * sharpness[0] and np.abs(glossy - plain).max() > 10
    monkeypatch.setattr(ideal_capture, "BATCH_PIXELS", 1)
    assert np.abs(raw("singly", "--non-lambertian") - glossy).max() <= 1


@pytest.mark.parametrize("far_m", [2, 40_000])
def test_a_bare_wall_or_a_sky_gets_a_range_that_holds_it(frame, far_m):
    np.savez(frame.with_suffix(".npz"), depth=np.where(np.indices((64, 96))[0] < 20, far_m, 2.0))
    metric = load_calibration(synthesize(frame, "--views", "5", "--columns", "24") / "calibration.yaml").depth
    assert metric.min_m < 2 < metric.max_m and abs(metric.alpha / 2 + metric.beta) <= 4.001


def test_a_second_run_leaves_no_views_of_the_first(frame):
    for side in ("7", "5"):
        out = synthesize(frame, "--views", side, "--columns", "24")
    assert len(list((out / "views").iterdir())) == 25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--views", "8"], "must be odd"),
        (["--alpha", "3"], "both --alpha and --beta"),
        (["--alpha", "3000", "--beta", "0"], "beyond the limit"),
        (["--columns", "3000"], "exceed 160 megapixels"),
        (["--columns", "8"], "outside the limits"),
    ],
)
def test_bad_options_get_one_message_and_no_files(frame, capsys, options, message):
    assert main(["synthesize", str(frame), "--out", str(frame.parent / "out"), *options]) == 1
    assert message in capsys.readouterr().err and not (frame.parent / "out").exists()


@pytest.mark.parametrize("name", ["calibration.yaml", "raw.png"])
def test_a_real_camera_s_files_are_not_overwritten(frame, capsys, name):
    frame.with_name(name).write_text("mine")
    for command in (["synthesize", str(frame)], ["demo"]):
        assert main([*command, "--out", str(frame.parent)]) == 1
        assert "Give another --out" in capsys.readouterr().err and frame.with_name(name).read_text() == "mine"
