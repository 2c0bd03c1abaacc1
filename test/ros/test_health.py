"""Losses, which a test cannot make a real transport have, or hide, on demand."""

from types import SimpleNamespace

import pytest
from rclpy.qos import ReliabilityPolicy

from synlf_ros import advice
from synlf_ros.health import Health, Inputs
from synlf_ros.image_input import ImageInput
from synlf_ros.reporting import OK, WARN

BEST_EFFORT, RELIABLE = ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE


def status_after(numbers, counts_losses=True, best_effort=True):
    health = Health(counts_losses)
    health.calibration = {"calibration_digest": "any"}
    source = SimpleNamespace(_last_number=None, _callback=lambda _, lost: health.received(lost, False))
    for number in numbers:
        ImageInput._on_frame(source, SimpleNamespace(number=number))
    return health.status(Inputs("/raw", best_effort, "The remedy.", ""), stale_after_s=3600)


@pytest.mark.parametrize(
    ("numbers", "counts_losses", "lost"),
    [([], True, 0), ([7, 8, 11], True, 2), ([], False, "unknown"), ([None] * 3, False, "unknown"), ([1, 3], False, 1)],
)
def test_lost_frames_are_the_gaps_in_their_numbers_or_unknown(numbers, counts_losses, lost):
    assert status_after(numbers, counts_losses).values["frames_lost"] == lost


def test_losing_most_best_effort_frames_is_a_warning_until_it_ends():
    assert status_after([1, 12])[:2] == (WARN, "Half or more of the frames on /raw are lost. The remedy.")
    assert status_after([1, *range(12, 23)]).level == OK
    assert status_after([1, 12], best_effort=False).level == OK


def test_the_advice_fits_the_middleware_and_the_environment(monkeypatch):
    def on_best_effort(middleware):
        monkeypatch.setattr(advice, "get_rmw_implementation_identifier", lambda: middleware)
        return advice.on_missing_frames({BEST_EFFORT}, BEST_EFFORT)

    for name in advice.PROFILE_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    assert "shared_memory.xml for the driver and for this node," in on_best_effort("rmw_fastrtps_cpp")
    monkeypatch.setenv("FASTDDS_DEFAULT_PROFILES_FILE", "mine.xml")
    assert "shared_memory.xml for the driver," in on_best_effort("rmw_fastrtps_cpp")
    assert "net.core.rmem_max" in on_best_effort("rmw_cyclonedds_cpp")
    assert "remove the QoS override" in advice.on_missing_frames({BEST_EFFORT}, RELIABLE)
