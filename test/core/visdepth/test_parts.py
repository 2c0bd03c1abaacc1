import math

import pytest
import torch
from support.light_fields import plate_before_wall
from torch.nn import functional as F

from synlf_core.errors import SynLFError
from synlf_core.geometry.resampling import from_phases, to_phases
from synlf_core.lightfield import PAPER_VIEWS, square_offsets
from synlf_core.visdepth.config import PRESETS
from synlf_core.visdepth.cues import refiner_layout, unpack
from synlf_core.visdepth.evidence import gather_evidence
from synlf_core.visdepth.layers import add_doubled
from synlf_core.visdepth.matte import matte_cues
from synlf_core.visdepth.rivals import rival_of, take_sides
from synlf_core.visdepth.search import correlate, two_peaks
from synlf_core.visdepth.star import ARMS, choose_views, star_of

CPU = torch.device("cpu")
FAST = PRESETS["fast"].model_copy(update={"inner_views": False})
STAR = star_of(choose_views(square_offsets(9), FAST), CPU)


def test_each_preset_reads_its_own_views():
    chosen = {name: choose_views(square_offsets(9), config) for name, config in PRESETS.items()}
    assert set(chosen["paper"]) == set(PAPER_VIEWS)
    assert (len(set(chosen["fast"])), len(set(chosen["accurate"]))) == (17, 29)


@pytest.mark.parametrize("side", [5, 7, 9, 15])
@pytest.mark.parametrize("name", ["fast", "accurate"])
def test_the_views_beside_the_centre_are_read_and_searched(name, side):
    star = star_of(choose_views(square_offsets(side), PRESETS[name]), CPU)
    assert [star.views[index] for index in star.innermost] == [(1, 0), (0, 1), (-1, 0), (0, -1)]
    assert star.innermost.max() < star.middle_count + star.outer_count + star.inner_count
    assert len(set(star.views)) == len(star.views)


def test_three_by_three_views_are_refused():
    with pytest.raises(SynLFError, match="5x5"):
        choose_views(square_offsets(3), FAST)


def test_correlation_equals_a_loop_over_views_and_levels():
    features, levels = torch.randn(2, 13, 3, 6, 7, dtype=torch.float64), range(-3, 5)
    padded = F.pad(features, (8,) * 4)
    expected = torch.zeros(2, 8, len(levels), 6, 7, dtype=torch.float64)
    for view, (u, v) in enumerate(STAR.views, 1):
        reach = max(abs(u), abs(v))
        arm = u // reach, v // reach
        for index, level in enumerate(levels):
            shift = level * reach / 4  # the features are at a quarter of the resolution
            for whole in (math.floor(shift), math.floor(shift) + 1):
                moved = padded[:, view].roll((whole * arm[1], whole * arm[0]), (2, 3))[..., 8:-8, 8:-8]
                expected[:, ARMS.index(arm), index] += (1 - abs(shift - whole)) * (moved * features[:, 0]).sum(1)
    torch.testing.assert_close(correlate(features, STAR, levels), expected)


def test_correlation_has_the_right_gradient():
    features = torch.randn(2, 13, 2, 3, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda each: correlate(each, STAR, range(-2, 2)), features, fast_mode=True)


def test_soft_argmin_keeps_two_surfaces_apart():
    probability = torch.tensor([0.0, 0.45, 0.15, 0, 0, 0, 0.4, 0])
    best, second = two_peaks(probability.log().view(1, -1, 1, 1), range(-2, 6))
    assert [float(value) for value in (*best, *second)] == pytest.approx([-0.75, 0.6, 4, 0.4], abs=1e-5)


def test_adding_a_coarse_map_equals_enlarging_it():
    fine, coarse = torch.rand(2, 3, 5, 4, 6), torch.rand(2, 3, 5, 2, 3)
    assert torch.equal(add_doubled(fine, coarse), fine + F.interpolate(coarse, scale_factor=(1, 2, 2)))


def test_the_rival_is_across_an_edge_or_else_the_other_peak():
    disparity = torch.tensor([[[0.0, 0, 0, 0, 3, 3, 3]]])
    second = torch.tensor([[[math.nan, 7, 7, 7, 7, 7, 3]]])
    assert rival_of(disparity, 1, torch.zeros_like(second), second).tolist() == [[[0, 7, 7, 3, 0, 7, 0]]]


@pytest.mark.parametrize(("share", "hedged", "decided"), [(0.1, 1, 1), (0.43, 1.8, 1), (0.9, 3, 3)])
def test_a_pixel_lies_between_surfaces_only_when_the_odds_are_close(share, hedged, decided):
    candidates = torch.tensor([[2.9, 3.1, 1.0]])
    answers = take_sides(torch.tensor([[share / 2, share / 2, 1 - share]]), candidates)
    assert [float(answer) for answer in answers] == pytest.approx([hedged, decided])


@pytest.mark.parametrize("covered", [0.25, 0.7])
def test_the_matte_measures_how_much_of_a_pixel_the_plate_covers(covered):
    x, offsets = torch.arange(32.0), torch.tensor([[2.0, 0], [-2, 0]])

    def photograph(u, shift):
        cover = (16 + covered - (x + shift + u)).clamp(0, 1)  # the plate is at d = 1 and the wall at d = -1
        return (0.9 * cover + (1 - cover) * (0.3 + 0.003 * (x + shift - u))).log().expand(1, 8, 32)

    def residuals(disparity):
        warped = [to_phases(photograph(u, -u * disparity[0, 0])) for u in (2, -2)]
        return torch.stack(warped, 1) - centre[:, None]

    centre, own = to_phases(photograph(0, 0)), torch.where(x < 16, 1.0, -1.0).expand(1, 8, 32)
    cues = matte_cues(centre, own, to_phases(-own), residuals(own), residuals(-own), offsets)
    assert float(from_phases(cues[:, 4])[0, 4, 16]) == pytest.approx(2 * covered - 1, abs=0.03)


def evidence_at(error, config=FAST):
    light_field, truth = plate_before_wall(((0, 0), *STAR.views))
    disparity = torch.from_numpy(truth + error)[None]
    return gather_evidence(light_field.views[None, :, 0].log(), disparity, disparity, STAR, 1, config, torch.float32)


@pytest.mark.parametrize("error", [-0.1, 0.05])
def test_the_proposed_step_undoes_a_small_error(error):
    assert float(evidence_at(error).block_steps[0, 3].median()) == pytest.approx(-error, rel=0.2)


def test_visibility_keeps_hidden_views_out_of_the_matching_error():
    def beside_the_plate(config):
        cues = unpack(refiner_layout(config), evidence_at(0, config).cues)["visible_error"][0, :, 4:-4, 21:23]
        return float(((cues - 2.8) / 0.7).exp().mean())

    assert beside_the_plate(FAST) < 0.4 * beside_the_plate(FAST.model_copy(update={"use_visibility": False}))
