import numpy as np
import pytest
import torch
from support.false_surfaces import board
from support.flat_layers import Camera, Layer, render, true_depth
from support.flat_patterns import bar, blank, mottled

from synlf_core.geometry.resampling import halve
from synlf_core.lightfield import square_offsets
from synlf_core.visdepth.config import PRESETS
from synlf_core.visdepth.cues import refiner_layout, unpack
from synlf_core.visdepth.evidence import gather_evidence
from synlf_core.visdepth.second_layer import second_layer
from synlf_core.visdepth.star import choose_views, star_of
from synlf_core.visdepth.vetoes import LAYERED

CONFIG = PRESETS["fast"]


def log_views_and_star(camera, layers, rng):
    offsets = choose_views(square_offsets(2 * camera.reach + 1), CONFIG)
    views = torch.from_numpy(render(camera, layers, offsets, rng)).log()[None]
    return views, star_of(offsets, views.device)


def seen_through_dust(reach, dust, gap_px):
    """Log views, a wall's disparity and the star. In the outermost view, the dust shifts `gap_px` more than it."""
    rng, camera = np.random.default_rng(0), Camera(10, -10, 0.3, 3, reach)
    pane = Layer(camera.depth_m(gap_px / reach), blank(0.7), opacity=mottled(rng, dust, contrast=0.7))
    views, star = log_views_and_star(camera, (Layer(1, mottled(rng)), pane), rng)
    return views, torch.zeros(1, *camera.size), star


def strength(reach, dust, gap_px):
    views, wall, star = seen_through_dust(reach, dust, gap_px)
    return float(second_layer(halve(views), wall, star).evidence[0, 4:-4, 4:-4].median())


@pytest.mark.parametrize("reach", [2, 3, 4, 7])
@pytest.mark.parametrize("gap_px", [6, 24])
def test_dust_in_front_of_a_wall_lines_up_and_noise_does_not(reach, gap_px):
    assert strength(reach, 1e-6, gap_px) < LAYERED / 2
    assert strength(reach, 0.06, gap_px) > LAYERED


def test_a_layer_behind_the_surface_does_not_count():
    assert strength(4, 0.06, -10) < LAYERED


def test_a_pattern_that_fades_in_the_outer_views_is_no_layer():
    case = board(np.random.default_rng(0), loss=1.3, blur_px=1)
    views, star = log_views_and_star(case.camera, case.layers, np.random.default_rng(0))
    disparity = torch.tensor(case.camera.disparity(true_depth(case.camera, case.layers)), dtype=torch.float32)
    assert second_layer(halve(views), disparity[None], star).evidence.max() < LAYERED


@pytest.mark.parametrize("reach", [2, 4, 7])
def test_a_blurred_finger_that_was_seen_through_is_a_veil(reach):
    rng, camera = np.random.default_rng(0), Camera(10, -10, 0.3, 3, reach, defocus=1)
    layers = Layer(1, mottled(rng)), Layer(camera.depth_m(56 / reach), blank(0.3), bar(2000, 14, np.pi / 2))
    views, star = log_views_and_star(camera, layers, rng)
    veiled = second_layer(halve(views), torch.zeros(1, *camera.size), star).veiled[0]
    assert veiled[:, 18:22].mean() > 0.95
    assert not veiled[:, :10].any()


def test_dust_too_close_to_line_up_apart_is_still_unexplained():
    def unexplained(dust):
        views, wall, star = seen_through_dust(4, dust, 1.5)
        cues = gather_evidence(views, wall, wall, star, 1, CONFIG, torch.float32).cues
        return float(unpack(refiner_layout(CONFIG), cues)["unexplained"][0, 0].median())

    assert unexplained(0.15) > unexplained(1e-6) + 0.5
