"""From a raw frame to metric depth. The command line, the node and the bag tool all call this."""

import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from synlf_core.calibration import Calibration, load_calibration
from synlf_core.device import Stopwatch, choose_device, download, upload
from synlf_core.errors import SynLFError, naming
from synlf_core.health import judge_exposure
from synlf_core.inference import stages
from synlf_core.inference.compiled.job import Job
from synlf_core.inference.compiled.network import CompiledNetwork
from synlf_core.inference.cuda_graph import CudaGraph
from synlf_core.inference.filters import speckles
from synlf_core.inference.ranges import Range
from synlf_core.inference.result import DepthResult
from synlf_core.inference.settings import DepthSettings
from synlf_core.inference.tiles import in_tiles
from synlf_core.lenslet import LensletDecoder
from synlf_core.lenslet.region import Region, seen_through
from synlf_core.lenslet.usable import decoding_part, star_reach
from synlf_core.lightfield import LightField, Offset, check_view_size
from synlf_core.visdepth.checkpoint import Network, load_model
from synlf_core.visdepth.model import Prediction, VisDepth
from synlf_core.visdepth.star import choose_views, radius
from synlf_core.visdepth.tolerance import WorkingRange

DEFAULT_SETTINGS = DepthSettings()


class DepthPipeline:
    """One model and one calibration. It never changes, so a frame sees exactly one of each."""

    def __init__(
        self,
        calibration: Calibration,
        model: Network,
        disparity_range: tuple[float, float] | None = None,
        decoder: LensletDecoder | None = None,
        roi: Region | None = None,
    ) -> None:
        if disparity_range and not disparity_range[0] < disparity_range[1]:
            raise SynLFError(f"the disparity range {list(disparity_range)} is empty. Give its low end first.")
        self.calibration, self.model, self.disparity_range = calibration, model, disparity_range
        self.device = next(model.parameters()).device
        if calibration.grid:  # refuse a calibration now, rather than each frame later
            star_reach(decoding_part(calibration))
        if roi and not calibration.grid:
            raise SynLFError("a region of interest needs a calibration with a grid. Give the camera's calibration.")
        self.roi = roi
        self.decoder = decoder or (LensletDecoder(calibration, self.device, roi) if calibration.grid else None)
        self._check = self.decoder.self_check if self.decoder else None
        self._seen = seen_through(calibration, self.decoder.window) if self.decoder else calibration
        mask = calibration.mask
        self._mask = mask[self.decoder.window] if self.decoder and mask is not None else None
        self.offsets = choose_views(self.decoder.offsets, model.config) if self.decoder else ()
        if self.decoder:
            self.range_of(self.offsets, self.decoder.size)
        self._decode, self._network, self._finish = (
            CudaGraph(stages.decode),
            CudaGraph(stages.network),
            CudaGraph(stages.finish),
        )
        self._compiled: CompiledNetwork | None = None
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
        return self._changed(calibration, self.roi)

    def with_roi(self, x_px: int, y_px: int, width_px: int, height_px: int) -> "DepthPipeline":
        """A pipeline for frames that a driver cuts from the calibrated sensor. It replaces any earlier region.

        Its maps are a window of the whole frame's, and `DepthResult.camera` follows. `with_calibration` keeps the
        region. The whole sensor, or all zeros as in a CameraInfo, means none.
        """
        roi, sensor = Region(int(x_px), int(y_px), int(width_px), int(height_px)), self.calibration.sensor
        if not any(roi) or (sensor and roi == Region.whole(sensor)):
            return self._changed(self.calibration, None)
        return self._changed(self.calibration, roi)

    def _changed(self, calibration: Calibration, roi: Region | None) -> "DepthPipeline":
        decoder = self.decoder if self.decoder and self.decoder.suits(calibration, roi) else None
        changed = DepthPipeline(calibration, self.model, self.disparity_range, decoder, roi)
        changed._compiled = self._compiled
        return changed

    def warm_up(self, frame: np.ndarray | LightField, bayer: str | None = None) -> None:
        """Returns once frames like this one run at full speed. The first time takes minutes."""
        run = partial(self.from_views, frame) if isinstance(frame, LightField) else partial(self, frame, bayer=bayer)
        run()
        if self._compiled:
            self._compiled.wait()
        run()

    @property
    def compiled(self) -> bool:
        """Whether the network now runs as native code."""
        return self._compiled is not None and self._compiled.ready

    @torch.inference_mode()
    def __call__(
        self, raw: np.ndarray, settings: DepthSettings = DEFAULT_SETTINGS, bayer: str | None = None
    ) -> DepthResult:
        """`raw` is a mono, Bayer or RGB lenslet image. `bayer` is its pattern, where the source names one."""
        if self.decoder is None or self._check is None:
            raise SynLFError("a raw frame needs a calibration with a grid. Make one with `synlf calibrate grid`.")
        with self._one_at_a_time:
            watch = Stopwatch(self.device)
            frame = self.decoder.checked(raw, bayer)
            pixels, sent = frame.cpu().numpy(), upload(frame, self.device)  # it travels while the host reads it
            row_light = self._check.row_light(pixels)
            watch.lap("flicker")
            on_device = self._row_light_on_device(row_light, len(pixels))
            decoded = self._decode(sent, self.decoder, self.offsets, bayer, on_device)
            watch.lap("decode")
            maps = self._launch(decoded, self.offsets, settings, watch)
            watch.lap("filter")
            glance = self._check.glance(pixels)
            watch.lap("check")
            result = self._masked(self._collect(maps, settings, watch))
            health = self._check.judge(pixels, glance, row_light, self._seen.depth, result.depth)
            if health.withheld:
                result.blank(True)
            watch.lap("check")
            return replace(result, health=health, stage_seconds=watch.seconds())

    def _row_light_on_device(self, row_light: np.ndarray | None, rows: int) -> Tensor | None:
        if row_light is None and self.device.type == "cpu":
            return None
        # On CUDA a steady light is ones, so that one recording serves every frame.
        return upload(torch.ones(rows) if row_light is None else torch.from_numpy(row_light), self.device)

    @torch.inference_mode()
    def from_views(self, light_field: LightField, settings: DepthSettings = DEFAULT_SETTINGS) -> DepthResult:
        """For a light field that is already decoded and rectified."""
        check_view_size(light_field.views.shape[2], light_field.views.shape[3], source="the light field")
        offsets = choose_views(light_field.offsets, self.model.config)
        with self._one_at_a_time:
            watch = Stopwatch(self.device)
            grey = light_field.grey(offsets, self.device)
            centre = light_field.view(offsets[0]).to(self.device)
            maps = self._launch(stages.Decoded(grey, centre, grey[0]), offsets, settings, watch)
            result = self._collect(maps, settings, watch)
        return replace(self._masked(result), health=judge_exposure(result.image[::4, ::4, 1] / 255))

    def _masked(self, result: DepthResult) -> DepthResult:
        if self._mask is not None:
            if self._mask.shape != result.disparity.shape:
                sizes = ["{1}x{0}".format(*each.shape) for each in (result.disparity, self._mask)]
                raise SynLFError(
                    f"the views are {sizes[0]} pixels, but the calibration's mask is {sizes[1]}. "
                    "Use the calibration that they were decoded with."
                )
            result.blank(self._mask)
            np.copyto(result.disparity, np.nan, where=self._mask)
        return result

    def _launch(
        self, decoded: stages.Decoded, offsets: tuple[Offset, ...], settings: DepthSettings, watch: Stopwatch
    ) -> list[Tensor]:
        """`stages.finish`'s maps, on which a GPU may still be working."""
        views, centre, level = decoded
        span = self.range_of(offsets, (views.shape[1], views.shape[2]))
        predict = partial(self._predict, offsets, span.search, settings.iterations, span.working)
        prediction = in_tiles(predict, views, centre, span.longest_shift_px)
        watch.lap("network")
        return self._finish(*prediction, centre, level, span.curvature, span.reach, span.metric, settings)

    def _collect(self, maps: list[Tensor], settings: DepthSettings, watch: Stopwatch) -> DepthResult:
        disparity, confidence, image, *metric_maps = download(maps)
        depth_m = None
        if metric_maps:
            depth_m, fixed_shift = metric_maps
            np.putmask(depth_m, speckles(fixed_shift, settings.speckle_area_px), np.nan)
        watch.lap("filter")
        return DepthResult(disparity, confidence, image, depth_m, self._seen.camera, watch.seconds())

    def _predict(
        self,
        offsets: tuple[Offset, ...],
        search: tuple[float, float],
        iterations: int,
        working: WorkingRange | None,
        views: Tensor,
        centre: Tensor,
    ) -> Prediction:
        arguments = views.contiguous(), centre.contiguous(), self.model, offsets, search, iterations, working
        if not isinstance(self.model, VisDepth):
            return self._network(*arguments)
        job = Job.of(offsets, centre, search)
        if self._compiled is None or self._compiled.job != job:
            self._compiled = CompiledNetwork(self.model, job)
        with self._compiled.running() as native:
            # A recording points into its native code, so it must keep that alive.
            return self._network(*arguments, variant=self._compiled if native else None)

    def range_of(self, offsets: tuple[Offset, ...], size: tuple[int, int]) -> Range:
        """For views of this size at these offsets."""
        return Range.of(self._seen.depth, self.disparity_range, max(map(radius, offsets)), size, self.device)
