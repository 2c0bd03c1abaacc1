import numpy as np
import pytest
from support import small_camera
from support.healthy_frames import banded, changed
from support.light_fields import plate_before_wall

from synlf_core import DepthPipeline, SynLFError
from synlf_core.inference.settings import DepthSettings

MASK = np.zeros((small_camera.ROWS, small_camera.COLUMNS), bool)
MASK[30:, 10:25] = True


def masked(calibration=None):
    return (calibration or small_camera.calibration()).replace(mask_image=MASK)


def test_the_mask_is_unknown_in_every_map_and_changes_nothing_else():
    plain = small_camera.pipeline()
    pipeline = plain.with_calibration(masked())
    assert pipeline.decoder is plain.decoder
    unfiltered = DepthSettings(min_confidence=0, flying_pixel_px=0)
    before, result = (each(small_camera.raw(), unfiltered) for each in (plain, pipeline))
    assert np.isfinite(before.depth[MASK]).all() and not result.confidence[MASK].any()
    for name in ("depth", "disparity", "points"):
        assert np.isnan(getattr(result, name)[MASK]).all()
        np.testing.assert_array_equal(getattr(result, name)[~MASK], getattr(before, name)[~MASK])


def test_a_gripper_that_is_too_near_is_no_obstacle():
    calibration = small_camera.calibration()
    pipeline = small_camera.pipeline().with_calibration(
        masked(calibration.replace(depth=calibration.depth.replace(min_m=0.56)))
    )
    depth_m = pipeline(small_camera.raw()).depth
    assert np.isneginf(depth_m[:30, 10:25]).mean() > 0.9 and np.isnan(depth_m[MASK]).all()


def test_decoded_views_are_masked_or_refused():
    pipeline = small_camera.pipeline().with_calibration(masked())
    result = pipeline.from_views(pipeline.decoder.decode(small_camera.raw(), pipeline.offsets))
    assert np.isnan(result.depth[MASK]).all() and np.isfinite(result.depth[~MASK]).mean() > 0.8
    with pytest.raises(SynLFError, match="mask is 64x48"):
        pipeline.from_views(plate_before_wall()[0])


@pytest.mark.parametrize(("x", "y"), [(0, 0), (120, 64), (121, 64), (120, 65), (177, 107)])
def test_a_region_is_a_window_of_the_whole_frame(x, y):
    camera = changed(small_camera.camera("rggb"), layout="hex", distortion=(-2, 0, 0, 0), field_curvature_px=0.3)
    raw = camera.capture([*small_camera.wall(0.8)])
    raw[::2, ::2] //= 2  # so that a wrong mosaic phase changes the colour
    whole = DepthPipeline.load(masked(camera.true_calibration()))
    full, part = whole(raw), whole.with_roi(x, y, 500, 400)(raw[y : y + 400, x : x + 500])
    left, top = round(full.camera.cx - part.camera.cx), round(full.camera.cy - part.camera.cy)
    rows, columns = part.depth.shape
    window = np.s_[top : top + rows, left : left + columns]
    assert part.health.level == "ok" and rows >= 400 / 10.6 - 4 and columns >= 500 / 10.6 - 4
    np.testing.assert_allclose(part.image, full.image[window], atol=1)
    np.testing.assert_array_equal(np.isnan(part.disparity), MASK[window])
    rays = [points[..., :2] / points[..., 2:] for points in (part.points, full.points[window])]
    assert np.nanmax(np.abs(rays[0] - rays[1])) < 1e-6
    assert np.nanmean(np.abs(part.depth - 0.8)) < 0.0015


def test_a_region_survives_a_new_calibration_and_can_be_undone():
    part = small_camera.pipeline().with_roi(100, 50, 400, 420)
    reloaded = part.with_calibration(small_camera.scaled(2))
    assert reloaded.decoder is part.decoder and reloaded.calibration == small_camera.scaled(2)
    result = reloaded(banded(small_camera.raw(), 0.2)[50:470, 100:500])
    assert np.nanmedian(result.depth[:, :15]) == pytest.approx(2 * small_camera.PLATE_M, rel=0.005)
    for everything in ((0, 0, 0, 0), (0, 0, 678, 508)):
        assert part.with_roi(*everything)(small_camera.raw()).depth.shape == MASK.shape


def test_an_unknown_or_wrong_offset_gives_no_depth():
    cut = small_camera.raw()[50:450, 100:600]
    with pytest.raises(SynLFError, match="region of interest"):
        small_camera.pipeline()(cut)
    with pytest.raises(SynLFError, match="not the size of the region"):
        small_camera.pipeline().with_roi(100, 50, 400, 400)(cut)
    assert small_camera.pipeline().with_roi(0, 0, 500, 400)(cut).health.level == "error"


@pytest.mark.parametrize(
    ("roi", "cause"),
    [
        ((300, 0, 400, 400), "within"),
        ((-2, 0, 400, 400), "within"),
        ((8, 8, 0, 0), "limit"),
        ((0, 0, 99, 400), "Enlarge"),
    ],
)
def test_an_impossible_region_is_refused(roi, cause):
    with pytest.raises(SynLFError, match=cause):
        small_camera.pipeline().with_roi(*roi)
