"""Scores each frame against its true depth, and keeps the worst few to look at."""

import math
from typing import NamedTuple

import numpy as np

from synlf_core.bags.pairing import StampIndex
from synlf_core.errors import SynLFError, naming
from synlf_core.messages import read_depth
from synlf_core.metrics import DepthErrors

WORST_FRAMES = 4


class ScoredFrame(NamedTuple):
    number: int
    stamp_ns: int
    errors: DepthErrors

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
    def __init__(self, truth: StampIndex, max_gap_ms: float) -> None:
        self.truth, self.max_gap_ms = truth, max_gap_ms
        self.frames: list[ScoredFrame] = []
        self.worst: list[Exhibit] = []
        self._any_paired = False

    @property
    def pooled(self) -> DepthErrors:
        return sum((frame.errors for frame in self.frames), DepthErrors())

    def score(self, number: int, stamp_ns: int, recorded_ns: int, image: np.ndarray, depth_m: np.ndarray) -> None:
        """Does nothing for a frame with no truth, and raises SynLFError for one whose truth is unusable."""
        message = self.truth.nearest(stamp_ns, recorded_ns, self.max_gap_ms * 1e6)
        if message is None:
            return
        self._any_paired = True
        with naming(self.truth.topic):
            truth_m = read_depth(message)
            if truth_m.shape != depth_m.shape:
                raise SynLFError(
                    f"the true depth is {truth_m.shape[1]}x{truth_m.shape[0]} pixels, but ours is "
                    f"{depth_m.shape[1]}x{depth_m.shape[0]}. Register it to our depth image first."
                )
        self.frames.append(ScoredFrame(number, stamp_ns, DepthErrors.of(depth_m, truth_m)))
        self.worst.append(Exhibit(self.frames[-1], image, depth_m, truth_m))
        self.worst = sorted(self.worst, key=lambda exhibit: -exhibit.frame.badness)[:WORST_FRAMES]

    def require_scores(self) -> None:
        if self._any_paired and not self.frames:
            raise SynLFError(f"no image on {self.truth.topic} was usable, so nothing was scored. See the warnings.")
        if not self.frames:
            raise SynLFError(
                f"no stamp on {self.truth.topic} is within {self.max_gap_ms:g} ms of a frame's, so nothing was scored. "
                "Check the two clocks, or raise --max-gap-ms."
            )
