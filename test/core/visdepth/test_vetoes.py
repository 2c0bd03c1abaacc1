import pytest
import torch

from synlf_core.geometry.resampling import gaussian_blur, to_phases
from synlf_core.visdepth.repetition import repetition
from synlf_core.visdepth.vetoes import vetoed

SIDE = 96


def veto(scene, noise=0.02, span_px=12):
    """For a centre view and four others that were warped rightly."""
    centre, *others = to_phases(scene + noise * torch.randn(5, SIDE, SIDE, generator=torch.manual_seed(1)))
    residuals = torch.stack(others) - centre
    return vetoed(centre[None], residuals[None], repetition(scene[None], span_px))[0]


def texture(contrast):
    marks = gaussian_blur(torch.randn(SIDE, SIDE, generator=torch.manual_seed(0)), 1)
    return contrast * marks / marks.std()


@pytest.mark.parametrize("noise", [0, 0.005, 0.1])
def test_a_blank_surface_is_vetoed_at_any_noise(noise):
    assert veto(torch.full((SIDE, SIDE), 0.3), noise).all()


@pytest.mark.parametrize("contrast", [0.02, 0.5])
def test_texture_as_faint_as_the_noise_is_not(contrast):
    assert not veto(texture(contrast)).any()


def test_a_blank_table_is_vetoed_up_to_a_textured_part():
    scene = torch.zeros(SIDE, SIDE)
    scene[:, 50:] = texture(0.2)[:, 50:] - 0.5
    assert veto(scene)[:, :50].all()
    assert not veto(scene)[:, 52:].any()


@pytest.mark.parametrize(("span_px", "expected"), [(12, True), (5, False)])
def test_checks_are_vetoed_if_the_search_spans_their_period(span_px, expected):
    stripes = (torch.arange(SIDE) % 10 < 5).float() - 0.5
    assert (veto(stripes * stripes[:, None], span_px=span_px)[8:-8, 8:-8] == expected).all()
