import numpy as np
import pytest
import torch
from support.light_fields import waves

from synlf_core.visdepth.repetition import repetition
from synlf_core.visdepth.rivals import Schedule
from synlf_core.visdepth.search import Search
from synlf_core.visdepth.tolerance import LADDER_PX, WorkingRange, probability_within, tolerance_px

Y, X = np.mgrid[:64, :64]


def repeats(image, span_px):
    return float(repetition(torch.tensor(image, dtype=torch.float32)[None], span_px)[0, 2:5, 2:5].mean())


@pytest.mark.parametrize("period", [4, 5.5, 8, 13])
@pytest.mark.parametrize("checks", [False, True])
def test_a_pattern_repeats_once_the_search_spans_its_period(period, checks):
    image = np.sin(2 * np.pi * X / period + 0.3) * (np.sin(2 * np.pi * Y / period + 0.4) if checks else 1)
    assert repeats(image, 14) > 0.9
    assert repeats(image, period / 2) < 0.1


def test_an_irregular_texture_and_a_blank_do_not_repeat():
    assert repeats(np.log(waves(X, Y, 0)), 14) < 0.25
    assert repeats(np.random.default_rng(0).normal(0, 0.01, X.shape), 14) < 0.25


@pytest.mark.parametrize(
    ("disparity", "expected"),
    [(0, 0.12), (-5, 0.08), (2.9, 0.178), (5, 2)],
    ids=["2% of the depth", "too far to measure that", "just inside", "too near"],
)
def test_the_tolerance_follows_the_depth(disparity, expected):
    working = WorkingRange(infinity=-12, near_limit=6)
    assert float(tolerance_px(torch.tensor(float(disparity)), working, scale=2)) == pytest.approx(expected)


def test_the_tolerance_stays_tight_for_a_long_baseline():
    assert float(tolerance_px(torch.tensor(0.0), WorkingRange(-80, 4))) == pytest.approx(0.15)


def test_the_probability_passes_through_the_rungs_and_stops_at_the_ends():
    ladder = torch.tensor([-1.0, 1, 2, 5]).view(1, 4, 1, 1).expand(-1, -1, 1, 7)
    tolerances = torch.tensor([[[*LADDER_PX, 0.12, 0.001, 100]]])
    odds = probability_within(ladder, tolerances).logit()
    assert odds.flatten().tolist() == pytest.approx([-1, 1, 2, 5, 0, -1, 5], abs=1e-3)


def test_the_search_supports_what_it_found_likely_and_remembers_the_other_match():
    probability, matches = torch.tensor([[0.1, 0.6, 0.2, 0, 0.1], [0.5, 0.9, 0.8, 0.1, 0.7]]).view(2, 1, 5, 1, 1)
    search = Search.of(range(-2, 3), probability.log(), matches)
    assert [float(search.best_match), float(search.other_match)] == pytest.approx([0.9, 0.7])
    support = search.support(torch.tensor([-1.5, -0.5, 0.5, 9]).expand(1, 4, 4))
    assert support[0, 0].tolist() == pytest.approx([0.7, 0.8, 0.2, 0.1], abs=1e-5)


def test_extra_iterations_come_in_rounds_as_long_as_the_trained_one():
    assert Schedule.of(2, 7).rounds(3) == [(2,), (10, 4, 2), (10, 4, 2)]
