"""What a checkpoint needs, beside its weights, to be rebuilt."""

from pydantic import BaseModel, ConfigDict, Field


class VisDepthConfig(BaseModel):
    """Widths and iteration counts. Nothing here depends on the camera or on the image's size."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    feature_channels: int = Field(8, ge=1, le=256, description="Per view, for correlation")
    volume_channels: int = Field(16, ge=1, le=256, description="Of the 3D regulariser")
    coarse_channels: int = Field(48, ge=1, le=512, description="Of the ConvGRU that refines at half resolution")
    fine_channels: int = Field(32, ge=1, le=512, description="Of the ConvGRU that refines at full resolution")
    coarse_iterations: int = Field(3, ge=1, le=64)
    fine_iterations: int = Field(1, ge=1, le=64)
    use_visibility: bool = Field(True, description="Leave out the views that the z-buffer says are hidden")
