"""The results of a run, as JSON and as one HTML page that needs no other file."""

import base64
import io
import math
from collections import Counter
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from pydantic_core import to_json

from synlf_core.bags.evaluation import Exhibit
from synlf_core.bags.processing import BagRun
from synlf_core.bags.thresholds import Thresholds
from synlf_core.io.atomic import atomic_path, write_bytes

FIGURES = {
    "mae_mm": "MAE (mm)",
    "rmse_mm": "RMSE (mm)",
    "absrel_percent": "AbsRel (%)",
    "delta1_percent": "δ1 (%)",
    "coverage_percent": "Coverage (%)",
    "false_percent": "False (%)",
}
PLOTS = (("mae_mm", "rmse_mm"), ("absrel_percent", "false_percent"), ("delta1_percent", "coverage_percent"))


def summarise(run: BagRun, bag: Path, model: str, thresholds: Thresholds, interrupted: bool) -> dict[str, Any]:
    """What report.json holds."""
    scored = run.evaluation.frames if run.evaluation else []
    pooled = run.evaluation.pooled if run.evaluation else {}
    levels = Counter(health.level for health in run.health.values())
    counts = {"scored_frames": len(scored), "warn_frames": levels["warn"], "error_frames": levels["error"]}
    checks = thresholds.check({**pooled, **counts, "skipped_frames": len(run.skipped)})
    has_truth = any(frame.errors.true_pixels for frame in scored)
    complete = not interrupted and (has_truth or not run.evaluation) and levels["error"] < run.written
    return {
        "bag": str(bag),
        "image_topic": run.topics.image,
        "truth_topic": run.evaluation.truth.topic if run.evaluation else None,
        "model": model,
        "device": str(run.pipeline.device),
        "calibrations": run.calibrations,
        "settings": run.settings.model_dump(),
        "interrupted": interrupted,
        "processed_frames": run.written,
        **counts,
        "pipeline_seconds": run.pipeline_seconds,
        "pooled": pooled,
        "checks": [check.model_dump() for check in checks],
        "passed": complete and all(check.passed for check in checks),
        "skipped": [{"frame": number, "reason": reason} for number, reason in run.skipped],
        "frames": [{"frame": frame.number, "stamp_ns": frame.stamp_ns, **frame.figures} for frame in scored],
        "health": [{"frame": number, **asdict(health)} for number, health in run.health.items()],
    }


def write_report(summary: dict[str, Any], worst: list[Exhibit], folder: Path) -> None:
    """The page is written only where some frame was scored."""
    with atomic_path(folder / "report.json") as scratch:
        scratch.write_bytes(to_json(summary, indent=2, inf_nan_mode="null") + b"\n")
        if worst:
            write_bytes(folder / "report.html", _page(summary, worst).encode())


def _page(summary: dict[str, Any], worst: list[Exhibit]) -> str:
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters["figure"] = lambda value: "none" if math.isnan(value) else f"{value:.2f}"
    return pages.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8")).render(
        summary,
        labels=FIGURES,
        plots=_data_url(_plots(summary["frames"])),
        worst=[(e.frame.number, e.frame.figures, _data_url(_panels(e))) for e in worst],
    )


def _plots(frames: list[dict[str, float]]) -> Figure:
    figure = Figure(figsize=(11, 2.8), layout="constrained")
    for axes, names in zip(figure.subplots(1, len(PLOTS)), PLOTS, strict=True):
        for name in names:
            values = [frame[name] for frame in frames]
            axes.plot([frame["frame"] for frame in frames], values, ".-", markersize=4, label=FIGURES[name])
        axes.set_xlabel("frame")
        axes.locator_params(axis="x", integer=True)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.grid(alpha=0.3)
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return figure


def _panels(exhibit: Exhibit) -> Figure:
    """Pixels with no value are grey."""
    truth_m = np.where(np.isfinite(exhibit.truth_m) & (exhibit.truth_m > 0), exhibit.truth_m, np.nan)
    error_mm = 1000 * (exhibit.depth_m - truth_m)
    (near_m, far_m), (_, reach_mm) = _span(truth_m), _span(np.abs(error_mm))
    figure = Figure(figsize=(11, 2.25), layout="constrained")
    panels = figure.subplots(1, 4)
    panels[0].imshow(exhibit.image)
    for axes, values in zip(panels[1:3], (truth_m, exhibit.depth_m), strict=True):
        depth = axes.imshow(values, cmap="turbo_r", vmin=near_m, vmax=far_m)
    error = panels[3].imshow(error_mm, cmap="RdBu_r", vmin=-reach_mm, vmax=reach_mm)
    figure.colorbar(depth, ax=panels[2], shrink=0.85)
    figure.colorbar(error, ax=panels[3], shrink=0.85)
    for axes, title in zip(panels, ("centre view", "true depth (m)", "depth (m)", "depth - truth (mm)"), strict=True):
        axes.set(title=title, xticks=[], yticks=[], facecolor="0.35")
    return figure


def _span(values: np.ndarray) -> np.ndarray:
    finite = values[np.isfinite(values)]
    return np.percentile(finite, [1, 99]) if finite.size else np.array([0, 1])


def _data_url(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
