"""A frame's work on the device. Nothing here waits for a GPU, and no shape depends on the pixels."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from synlf_core.calibration import Depth
from synlf_core.device import fast_precision
from synlf_core.geometry.depth import depth_from_disparity, disparity_from_depth
from synlf_core.inference.filters import fixed_point, flying_pixels, mark_out_of_range, unlit
from synlf_core.inference.settings import DeviceSettings
from synlf_core.lenslet import LensletDecoder
from synlf_core.lightfield import Offset
from synlf_core.visdepth.checkpoint import Network
from synlf_core.visdepth.model import Prediction
from synlf_core.visdepth.tolerance import WorkingRange


class Decoded(NamedTuple):
    views: Tensor
    """Grey (view, row, column)."""
    centre: Tensor
    """(channel, row, column)"""
    level: Tensor
    """(row, column): 0 where the centre view is black, and 1 where it is clipped."""


def decode(
    frame: Tensor,
    decoder: LensletDecoder,
    offsets: tuple[Offset, ...],
    bayer: str | None,
    row_light: Tensor | None = None,
) -> Decoded:
    grey, centre = decoder.decode_with_centre(frame, offsets, bayer, row_light)
    return Decoded(grey.views[:, 0], centre, decoder.exposure(frame))


def network(
    views: Tensor,
    centre: Tensor,
    model: Network,
    offsets: tuple[Offset, ...],
    search: tuple[float, float],
    iterations: int,
    working: WorkingRange | None,
) -> Prediction:
    with fast_precision(views.device):
        return model(views[None], centre[None], offsets, search, iterations, working)


def finish(
    measured: Tensor,
    confidence: Tensor,
    centre: Tensor,
    level: Tensor,
    curvature: Tensor | float,
    reach: int,
    metric: Depth | None,
    settings: DeviceSettings,
) -> list[Tensor]:
    """Disparity, confidence and image; with a `metric`, also depth and the input of the speckle filter."""
    disparity, lit = measured[0] - curvature, ~unlit(level)
    image = torch.stack((centre * 255 + 0.5).clamp_(0, 255).byte().expand(3, -1, -1).unbind(), -1)
    maps = [disparity, confidence[0] * lit, image]
    if metric is None:
        return maps
    # All that is too near counts as one surface, however rough its disparity.
    shift_px = disparity.clamp(max=disparity_from_depth(metric.min_m, metric.alpha, metric.beta)) * reach
    known = lit & (confidence[0] >= settings.min_confidence)
    if settings.flying_pixel_px:
        known &= ~flying_pixels(shift_px, settings.flying_pixel_px)
    depth_m = mark_out_of_range(
        depth_from_disparity(disparity, metric.alpha, metric.beta),
        max(metric.min_m, settings.min_depth_m),
        min(metric.max_m, settings.max_depth_m),
    )
    return [*maps, depth_m.masked_fill_(~known, math.nan), fixed_point(shift_px, known)]
