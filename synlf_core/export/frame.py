"""The pipeline's work on the device, as one module."""

import math

import torch
from torch import Tensor, nn

from synlf_core.errors import SynLFError
from synlf_core.inference import stages
from synlf_core.inference.pipeline import DepthPipeline
from synlf_core.inference.settings import DeviceSettings
from synlf_core.lenslet import LensletDecoder


class FrameGraph(nn.Module):
    """From a raw frame to disparity, confidence and depth, in float32."""

    def __init__(self, pipeline: DepthPipeline, settings: DeviceSettings, rgb: bool) -> None:
        super().__init__()
        calibration = pipeline.calibration
        if calibration.grid is None or calibration.sensor is None:
            raise SynLFError("a model for raw frames needs a calibration with a grid. Run `synlf calibrate grid`.")
        self.model, self.offsets, self.settings = pipeline.model, pipeline.offsets, settings
        self.decoder = LensletDecoder(calibration, in_strips=False)
        self.range = pipeline.range_of(self.offsets, self.decoder.size)
        self.mask = None if calibration.mask is None else torch.tensor(calibration.mask)
        self.output_names = ["disparity", "confidence", "depth"][: 3 if calibration.depth else 2]
        sensor = calibration.sensor
        # TensorRT has no 16-bit integers.
        self.example = torch.zeros(
            (sensor.height_px, sensor.width_px, *[3] * rgb),
            dtype=torch.uint8 if sensor.white_level < 256 else torch.float32,
        )
        self.decoder.decode_with_centre(self.example, self.offsets)  # its tables must hold values, not a tracer's

    def forward(self, raw: Tensor) -> tuple[Tensor, ...]:
        views, centre, level = stages.decode(raw.float(), self.decoder, self.offsets, None)
        search, working, curvature, reach, metric = self.range
        prediction = self.model(views[None], centre[None], self.offsets, search, self.settings.iterations, working)
        disparity, confidence, _, *more = stages.finish(
            prediction.disparity, prediction.confidence, centre, level, curvature, reach, metric, self.settings
        )
        maps = (disparity, confidence, *more[:1])
        if self.mask is None:
            return maps
        return tuple(each.masked_fill(self.mask, 0 if each is confidence else math.nan) for each in maps)
