"""A frame that does not fit its calibration gives no depth, and one that does raises no alarm."""

from functools import cache

import numpy as np
import pytest
from support import healthy_frames, real_captures, small_camera
from support.healthy_frames import banded, changed, dimmed, stretched

from synlf_core import DepthPipeline
from synlf_core.simulation import image_plane, pose

CAMERA, WALL = small_camera.camera(), small_camera.wall(1.0)
X, Y = CAMERA.optics.grid_shift_px


@cache
def wall():
    return CAMERA.capture(WALL)


def error_percent(result, truth_m=1.0):
    return 100 * np.nanmean(np.abs(result.depth / truth_m - 1))


def assert_withheld(result, level):
    assert (result.health.level, result.health.withheld) == (level, True)
    assert np.isnan(result.depth).all() and np.isnan(result.points).all() and not result.confidence.any()


@pytest.mark.parametrize(
    "optics",
    [
        {"grid_shift_px": (X + 1, Y)},
        {"grid_shift_px": (X - 2, Y + 2)},
        {"grid_shift_px": (X, Y + 5.3)},
        {"rotation_deg": 0.6},
        {"rotation_deg": 2},
        {"layout": "hex"},
    ],
    ids=str,
)
def test_the_first_frame_of_a_bumped_camera_has_no_depth_and_the_next_good_one_has(optics):
    result = small_camera.pipeline()(changed(CAMERA, **optics).capture(WALL))
    assert_withheld(result, "error")
    assert "calibrate grid" in result.health.message
    assert np.isfinite(small_camera.pipeline()(wall()).depth).mean() > 0.95


@pytest.mark.parametrize(
    "grid",
    [{"pitch_px": 10.6 * 1.002}, {"pitch_px": 10.5}, {"rotation_deg": 0.6}, {"origin_px": (342.8, 251.4)}],
    ids=str,
)
def test_a_wrong_grid_in_the_file_is_an_error_even_if_the_white_image_fits(grid):
    calibration = small_camera.calibration()
    wrong = calibration.replace(grid=calibration.grid.replace(**grid))
    assert_withheld(small_camera.pipeline().with_calibration(wrong)(wall()), "error")


def test_the_grid_is_checked_with_no_white_image_too():
    pipeline = small_camera.pipeline().with_calibration(small_camera.calibration().replace(white_image=None))
    assert pipeline(wall()).health.misfit_px < 0.05
    for optics in ({"grid_shift_px": (X + 3, Y)}, {"rotation_deg": 0.6}, {"rotation_deg": 2}):
        assert_withheld(pipeline(changed(CAMERA, **optics).capture(WALL)), "error")


@pytest.mark.parametrize(("shift_px", "level"), [(0.1, "ok"), (0.5, "warn"), (1, "error"), (3, "error")])
def test_a_shift_is_measured_and_shows_before_it_matters(shift_px, level):
    result = small_camera.pipeline()(changed(CAMERA, grid_shift_px=(X + shift_px, Y)).capture(WALL))
    assert result.health.level == level
    assert result.health.misfit_px == pytest.approx(shift_px, rel=0.15, abs=0.03)
    assert level == "error" or error_percent(result) < 0.5


@pytest.mark.parametrize("distance_m", [0.45, 1.0, 1.3])
def test_no_pitch_lets_depth_out_that_is_one_percent_off(distance_m):
    raw, reports = CAMERA.capture(small_camera.wall(distance_m)), []
    for factor in (1.00005, 1.0002, 1.0003, 1.00045, 1.0006, 1.001):
        result = small_camera.pipeline().with_calibration(stretched(small_camera.calibration(), factor))(raw)
        reports.append(result.health)
        assert result.health.withheld or abs(np.nanmedian(result.depth) / distance_m - 1) < 0.01, factor
    assert (reports[0].level, reports[-1].level) == ("ok", "error")
    assert (np.diff([health.misfit_px for health in reports]) > 0).all()


def test_a_misfit_is_found_in_dim_light_and_under_flicker():
    raw = changed(CAMERA, grid_shift_px=(X + 1.5, Y)).capture(WALL)
    for frame in (dimmed(raw, small_camera.calibration(), 0.05, np.random.default_rng(0)), banded(raw, 0.3)):
        assert_withheld(small_camera.pipeline()(frame), "error")


@pytest.mark.parametrize(("level", "word", "exposure", "clipped"), [(0, "black", 0, 0), (255, "saturated", 1, 1)])
def test_black_and_saturated_frames_warn_with_figures(level, word, exposure, clipped):
    result = small_camera.pipeline()(np.full_like(wall(), level))
    assert_withheld(result, "warn")
    assert word in result.health.message
    assert (result.health.exposure, result.health.clipped_share) == pytest.approx((exposure, clipped))


def test_exposure_and_clipping_are_those_of_the_frame():
    raw = CAMERA.capture(image_plane(np.full((2, 2), 0.5), 1, pose((0, 0, 1))))
    raw[:, : raw.shape[1] // 4] = 255
    health = small_camera.pipeline()(raw).health
    assert health.level == "ok"
    assert health.exposure == pytest.approx(0.5 * 0.9, abs=0.03)
    assert health.clipped_share == pytest.approx(0.25, abs=0.08)


@pytest.mark.parametrize("colour", ["mono", "rggb"])
@pytest.mark.parametrize("amplitude", [0.1, 0.3])
def test_flicker_is_taken_out(colour, amplitude):
    pipeline, raw = DepthPipeline.load(small_camera.calibration(colour)), small_camera.camera(colour).capture(WALL)
    clean, result = pipeline(raw), pipeline(banded(raw, amplitude))
    assert (clean.health.flicker, result.health.level) == (0, "ok")
    assert result.health.flicker == pytest.approx(amplitude, rel=0.1)
    assert error_percent(result) < 1.5 * error_percent(clean)
    assert np.isfinite(result.depth).mean() > np.isfinite(clean.depth).mean() - 0.005


@pytest.mark.parametrize("distance_m", [0.5, 0.66, 0.9])
def test_stripes_in_the_scene_are_not_flicker(distance_m):
    stripes = np.repeat(0.5 + 0.15 * np.sin(np.arange(400) / 4)[:, None], 400, axis=1)
    raw = CAMERA.capture(image_plane(stripes, 0.1 * distance_m / 0.9, pose((0, 0, distance_m))))
    assert small_camera.pipeline()(raw).health.flicker == 0


def test_micro_images_with_no_gaps_keep_their_depth():
    gapless = (wall() / small_camera.calibration().white.clip(min=1) * 200).astype(np.uint8)
    gapless[small_camera.calibration().white < 60] = np.median(gapless)
    result = DepthPipeline.load(small_camera.calibration().replace(white_image=None))(gapless)
    assert result.health.level == "ok" and np.isnan(result.health.misfit_px)
    assert np.nanmedian(result.depth) == pytest.approx(1, rel=0.02)


def test_healthy_simulated_cameras_raise_no_alarm():
    frames = healthy_frames.simulated(8, (1, 0.05), np.random.default_rng(0))
    assert [name for name, pipeline, raw in frames if pipeline(raw).health.level != "ok"] == []


@real_captures.needs_real_captures
def test_real_captures_raise_no_alarm_until_they_are_shifted():
    for name, pipeline, raw in healthy_frames.real(healthy_frames.real_cameras(), 1, (1,), np.random.default_rng(0)):
        assert pipeline(raw).health.level == "ok", name
        assert pipeline(np.roll(raw, 2, axis=1)).health.level == "error", name
