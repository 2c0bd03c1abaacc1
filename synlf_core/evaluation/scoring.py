"""One capture's scores and pictures, and the scores of many together."""

from dataclasses import dataclass, field

import numpy as np
import torch

from synlf_core.calibration import Depth
from synlf_core.errors import SynLFError
from synlf_core.evaluation.captures import Capture, Views
from synlf_core.geometry.depth import depth_from_disparity
from synlf_core.inference.pipeline import DepthPipeline
from synlf_core.inference.result import DepthResult
from synlf_core.inference.settings import DepthSettings
from synlf_core.io.preview import colourise, preview
from synlf_core.io.process import release_freed_memory
from synlf_core.lightfield import PAPER_VIEWS, LightField
from synlf_core.metrics import BAD_PIXEL_PX, DepthErrors, VerdictCounts, Verdicts, disparity_scores, judge_depth
from synlf_core.visdepth.checkpoint import Network
from synlf_core.visdepth.star import choose_views


@dataclass(frozen=True)
class Protocol:
    settings: DepthSettings = field(default_factory=DepthSettings)
    paper_views: bool = False
    search: tuple[float, float] | None = None
    border_px: int = 0
    """Left out of the published depth's scores."""


@dataclass(frozen=True)
class Scores:
    """The first two are of the dense, unfiltered disparity, and the rest of the depth that the filters leave."""

    disparity: dict[str, float]
    depth: DepthErrors | None = None
    published: VerdictCounts | None = None
    surfaces: dict[str, VerdictCounts] = field(default_factory=dict)

    def figures(self) -> dict[str, float]:
        summaries = (part.summary() for part in (self.depth, self.published) if part)
        return self.disparity | {name: value for summary in summaries for name, value in summary.items()}


def score(model: Network, capture: Capture, protocol: Protocol) -> tuple[Scores, dict[str, np.ndarray]]:
    """The scores, and pictures by kind."""
    result, metric = _estimate(model, capture, protocol), capture.calibration.depth
    release_freed_memory()
    if result.disparity.shape != capture.truth.shape:
        raise SynLFError(
            f"the truth's shape is {capture.truth.shape}, but the views have {result.disparity.shape} rows and "
            "columns. Register the truth to the centre view."
        )
    error = np.abs(result.disparity - capture.truth)
    panels = [preview(result.image, result.disparity, result.confidence, None), colourise(error, 0, 2 * BAD_PIXEL_PX)]
    pictures, scored = {"errors": np.hstack(panels)}, np.isfinite(capture.truth)
    if not scored.any():
        return Scores({}), pictures
    figures = disparity_scores(result.disparity, capture.truth)
    surest = np.argsort(-result.confidence[scored])[: 1 + int(0.9 * scored.sum())]
    figures["confident_badpix_0.07"] = float(100 * (error[scored][surest] > BAD_PIXEL_PX).mean())
    if metric is None or result.depth is None:
        return Scores(figures), pictures

    disparities = torch.from_numpy(np.stack([result.disparity, capture.truth]))
    dense_m, truth_m = depth_from_disparity(disparities, metric.alpha, metric.beta).numpy()
    verdicts = _judge(result.depth, truth_m, metric, protocol)
    surfaces = {
        str(label): VerdictCounts.of(verdicts.within(capture.surfaces == label), result.confidence)
        for label in (() if capture.surfaces is None else np.unique(capture.surfaces[verdicts.scored]))
        if str(label)
    }
    scores = Scores(figures, DepthErrors.of(dense_m, truth_m), VerdictCounts.of(verdicts, result.confidence), surfaces)
    return scores, pictures | {"published": verdict_picture(result.image, verdicts)}


def _estimate(model: Network, capture: Capture, protocol: Protocol) -> DepthResult:
    frame, calibration, search = capture.frame, capture.calibration, protocol.search or capture.search
    if not isinstance(frame, Views):
        if protocol.paper_views:
            raise SynLFError("--paper-views needs views, and this is a raw frame. Make them with `synlf decode`.")
        return DepthPipeline(calibration, model, search)(frame, protocol.settings)
    available = set(frame.offsets) & set(PAPER_VIEWS) if protocol.paper_views else frame.offsets
    light_field = frame.read(choose_views(available, model.config))
    if protocol.paper_views:
        light_field = LightField(light_field.views.mean(1, keepdim=True), light_field.offsets)
    return DepthPipeline(calibration, model, search).from_views(light_field, protocol.settings)


def _judge(depth_m: np.ndarray, truth_m: np.ndarray, metric: Depth, protocol: Protocol) -> Verdicts:
    limits_m = max(metric.min_m, protocol.settings.min_depth_m), min(metric.max_m, protocol.settings.max_depth_m)
    inside = np.zeros(truth_m.shape, bool)
    inside[(slice(protocol.border_px, -protocol.border_px or None),) * 2] = True
    return judge_depth(depth_m, truth_m, *limits_m).within(inside)


def verdict_picture(image: np.ndarray, verdicts: Verdicts) -> np.ndarray:
    """The centre view, beside itself in blue where right, red where false, grey where NaN and black where unscored."""
    tint = np.zeros_like(image)
    tint[verdicts.scored], tint[verdicts.right], tint[verdicts.false] = 110, (20, 90, 190), (190, 20, 0)
    return np.hstack([image, tint + image // 4 * verdicts.scored[..., None]])


def overall(scores: list[Scores]) -> Scores:
    """Disparity scores are averaged over captures, as the benchmark does. The rest pool pixels, as the paper does."""
    scored = [each.disparity for each in scores if each.disparity]
    means = {name: float(np.mean([each[name] for each in scored])) for name in (scored[0] if scored else ())}
    metric = [each.depth for each in scores if each.depth]
    if not metric:
        return Scores(means)
    published = sum((each.published for each in scores if each.published), VerdictCounts())
    surfaces = {
        label: sum((each.surfaces[label] for each in scores if label in each.surfaces), VerdictCounts())
        for label in sorted({label for each in scores for label in each.surfaces})
    }
    return Scores(means, sum(metric, DepthErrors()), published, surfaces)
