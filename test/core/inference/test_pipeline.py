import numpy as np
import pytest
import torch
from support import small_camera
from support.light_fields import plate_before_wall

from synlf_core import DepthPipeline, SynLFError
from synlf_core.calibration import Calibration, Camera, Depth
from synlf_core.inference.filters import fixed_point, flying_pixels, speckles
from synlf_core.inference.settings import DepthSettings

METRIC = Depth(alpha=6, beta=-6, min_m=0.6, max_m=2)
PLATE_M, WALL_M = 6 / 7.1, 6 / 4.7


def from_views(metric=METRIC, **settings):
    calibration = Calibration(depth=metric, camera=Camera(fx=100, fy=100, cx=40, cy=32))
    return DepthPipeline.load(calibration).from_views(plate_before_wall()[0], DepthSettings(**settings))


@pytest.mark.parametrize("model", ["fast", "accurate"])
def test_a_raw_frame_becomes_metres(model):
    depth_m = DepthPipeline.load(small_camera.calibration(), model)(small_camera.raw()).depth
    assert np.isfinite(depth_m).mean() > 0.85
    assert np.nanmedian(depth_m[:, :24]) == pytest.approx(small_camera.PLATE_M, rel=0.005)
    assert np.nanmedian(depth_m[:, 40:]) == pytest.approx(small_camera.WALL_M, rel=0.005)


def test_a_step_edge_leaves_no_points_in_mid_air():
    depth_m = from_views().depth
    assert np.isfinite(depth_m).mean() > 0.9
    assert not ((depth_m > 1.05 * PLATE_M) & (depth_m < 0.95 * WALL_M)).any()


def test_out_of_range_is_infinite_in_depth_and_nan_in_points():
    result = from_views(min_depth_m=0.9, max_depth_m=1.1)
    assert (result.depth[32, 20], result.depth[32, 60]) == (-np.inf, np.inf)
    assert np.isnan(result.points[32, [20, 60]]).all()


def test_field_curvature_is_taken_off_the_disparity():
    assert np.nanmedian(from_views(METRIC.replace(field_curvature_px=(0.5,))).depth[:, :30]) == pytest.approx(
        6 / 6.6, rel=0.005
    )


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (255, 0), (1, 1), (8, 2), (120, 3)])
def test_a_capped_lens_or_a_blank_frame_gives_no_surface(level, noise):
    light = level * small_camera.calibration().white / 255 if level == 120 else level
    raw = np.random.default_rng(0).normal(light, noise, small_camera.raw().shape).round().clip(0, 255).astype(np.uint8)
    assert not np.isfinite(small_camera.pipeline()(raw).depth).any()


def test_a_new_alpha_keeps_the_model_and_the_decoder():
    first = small_camera.pipeline()
    second = first.with_calibration(small_camera.scaled(2))
    assert second.model is first.model and second.decoder is first.decoder
    np.testing.assert_allclose(second(small_camera.raw()).depth, 2 * first(small_camera.raw()).depth, rtol=1e-5)


def test_a_range_too_deep_to_search_is_refused_on_loading():
    calibration = small_camera.calibration()
    with pytest.raises(SynLFError, match="min_m"):
        DepthPipeline.load(calibration.replace(depth=calibration.depth.replace(min_m=0.001)))


def test_the_filters_drop_slopes_and_specks_and_keep_a_wire():
    shift_px = torch.zeros(50, 20)
    shift_px[:, 3], shift_px[:, 15], shift_px[:, 16:], shift_px[5:8, 7:10] = 4, 2, 4, 3
    flying = flying_pixels(shift_px, 0.4)
    assert flying.nonzero()[:, 1].unique().tolist() == [15]
    gone = speckles(fixed_point(shift_px, ~flying).numpy(), 40)
    assert gone[5:8, 7:10].all() and gone.sum() == 9 + 50
