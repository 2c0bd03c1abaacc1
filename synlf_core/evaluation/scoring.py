"""One capture's scores and error map, and the table of many."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from synlf_core.calibration import Calibration
from synlf_core.errors import SynLFError
from synlf_core.evaluation.captures import Capture
from synlf_core.geometry.depth import depth_from_disparity
from synlf_core.io.preview import colourise, preview
from synlf_core.lightfield import PAPER_VIEWS, LightField
from synlf_core.metrics import BAD_PIXEL_PX, DepthErrors, disparity_scores
from synlf_core.pipeline import DepthPipeline
from synlf_core.visdepth.model import VisDepth
from synlf_core.visdepth.star import choose_views

HEADINGS = {
    "mse_x100": "MSE×100",
    "badpix_0.07": "BadPix0.07",
    "badpix_0.03": "BadPix0.03",
    "confident_badpix_0.07": "BadPix0.07, surest 90%",
    "mae_mm": "MAE mm",
    "rmse_mm": "RMSE mm",
    "absrel_percent": "AbsRel %",
    "delta1_percent": "δ1 %",
    "coverage_percent": "finite %",
}


@dataclass(frozen=True)
class Scores:
    disparity: dict[str, float]
    depth: DepthErrors | None

    def figures(self) -> dict[str, float]:
        return self.disparity | (self.depth.summary() if self.depth else {})


def score(
    model: VisDepth, capture: Capture, paper_views: bool = False, search: tuple[float, float] | None = None
) -> tuple[Scores, np.ndarray]:
    """The scores of the dense, unfiltered disparity, and its preview with an error map."""
    available = set(capture.offsets) & set(PAPER_VIEWS) if paper_views else capture.offsets
    light_field = capture.read(choose_views(available, model.config))
    if paper_views:
        light_field = LightField(light_field.views.mean(1, keepdim=True), light_field.offsets)
    if light_field.views.shape[2:] != capture.truth.shape:
        raise SynLFError("the truth and the views differ in size. Give the truth of the centre view.")
    result = DepthPipeline(Calibration(), model, search or capture.search).from_views(light_field)

    scored = np.isfinite(capture.truth)
    error = np.abs(result.disparity - capture.truth)
    picture = np.hstack(
        [preview(result.image, result.disparity, result.confidence, None), colourise(error, 0, 2 * BAD_PIXEL_PX)]
    )
    if not scored.any():
        return Scores({}, None), picture
    figures = disparity_scores(result.disparity, capture.truth)
    surest = np.argsort(-result.confidence[scored])[: 1 + int(0.9 * scored.sum())]
    figures["confident_badpix_0.07"] = float(100 * (error[scored][surest] > BAD_PIXEL_PX).mean())
    if capture.alpha_beta is None:
        return Scores(figures, None), picture
    depth_m, truth_m = depth_from_disparity(
        torch.from_numpy(np.stack([result.disparity, capture.truth])), *capture.alpha_beta
    ).numpy()
    return Scores(figures, DepthErrors.of(depth_m, truth_m)), picture


def overall(scores: list[Scores]) -> Scores:
    """Disparity scores are averaged over captures, as the benchmark does. Depth pools pixels, as the paper does."""
    scored = [each.disparity for each in scores if each.disparity]
    means = {name: float(np.mean([each[name] for each in scored])) for name in (scored[0] if scored else ())}
    metric = [each.depth for each in scores if each.depth]
    return Scores(means, sum(metric, DepthErrors()) if metric else None)


def table(rows: Mapping[str, Mapping[str, float]]) -> str:
    width = max(map(len, rows))
    lines = ["  ".join([" " * width, *HEADINGS.values()])]
    for name, figures in rows.items():
        cells = (f"{figures[key]:.2f}" if key in figures else "-" for key in HEADINGS)
        lines.append("  ".join([name.ljust(width), *map(str.rjust, cells, map(len, HEADINGS.values()))]))
    return "\n".join(lines)
