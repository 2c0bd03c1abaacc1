"""The shipped models on small seeded scenes, at default settings. Tighten the limits when the weights get better."""

from functools import cache

import numpy as np
import pytest
from support.false_surfaces import cases, run_case

from synlf_core.metrics import VerdictCounts
from synlf_core.visdepth.checkpoint import load_model

loaded = cache(load_model)
LIMITS = {
    "too-near": {"fast": (74, 0.1), "accurate": (88, 0.1)},
    "nearer-than-half": {"fast": (10, 0.1), "accurate": (28, 0.1)},
    "patterns": {"fast": (24, 0.1), "accurate": (22, 0.1)},
    "exact-aliases": {"fast": (0, 0.1), "accurate": (0, 0.1)},
    "meshes": {"fast": (1, 0.1), "accurate": (4, 0.1)},
    "wires": {"fast": (25, 0.2), "accurate": (27, 0.2)},
    "gaps": {"fast": (1, 0.4), "accurate": (1, 0.2)},
    "blank-table": {"fast": (22, 0.3), "accurate": (22, 0.1)},
    "cables": {"fast": (0, 2.4), "accurate": (0, 0.2)},
    "metal": {"fast": (0, 0.5), "accurate": (0, 0.5)},
    "glass": {"fast": (3, 2), "accurate": (1, 0.5)},
    "board": {"fast": (98, 0.1), "accurate": (98, 0.1)},
    "defocus": {"fast": (80, 0.1), "accurate": (78, 0.1)},
}
"""The least right and the most false percentage, on average over a family's examples and two random cases."""


@pytest.mark.parametrize("name", ["fast", "accurate"])
@pytest.mark.parametrize("family", LIMITS)
def test_coverage_and_false_points_get_no_worse(name, family):
    outcomes = (run_case(loaded(name), case) for case in cases(family, 2, seed=9))
    shares = [VerdictCounts.of(verdicts, result.confidence).summary() for result, verdicts in outcomes]
    least_right, most_false = LIMITS[family][name]
    assert np.mean([each["right_percent"] for each in shares]) >= least_right
    assert np.mean([each["false_percent"] for each in shares]) <= most_false
