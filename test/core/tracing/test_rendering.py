"""The tracer against optics worked out by hand."""

from importlib.util import find_spec

import cv2
import numpy as np
import pytest
import torch

from synlf_core.tracing.cells import FACING, CellMix, random_cell
from synlf_core.tracing.rendering import render
from synlf_core.tracing.texturing import SIDE, with_reductions
from synlf_core.tracing.world import BALL, BOX, CYLINDER, MATERIAL, SHEET, Camera, Lighting, World, new_solid

CAMERA = Camera(size_px=64, focal_px=500.0, alpha=10.0, beta=-9.0, aperture=0.0)
MARKS = cv2.GaussianBlur(np.random.default_rng(0).random((SIDE, SIDE), np.float32), (0, 0), 2)
TEXTURES = np.stack([with_reductions(each) for each in (0.5 + 4 * (MARKS - 0.5), np.ones_like(MARKS))])
MARKED, EVEN = 0, 1
EVEN_LIGHT = Lighting((0.0, 0.0, -1.0), lamp=0.0, lamp_radius=0.1, ambient=1.0, surroundings=EVEN)


def solid(shape, depth, half_size, **material):
    made = np.zeros((), MATERIAL)
    for name, value in ({"colour": 1, "texture": MARKED, "texels_per_unit": 500} | material).items():
        made[name] = value
    return new_solid(shape, np.array([0, 0, depth]), FACING, np.array(half_size, float), made)


def photograph(*things, offsets=((0, 0), (2, 0)), camera=CAMERA):
    table = solid(SHEET, 1.0, (9, 9, 1))
    table["mask_texels"] = 2000
    views, disparity = render(World(np.stack([table, *things]), TEXTURES, EVEN_LIGHT), camera, offsets)
    return views[..., 0], disparity


def seen_disparity(views):
    """Of the middle, between the centre view and view (2, 0)."""
    middle, candidates = np.s_[22:42, 22:42], np.arange(-1, 4, 0.02)
    moved = (cv2.warpAffine(views[1], np.array([[1, 0, 2 * d], [0, 1, 0]]), (64, 64)) for d in candidates)
    return candidates[np.argmin([np.abs(each - views[0])[middle].mean() for each in moved])]


def test_views_shift_against_their_offset():
    views, disparity = photograph(offsets=((0, 0), (2, 0), (0, -3)))
    np.testing.assert_allclose(disparity, 1, atol=1e-5)
    np.testing.assert_allclose(views[1][:, :-2], views[0][:, 2:], atol=1e-4)
    np.testing.assert_allclose(views[2][3:], views[0][:-3], atol=1e-4)


@pytest.mark.parametrize(("shape", "area_px"), [(BOX, 4 * 11.36**2), (CYLINDER, np.pi * 11.36**2), (BALL, 388)])
def test_a_solid_has_its_depth_and_its_size(shape, area_px):
    _, disparity = photograph(solid(shape, 0.9, (0.02, 0.02, 0.02)))
    assert disparity.max() == pytest.approx(10 / 0.88 - 9, abs=2e-3)
    assert (disparity > 1.5).sum() == pytest.approx(area_px, rel=0.07)


def test_a_glass_block_shows_the_table_lifted_and_is_labelled_with_its_own_top():
    glass = solid(BOX, 0.9, (0.1, 0.1, 0.05), colour=0, reflectance=0.04, transmittance=1, refraction=1.5)
    views, disparity = photograph(glass)
    assert seen_disparity(views) == pytest.approx(10 / (1 - 0.1 * (1 - 1 / 1.5)) - 9, abs=0.04)
    assert disparity[32, 32] == pytest.approx(10 / 0.85 - 9, abs=1e-4)


def test_a_mirror_shows_what_is_behind_the_camera_that_far_behind_itself():
    mirror = solid(SHEET, 0.5, (0.2, 0.2, 1), colour=0, reflectance=0.9)
    views, disparity = photograph(mirror, solid(SHEET, -0.05, (0.5, 0.5, 1)))
    assert seen_disparity(views) == pytest.approx(10 / 1.05 - 9, abs=0.04)
    assert disparity[32, 32] == pytest.approx(11, abs=1e-4)


def test_an_edge_is_blurred_over_its_disparity_times_the_aperture():
    plate = solid(SHEET, 0.5, (0.016, 0.2, 1), colour=100, texture=EVEN)
    row = photograph(plate, offsets=((0, 0),), camera=CAMERA._replace(aperture=1.0))[0][0, 32, 32:]
    assert ((row > 0.1 * row[0]) & (row < 0.9 * row[0])).sum() == pytest.approx(0.8 * 11, abs=2)


def test_random_cells_are_finite_and_follow_their_seed():
    def cell(seed):
        return render(*random_cell(np.random.default_rng(seed), 32, 3, CellMix(), []), ((0, 0), (3, -3)))

    for seed in range(20):
        views, disparity = cell(seed)
        assert np.isfinite(views).all() and views.min() >= 0 and np.isfinite(disparity).all()
    np.testing.assert_array_equal(cell(19)[0], views)


@pytest.mark.skipif(not (torch.cuda.is_available() and find_spec("numba_cuda")), reason="needs a GPU and numba-cuda")
@pytest.mark.parametrize("seed", range(6))
def test_a_gpu_traces_what_a_cpu_does(seed):
    from synlf_core.tracing.on_gpu import expose

    cell, offsets = random_cell(np.random.default_rng(seed), 75, 3, CellMix(), []), ((0, 0), (3, -3))
    for got, wanted in zip(render(*cell, offsets, expose), render(*cell, offsets), strict=True):
        assert np.isclose(got, wanted, atol=1e-4).mean() > 0.995
