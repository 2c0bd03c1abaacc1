"""From a raw frame to metric depth. The command line, the node and the bag tool all call this."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from synlf_core import stages
from synlf_core.calibration import Calibration, Depth, field_curvature, load_calibration
from synlf_core.device import Stopwatch, choose_device, download, upload
from synlf_core.errors import SynLFError, naming
from synlf_core.filters import speckles
from synlf_core.geometry.depth import disparity_from_depth
from synlf_core.lenslet import LensletDecoder
from synlf_core.lenslet.usable import check_search, decoding_part, star_reach
from synlf_core.lightfield import LightField, Offset, check_view_size
from synlf_core.replay import Replay
from synlf_core.result import DepthResult
from synlf_core.settings import DepthSettings
from synlf_core.visdepth.checkpoint import load_model
from synlf_core.visdepth.model import VisDepth
from synlf_core.visdepth.star import choose_views, radius

DEFAULT_SETTINGS = DepthSettings()
DEFAULT_SHIFT_PX = 16
"""With no working range, the search covers this shift of the outermost view, either way."""


class Curvature(NamedTuple):
    """What field curvature adds to each pixel's disparity, and its extremes."""

    values: Tensor | float = 0.0
    low: float = 0.0
    high: float = 0.0


@lru_cache(maxsize=2)
def _curvature(metric: Depth | None, rows: int, columns: int, device: torch.device) -> Curvature:
    values = field_curvature(Calibration(depth=metric), rows, columns)
    if values is None:
        return Curvature()
    return Curvature(torch.tensor(values, device=device), float(values.min()), float(values.max()))


class DepthPipeline:
    """One model and one calibration. It never changes, so a frame sees exactly one of each."""

    def __init__(
        self,
        calibration: Calibration,
        model: VisDepth,
        disparity_range: tuple[float, float] | None = None,
        decoder: LensletDecoder | None = None,
    ) -> None:
        if disparity_range and not disparity_range[0] < disparity_range[1]:
            raise SynLFError(f"the disparity range {list(disparity_range)} is empty. Give its low end first.")
        self.calibration, self.model, self.disparity_range = calibration, model, disparity_range
        self.device = next(model.parameters()).device
        if calibration.grid:  # refuse a calibration now, rather than each frame later
            star_reach(decoding_part(calibration))
        self.decoder = decoder or (LensletDecoder(calibration, self.device) if calibration.grid else None)
        self.offsets = choose_views(self.decoder.offsets, model.config) if self.decoder else ()
        if self.decoder:
            self.search_range(self.offsets, self.decoder.size)
        self._decode, self._network, self._finish = Replay(stages.decode), Replay(stages.network), Replay(stages.finish)
        self._one_at_a_time = threading.Lock()  # replays share their buffers

    @classmethod
    def load(
        cls,
        calibration: str | Path | Calibration | None = None,
        model: str | Path = "fast",
        device: str = "auto",
        disparity_range: tuple[float, float] | None = None,
    ) -> "DepthPipeline":
        """`disparity_range`, in pixels per view step, replaces the search that the calibration implies."""
        network = load_model(model).to(choose_device(device))
        if calibration is None or isinstance(calibration, Calibration):
            return cls(calibration or Calibration(), network, disparity_range)
        loaded = load_calibration(Path(calibration))
        with naming(calibration):
            return cls(loaded, network, disparity_range)

    def with_calibration(self, calibration: Calibration) -> "DepthPipeline":
        """A pipeline that shares this one's model, and its decoder if the optics are the same."""
        decoder = self.decoder if self.decoder and self.decoder.suits(calibration) else None
        return DepthPipeline(calibration, self.model, self.disparity_range, decoder)

    def with_roi(self, x_px: int, y_px: int, width_px: int, height_px: int) -> "DepthPipeline":
        """A pipeline for frames that a driver cuts from the calibrated sensor. It replaces any earlier region.

        Its maps are a window of the whole frame's, and `DepthResult.camera` follows. `with_calibration` keeps the
        region. The whole sensor, or all zeros as in a CameraInfo, means none.
        """
        raise SynLFError("a region of interest is not supported yet.")

    @torch.inference_mode()
    def __call__(
        self, raw: np.ndarray, settings: DepthSettings = DEFAULT_SETTINGS, bayer: str | None = None
    ) -> DepthResult:
        """`raw` is a mono, Bayer or RGB lenslet image. `bayer` is its pattern, where the source names one."""
        if self.decoder is None:
            raise SynLFError("a raw frame needs a calibration with a grid. Make one with `synlf calibrate grid`.")
        with self._one_at_a_time:
            watch = Stopwatch(self.device)
            frame = upload(self.decoder.checked(raw, bayer), self.device)
            decoded = self._decode(frame, self.decoder, self.offsets, bayer)
            watch.lap("decode")
            return self._estimate(decoded, self.offsets, settings, watch)

    @torch.inference_mode()
    def from_views(self, light_field: LightField, settings: DepthSettings = DEFAULT_SETTINGS) -> DepthResult:
        """For a light field that is already decoded and rectified."""
        check_view_size(light_field.views.shape[2], light_field.views.shape[3], source="the light field")
        chosen = light_field.select(choose_views(light_field.offsets, self.model.config))
        with self._one_at_a_time:
            watch = Stopwatch(self.device)
            views = chosen.views.to(self.device)
            grey = views.mean(1)
            return self._estimate(stages.Decoded(grey, views[0], grey[0]), chosen.offsets, settings, watch)

    def _estimate(
        self, decoded: stages.Decoded, offsets: tuple[Offset, ...], settings: DepthSettings, watch: Stopwatch
    ) -> DepthResult:
        views, centre, level = decoded
        metric, size = self.calibration.depth, (views.shape[1], views.shape[2])
        search = self.search_range(offsets, size)
        prediction = self._network(views, centre, self.model, offsets, search, settings.iterations)
        watch.lap("network")

        curvature, reach = _curvature(metric, *size, self.device).values, max(map(radius, offsets))
        maps = self._finish(*prediction, centre, level, curvature, reach, metric, settings)
        disparity, confidence, image, *metric_maps = download(maps)
        depth_m = None
        if metric_maps:
            depth_m, fixed_shift = metric_maps
            np.putmask(depth_m, speckles(fixed_shift, settings.speckle_area_px), np.nan)
        watch.lap("filter")
        return DepthResult(disparity, confidence, image, depth_m, self.calibration.camera, watch.seconds())

    def search_range(self, offsets: tuple[Offset, ...], size: tuple[int, int]) -> tuple[float, float]:
        """The disparities to search in views of this size, in pixels per view step."""
        reach, metric = max(map(radius, offsets)), self.calibration.depth
        curvature = _curvature(metric, *size, self.device)
        if self.disparity_range:
            low, high = self.disparity_range
        elif metric:
            low, high = (disparity_from_depth(z, metric.alpha, metric.beta) for z in (metric.max_m, metric.min_m))
        else:
            low, high = -DEFAULT_SHIFT_PX / reach, DEFAULT_SHIFT_PX / reach
        low, high = low + curvature.low, high + curvature.high
        check_search(low, high, reach)
        return low, high
