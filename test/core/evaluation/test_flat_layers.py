"""The measuring renderer must itself be right."""

from dataclasses import replace

import numpy as np
import pytest
from support.false_surfaces import DEMO_CAMERA, FAMILIES, Case, cases, checker_example, run_case
from support.flat_layers import Camera, Layer, render, true_depth
from support.flat_patterns import bar, blank, mottled

from synlf_core.visdepth.checkpoint import load_model

CLEAN = Camera(alpha=6, beta=-6, min_m=0.5, max_m=2, reach=3, full_well=1e12, size=(48, 64))


def views_of(camera, layers, offsets):
    return render(camera, layers, offsets, np.random.default_rng(0))


@pytest.mark.parametrize("defocus", [0, 1])
def test_a_spot_moves_against_the_view_and_blurs_with_its_disparity(defocus):
    spot = Layer(0.6, blank(1), bar(4, 4, middle=(5, -2)), slope=(0.02, 0))  # 4 px in the middle, 4.1 at the spot
    x, y = CLEAN.pixels()
    view = views_of(replace(CLEAN, defocus=defocus), [spot], [(3, -2)])[0]
    weights = view / view.sum()
    assert [(weights * x).sum(), (weights * y).sum()] == pytest.approx([5 - 3 * 4.1, -2 + 2 * 4.1], abs=0.03)
    assert (weights * (y - 6.2) ** 2).sum() == pytest.approx(16 / 12 + 0.45**2 + (0.37 * 4 * defocus) ** 2, rel=0.05)


def test_a_mirrors_image_moves_at_its_own_depth_and_is_not_the_truth():
    mirror = Layer(0.6, blank(0), mirrored=Layer(1.5, mottled(np.random.default_rng(0))))
    centre, right = views_of(CLEAN, [mirror], [(0, 0), (1, 0)])
    assert right[:, 2:] == pytest.approx(centre[:, :-2], abs=0.005)
    assert true_depth(CLEAN, [mirror]) == pytest.approx(0.6)


def test_the_board_loses_the_contrast_of_a_real_lytro():
    case = cases("board", 0)[0]
    views = 255 * views_of(replace(case.camera, full_well=1e12), case.layers, [(0, 0), (4, 0)])
    assert [*views.min((1, 2)), *views.max((1, 2))] == pytest.approx([22, 32, 128, 112], abs=0.5)


def test_the_example_checker_is_also_one_at_another_depth():
    case, offsets = checker_example(0.004), [(1, 0), (3, 3), (0, -2)]
    camera = replace(case.camera, defocus=0, full_well=1e12)
    near, far = (views_of(camera, [replace(case.layers[0], depth_m=z)], offsets) for z in (0.43, 1.28))
    assert np.abs(near - far).mean() < 0.01 < near.std()


@pytest.mark.parametrize("family", FAMILIES)
def test_cases_repeat_and_stay_short_of_the_ranges_far_end(family):
    for case, again in zip(cases(family, 2, seed=5), cases(family, 3, seed=5), strict=False):
        truth_m = true_depth(case.camera, case.layers)
        assert np.array_equal(truth_m, true_depth(again.camera, again.layers))
        assert 0 < truth_m.min() <= truth_m.max() < case.camera.max_m


def test_an_easy_scene_is_judged_right():
    rng = np.random.default_rng(0)
    layers = Layer(0.8, mottled(rng)), Layer(0.6, mottled(rng), bar(70, 50))
    _, verdicts = run_case(load_model("fast"), Case(DEMO_CAMERA, layers, "a matte part"))
    assert verdicts.scored.sum() == 70 * 50 and verdicts.right.sum() > 0.9 * 70 * 50
