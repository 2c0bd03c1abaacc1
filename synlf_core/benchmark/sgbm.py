"""What a roboticist would try first: OpenCV's semi-global matching, on the centre view and the rightmost."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from synlf_core.benchmark.timing import median_ms, yardstick_ms
from synlf_core.calibration import Calibration, Depth, field_curvature, load_calibration
from synlf_core.errors import SynLFError, naming
from synlf_core.evaluation.captures import Capture, Views, find_captures
from synlf_core.geometry.depth import depth_from_disparity, disparity_from_depth
from synlf_core.inference.filters import mark_out_of_range
from synlf_core.io.images import read_image
from synlf_core.lenslet import LensletDecoder
from synlf_core.lightfield import CENTRE, LightField, Offset
from synlf_core.metrics import VerdictCounts, judge_depth

SETTINGS = {"blockSize": 5, "P1": 200, "P2": 800, "uniquenessRatio": 10}
STRETCHES = {"SGBM": 1, "SGBM at twice the width": 2}
"""Views that are stretched along their rows halve the matcher's step, which is coarse for so short a baseline."""
BORDER_PX = 8


class TooNarrow(SynLFError):
    """SGBM needs room for its whole search beside a pixel."""


def sgbm_depth(pair: LightField, calibration: Calibration, stretch: int) -> np.ndarray:
    """Metres, marked as the pipeline's are. `pair` is the centre view and one to its right."""
    metric = _metric(calibration)
    grey = (pair.views.mean(1) * 255).round_().clamp_(0, 255).byte().numpy()
    left, right = (cv2.resize(view, None, fx=stretch, fy=1) for view in grey)
    scale, unit = stretch * pair.offsets[1][0], cv2.STEREO_MATCHER_DISP_SCALE
    far, near = (scale * disparity_from_depth(z, metric.alpha, metric.beta) for z in (metric.max_m, metric.min_m))
    least = math.floor(far)
    count = 16 * math.ceil((near + 1 - least) / 16)
    if max(least + count, 0) - min(least, 0) + SETTINGS["blockSize"] > left.shape[1]:
        raise TooNarrow("the views are too narrow for SGBM to search the working range. Give wider ones.")
    shift = cv2.StereoSGBM.create(least, count, **SETTINGS).compute(left, right)[:, ::stretch]
    disparity = np.where(shift < least * unit, np.float32("nan"), shift / np.float32(unit * scale))
    if (curvature := field_curvature(calibration, *disparity.shape)) is not None:
        disparity -= curvature
    depth_m = depth_from_disparity(torch.from_numpy(disparity), metric.alpha, metric.beta)
    return mark_out_of_range(depth_m, metric.min_m, metric.max_m).numpy()


def time_sgbm(folder: Path, captures: Path | None = None) -> list[dict[str, Any]]:
    """From the decoded views of the frame in `folder` to depth. With `captures`, also its score on those."""
    calibration = load_calibration(folder / "calibration.yaml")
    pair, rows = _pair_in(read_image(folder / "raw.pgm"), calibration), []
    for name, stretch in STRETCHES.items():
        row = {"model": name, "size": "{}x{}".format(*pair.views.shape[2:]), "threads": cv2.getNumThreads()}
        with suppress(TooNarrow):  # a small frame has no time
            frame_ms = median_ms(partial(sgbm_depth, pair, calibration, stretch), 3)
            row |= {"frame_ms": frame_ms, "yardsticks": frame_ms / yardstick_ms()}
        rows.append(row | (score_sgbm(captures, stretch) if captures else {}))
    return rows


def score_sgbm(captures: Path, stretch: int) -> dict[str, float]:
    """The right and false shares, with equal weight for each surface label. A capture with none is one surface."""
    pooled: dict[str, VerdictCounts] = {}
    for name, read in find_captures(captures.resolve()).items():
        capture = read()
        with naming(name):
            for label, counts in _counts_by_surface(capture, stretch):
                pooled[label] = pooled.get(label, VerdictCounts()) + counts
    if not pooled:
        raise SynLFError(f"{captures}: no labelled pixel has a true depth. Check the truth and its labels.")
    shares = [counts.summary() for counts in pooled.values()]
    return {key: float(np.mean([each[key] for each in shares])) for key in ("right_percent", "false_percent")}


def _counts_by_surface(capture: Capture, stretch: int) -> Iterator[tuple[str, VerdictCounts]]:
    metric = _metric(capture.calibration)
    depth_m = sgbm_depth(_pair_in(capture.frame, capture.calibration), capture.calibration, stretch)
    if depth_m.shape != capture.truth.shape:
        raise SynLFError("the truth and the views differ in size. Register the truth to the centre view.")
    truth_m = depth_from_disparity(torch.from_numpy(capture.truth), metric.alpha, metric.beta).numpy()
    inside = np.zeros(truth_m.shape, bool)
    inside[BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX] = True
    verdicts = judge_depth(depth_m, truth_m, metric.min_m, metric.max_m).within(inside)
    labels = np.full(truth_m.shape, "all") if capture.surfaces is None else capture.surfaces
    for label in np.unique(labels[verdicts.scored]):
        if str(label):
            yield str(label), VerdictCounts(*(int(mask.sum()) for mask in verdicts.within(labels == label)))


def _pair_in(frame: Views | np.ndarray, calibration: Calibration) -> LightField:
    if isinstance(frame, Views):
        return frame.read(_pair_of(frame.offsets))
    decoder = LensletDecoder(calibration, torch.device("cpu"))
    return decoder.decode(frame, _pair_of(decoder.offsets))


def _pair_of(offsets: Collection[Offset]) -> tuple[Offset, Offset]:
    rightmost = max(offset for offset in offsets if offset[1] == 0)
    if rightmost == CENTRE:
        raise SynLFError("SGBM needs a view to the right of the centre. Give captures that have one.")
    return CENTRE, rightmost


def _metric(calibration: Calibration) -> Depth:
    if calibration.depth is None:
        raise SynLFError("SGBM is scored in metres, and there is no metric calibration. Give captures that have one.")
    return calibration.depth
