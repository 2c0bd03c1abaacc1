"""Follows the region of interest in a driver's recorded CameraInfo."""

from typing import Any

from synlf_core.bags.pairing import StampIndex
from synlf_core.inference.pipeline import DepthPipeline
from synlf_core.lenslet.region import Region
from synlf_core.messages.typestore import stamp_ns


class RegionFollower:
    def __init__(self, infos: StampIndex) -> None:
        self._infos = infos
        self._last: tuple[DepthPipeline, Region, DepthPipeline] | None = None

    def pipeline_for(self, whole: DepthPipeline, frame: Any, recorded_ns: int, size: tuple[int, ...]) -> DepthPipeline:
        """A frame of the calibrated size is whole, since the camera may have been calibrated within a region."""
        sensor = whole.calibration.sensor
        assert sensor
        if size[:2] == (sensor.height_px, sensor.width_px):
            return whole
        info = self._infos.in_force(stamp_ns(frame), recorded_ns)
        if info is None:
            return whole
        across, down, roi = max(info.binning_x, 1), max(info.binning_y, 1), info.roi
        region = Region(roi.x_offset // across, roi.y_offset // down, roi.width // across, roi.height // down)
        if self._last is None or self._last[:2] != (whole, region):
            self._last = whole, region, whole.with_roi(*region)
        return self._last[2]
