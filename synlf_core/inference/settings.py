"""What users may change from one frame to the next. Nothing here imports torch."""

from pydantic import BaseModel, ConfigDict, Field, model_validator


class DeviceSettings(BaseModel):
    """For the work on the device, which an exported model holds too."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    min_confidence: float = Field(default=0.9, ge=0, le=1, description="Depth is NaN where the confidence is lower.")
    min_depth_m: float = Field(
        default=0.0, ge=0, le=1000, description="Nearer than this, or than the calibration's min_m, is -Inf."
    )
    max_depth_m: float = Field(
        default=1000.0, ge=0, le=1000, description="Farther than this, or than the calibration's max_m, is +Inf."
    )
    flying_pixel_px: float = Field(
        default=0.4,
        ge=0,
        le=100,
        description="Drop a pixel that lies this far from both its nearest and its farthest neighbour, "
        "in pixels of shift in the outermost view. 0 keeps all.",
    )
    iterations: int = Field(
        default=0,
        ge=0,
        le=32,
        description="Refinements at full resolution. 0 is the model's own number; ours stop at four times that.",
    )

    @model_validator(mode="after")
    def _check(self) -> "DeviceSettings":
        if self.min_depth_m >= self.max_depth_m:
            raise ValueError("min_depth_m must be less than max_depth_m")
        return self


class DepthSettings(DeviceSettings):
    speckle_area_px: int = Field(
        default=40,
        ge=0,
        le=100_000,
        description="Drop patches of up to this many pixels that join no surface. 0 keeps all.",
    )
