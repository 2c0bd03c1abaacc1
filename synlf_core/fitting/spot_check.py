"""How far a calibration misplaces one flat target, and the β that puts it right."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from synlf_core.calibration import Depth
from synlf_core.calibration.polynomials import evaluate, term_count
from synlf_core.errors import SynLFError
from synlf_core.fitting.board import Board
from synlf_core.fitting.board_detection import centre_view
from synlf_core.fitting.depth_model import Samples
from synlf_core.fitting.hand_held import measure_board
from synlf_core.fitting.lens import pinhole_lens
from synlf_core.fitting.planes import measure_plane
from synlf_core.fitting.regression import robust_fit
from synlf_core.fitting.regrid import STILL_PX, follow_grid
from synlf_core.health import Health
from synlf_core.inference.pipeline import DepthPipeline

MAX_CORRECTION_SHARE = 0.05
"""Of the distance. More is a mistyped distance, or a change of focus that has moved α too."""


@dataclass(frozen=True)
class SpotCheck:
    samples: Samples
    """Without the field curvature."""
    depth: Depth

    @property
    def error_m(self) -> float:
        """The mean absolute error over the target."""
        return float(np.average(np.abs(self._errors_m()), weights=self.samples.weights))

    @property
    def bias_m(self) -> float:
        """Positive where the target is seen too far away."""
        return float(np.average(self._errors_m(), weights=self.samples.weights))

    def corrected(self) -> "SpotCheck":
        samples = self.samples
        if not abs(self.bias_m) <= MAX_CORRECTION_SHARE * samples.distance_m:
            raise SynLFError(
                f"{samples.path}: the error is over {MAX_CORRECTION_SHARE:.0%} of the distance, which is more than a "
                "drift. Check the distance or --square-mm. If they are right, run `synlf calibrate board` again."
            )
        offsets_px = samples.disparity_px - self.depth.alpha / samples.depth_m
        (beta,) = robust_fit(np.ones((len(offsets_px), 1)), offsets_px, samples.weights)
        return replace(self, depth=self.depth.replace(beta=round(beta, 6)))

    def _errors_m(self) -> np.ndarray:
        from_infinity_px = (self.samples.disparity_px - self.depth.beta).clip(min=1e-6)
        return self.depth.alpha / from_infinity_px - self.samples.depth_m


class Trial(NamedTuple):
    """A calibration's pipeline, and its verdict on the capture."""

    pipeline: DepthPipeline
    health: Health


def find_grid(pipeline: DepthPipeline, raw: np.ndarray) -> tuple[Trial, Trial, float]:
    """The present grid, the one that fits the frame best (often the same), and the pixels between them.

    The pipeline measures a small misfit more finely than a new fit could, so it has the last word.
    """
    present = Trial(pipeline, pipeline(raw).health)
    withheld, misfit_px = present.health.withheld, present.health.misfit_px
    if not withheld and misfit_px <= STILL_PX:
        return present, present, misfit_px
    assert pipeline.decoder
    calibration, moved_px = follow_grid(pipeline.calibration, pipeline.decoder.checked(raw).numpy())
    moved = pipeline.with_calibration(calibration)
    followed = Trial(moved, moved(raw).health)
    if not withheld and misfit_px <= followed.health.misfit_px:
        return present, present, misfit_px
    return present, followed, moved_px


def check_target(pipeline: DepthPipeline, path: Path, target: Board | float) -> SpotCheck:
    """The target is a board, or a wall's distance in metres in the middle of the view."""
    calibration, decoder = pipeline.calibration, pipeline.decoder
    depth, camera = calibration.depth, calibration.camera
    assert depth and camera and decoder
    if not isinstance(target, Board):
        capture = measure_plane(decoder, path, target, depth.field_curvature_px, calibration.mask, term_count(1))
        return SpotCheck(capture.samples, depth)
    corners = target.find(centre_view(decoder, path))
    samples = corners and measure_board(decoder, camera, path, corners, pinhole_lens(camera))
    if not samples:
        cause = "the views disagree about the board's depth" if corners else "the board was not found"
        raise SynLFError(f"{path}: {cause}. Check the board's options, and hold it whole in view, without glare.")
    curvature_px = evaluate(depth.field_curvature_px, samples.places_px[:, 0], samples.places_px[:, 1], decoder.size)
    return SpotCheck(replace(samples, disparity_px=samples.disparity_px - curvature_px), depth)
