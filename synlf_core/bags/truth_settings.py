"""How a truth is paired with the frames. Nothing here is slow to import."""

from pydantic import BaseModel, ConfigDict, Field

STILL_GAP_MS, MOVING_GAP_MS = 5.0, 50.0


class TruthSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    truth_info_topic: str | None = Field(
        default=None, description="The true depth image's CameraInfo. By default the camera_info beside it."
    )
    truth_frame: str | None = Field(default=None, description="Replaces the truth's frame_id.")
    truth_offset_ms: float = Field(
        default=0.0, ge=-1e13, le=1e13, description="Added to the truth's stamps: -16 if they are 16 ms late."
    )
    max_gap_ms: float | None = Field(
        default=None,
        ge=0,
        description=f"Between the stamps of a frame and its truth. By default {STILL_GAP_MS:g}, or {MOVING_GAP_MS:g} "
        "for another sensor where /tf tells the motion in between.",
    )
