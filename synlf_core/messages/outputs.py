"""What a depth result is published or recorded as."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from synlf_core.calibration import Depth
from synlf_core.messages.fields import Fields
from synlf_core.messages.geometry import camera_info_fields, cloud_fields
from synlf_core.messages.images import depth_fields, image_fields

if TYPE_CHECKING:
    from synlf_core.inference.result import DepthResult

HORIZON_M = 100.0
"""Stands for infinity, and is still within an octomap of 5 mm cells."""


class OutputSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    cloud_stride: int = Field(default=1, ge=1, le=64, description="The cloud holds every n-th row and column.")
    depth_16uc1: bool = Field(
        default=False, description="Depth as 16UC1 millimetres (0 invalid) in place of 32FC1 metres."
    )


class Output(NamedTuple):
    message_type: str
    """The name in sensor_msgs."""
    fields: Callable[["DepthResult", OutputSettings], Fields]


def _depth(result: "DepthResult", settings: OutputSettings) -> Fields:
    assert result.depth is not None
    return depth_fields(result.depth, settings.depth_16uc1)


def _camera_info(result: "DepthResult", _: OutputSettings) -> Fields:
    assert result.camera is not None
    return camera_info_fields(result.camera, *result.disparity.shape)


def _cloud(result: "DepthResult", settings: OutputSettings) -> Fields:
    assert result.points is not None
    return cloud_fields(result.points, result.image, settings.cloud_stride)


def planning_cloud(result: "DepthResult", metric: Depth, settings: OutputSettings) -> Fields:
    """The cloud, and also what is too near or too far, at its measured distance.

    An occupancy map clears each ray up to its point, so one put farther away would erase what may be there.
    """
    import torch  # the calibration node does without it

    from synlf_core.geometry.depth import depth_from_disparity

    assert result.depth is not None
    measured_m = depth_from_disparity(torch.from_numpy(result.disparity), metric.alpha, metric.beta).numpy()
    depth_m = np.where(np.isinf(result.depth), measured_m.clip(max=HORIZON_M), result.depth)
    return _cloud(replace(result, depth=depth_m), settings)


OUTPUTS = {
    "depth/image": Output("Image", _depth),
    "depth/camera_info": Output("CameraInfo", _camera_info),
    "depth/confidence": Output("Image", lambda result, _: image_fields(result.confidence)),
    "image": Output("Image", lambda result, _: image_fields(result.image)),
    "points": Output("PointCloud2", _cloud),
}
"""By relative topic name. The result must come from a calibration that passes `require_metric`."""
