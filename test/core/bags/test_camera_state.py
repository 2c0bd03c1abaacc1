"""A recording of a camera that is bumped, capped, masked or cropped."""

import numpy as np
import pytest
from support import bags, small_camera
from support.bags import camera_info, image, read_bag, report, run_bag, values, write_mcap

RAW, CALIBRATION = small_camera.raw(), small_camera.calibration()
BUMPED = np.roll(RAW, 3, axis=1)


def record(folder, *messages, calibration=CALIBRATION):
    return write_mcap(folder / "in.mcap", [bags.calibration(calibration, 0), *messages])


def truth(at_ms):
    return image(np.full((48, 64), 0.8, np.float32), at_ms, topic="/truth")


def region(at_ms, x, y, width, height, **changes):
    roi = {"x_offset": x, "y_offset": y, "width": width, "height": height, "do_rectify": False}
    return camera_info("/camera_info", at_ms, RAW.shape, CALIBRATION.camera, roi=roi, **changes)


def test_each_frame_s_health_is_reported_and_a_misfit_fails_a_gated_run(tmp_path, capsys):
    frames = [image(raw, 100 * number) for number, raw in enumerate((RAW, BUMPED, BUMPED, np.zeros_like(RAW)))]
    assert run_bag(record(tmp_path, *frames, truth(0)), "--truth-topic", "/truth", "--min-scored-frames", 1) == 3
    summary, printed = report(tmp_path / "out"), capsys.readouterr()
    assert [row["level"] for row in summary["health"]] == ["ok", "error", "error", "warn"]
    assert summary["health"][1]["misfit_px"] == pytest.approx(3, abs=0.7) and summary["health"][3]["exposure"] == 0
    assert printed.err.count("ERROR in frame") == printed.err.count("WARN in frame") == 1
    assert "FAILED: --max-error-frames 0, measured 2" in printed.out
    assert "2 frames with an error, 1 with a warning" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert np.isnan(values(read_bag(tmp_path / "out")["/depth/image"][1])).all()


def test_a_bag_that_never_fits_its_calibration_is_an_error(tmp_path, capsys):
    assert run_bag(record(tmp_path, image(BUMPED, 0))) == 1
    assert "no frame gave depth" in capsys.readouterr().err and not report(tmp_path / "out")["passed"]


def test_a_recorded_mask_is_applied_and_left_out_of_the_score(tmp_path):
    mask = np.broadcast_to(np.arange(64) < 36, (48, 64))  # the plate
    bag = record(tmp_path, image(RAW, 0), truth(0), calibration=CALIBRATION.replace(mask_image=mask))
    assert run_bag(bag, "--truth-topic", "/truth") == 0
    depth_m = values(read_bag(tmp_path / "out")["/depth/image"][0])
    assert np.isnan(depth_m[mask]).all() and np.isfinite(depth_m[~mask]).any()
    assert report(tmp_path / "out")["pooled"]["coverage_percent"] == pytest.approx(
        100 * np.isfinite(depth_m[~mask]).mean()
    )


def test_the_driver_s_region_of_interest_is_followed(tmp_path):
    left, right = RAW[40:440, 10:310], RAW[61:461, 371:671]
    bag = record(
        tmp_path,
        *(region(0, 7, 7, *RAW.shape[::-1]), image(RAW, 0)),  # the region that it was calibrated in
        *(region(100, 10, 40, 300, 400), image(left, 100), image(left, 190)),  # published only when it changes
        *(image(right, 200), region(200, 742, 122, 600, 800, binning_x=2, binning_y=2)),
    )
    assert run_bag(bag) == 0
    out = read_bag(tmp_path / "out")
    medians_m = [np.nanmedian(values(item)) for item in out["/depth/image"][1:]]
    assert medians_m == pytest.approx([small_camera.PLATE_M] * 2 + [small_camera.WALL_M], rel=0.03)
    shifts = [CALIBRATION.camera.cx - item.data.k[2] for item in out["/depth/camera_info"]]
    assert shifts == pytest.approx([0, 10 / 10.6, 10 / 10.6, 371 / 10.6], abs=2)
