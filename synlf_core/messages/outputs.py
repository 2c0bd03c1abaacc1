"""What a depth result is published or recorded as."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from synlf_core.messages.fields import Fields
from synlf_core.messages.geometry import camera_info_fields, cloud_fields
from synlf_core.messages.images import depth_fields, image_fields

if TYPE_CHECKING:
    from synlf_core.pipeline import DepthResult


class OutputSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    cloud_stride: int = Field(1, ge=1, le=64, description="The cloud holds every n-th row and column.")
    depth_16uc1: bool = Field(False, description="Depth as 16UC1 millimetres (0 invalid) in place of 32FC1 metres.")


class Output(NamedTuple):
    message_type: str
    """The name in sensor_msgs."""
    fields: Callable[["DepthResult", OutputSettings], Fields]


OUTPUTS = {
    "depth/image": Output("Image", lambda result, settings: depth_fields(result.depth, settings.depth_16uc1)),
    "depth/camera_info": Output(
        "CameraInfo", lambda result, _: camera_info_fields(result.camera, *result.disparity.shape)
    ),
    "depth/confidence": Output("Image", lambda result, _: image_fields(result.confidence)),
    "image": Output("Image", lambda result, _: image_fields(result.image)),
    "points": Output(
        "PointCloud2", lambda result, settings: cloud_fields(result.points, result.image, settings.cloud_stride)
    ),
}
"""By relative topic name."""
