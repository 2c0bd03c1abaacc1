"""Scores each frame against its true depth, and keeps the worst few to look at."""

import math
from typing import Any, NamedTuple

import numpy as np

from synlf_core.bags.truth import Truth
from synlf_core.calibration import Calibration
from synlf_core.errors import SynLFError
from synlf_core.inference.result import DepthResult
from synlf_core.inference.settings import DepthSettings
from synlf_core.messages.typestore import stamp_ns
from synlf_core.metrics import DepthErrors, VerdictCounts, judge_depth

WORST_FRAMES = 4


class ScoredFrame(NamedTuple):
    number: int
    stamp_ns: int
    errors: DepthErrors
    verdicts: VerdictCounts

    @property
    def figures(self) -> dict[str, float]:
        return _figures(self.errors, self.verdicts)

    @property
    def badness(self) -> float:
        """AbsRel; a frame with a truth and no depth at all is the worst."""
        if self.errors.scored_pixels:
            return self.errors.relative / self.errors.scored_pixels
        return math.inf if self.errors.true_pixels else -math.inf


class Exhibit(NamedTuple):
    frame: ScoredFrame
    image: np.ndarray
    depth_m: np.ndarray
    truth_m: np.ndarray


class Evaluation:
    def __init__(self, truth: Truth, settings: DepthSettings) -> None:
        self.truth, self._settings = truth, settings
        self.frames: list[ScoredFrame] = []
        self.worst: list[Exhibit] = []

    @property
    def pooled(self) -> dict[str, float]:
        errors = sum((frame.errors for frame in self.frames), DepthErrors())
        return _figures(errors, sum((frame.verdicts for frame in self.frames), VerdictCounts()))

    def score(self, number: int, frame: Any, recorded_ns: int, result: DepthResult, calibration: Calibration) -> None:
        """Does nothing for a raw frame's message with no truth, and raises SynLFError if its truth is unusable."""
        depth_m, metric, limits = result.depth, calibration.depth, self._settings
        assert depth_m is not None and result.camera and metric
        truth_m = self.truth.depth_m(frame, recorded_ns, result.camera, depth_m.shape[:2], calibration.mount)
        if truth_m is None:
            return
        truth_m = np.where(np.isnan(result.disparity), np.nan, truth_m)  # under the mask, no depth is wanted
        range_m = max(metric.min_m, limits.min_depth_m), min(metric.max_m, limits.max_depth_m)
        verdicts = VerdictCounts.of(judge_depth(depth_m, truth_m, *range_m), result.confidence)
        self.frames.append(ScoredFrame(number, stamp_ns(frame), DepthErrors.of(depth_m, truth_m), verdicts))
        self.worst.append(Exhibit(self.frames[-1], result.image, depth_m, truth_m))
        self.worst = sorted(self.worst, key=lambda exhibit: -exhibit.frame.badness)[:WORST_FRAMES]

    def require_scores(self) -> None:
        if self.truth.any_paired and not self.frames:
            raise SynLFError(f"no message on {self.truth.topic} was usable, so nothing was scored. See the warnings.")
        if not self.frames:
            raise SynLFError(
                f"no stamp on {self.truth.topic} is within {self.truth.max_gap_ms:g} ms of a frame's, so nothing was "
                "scored. Check the two clocks, give --truth-offset-ms, or raise --max-gap-ms."
            )
        if not any(frame.errors.true_pixels for frame in self.frames):
            raise SynLFError(
                f"nothing that {self.truth.topic} measured is in the camera's view, so nothing was scored. "
                "Check that it is in metres, and that its frame_id is the frame of its points: for an image, optical."
            )


def _figures(errors: DepthErrors, verdicts: VerdictCounts) -> dict[str, float]:
    return {**errors.summary(), "false_percent": verdicts.summary()["false_percent"]}
