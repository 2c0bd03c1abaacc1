"""The settings of a training run."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field


class TrainingConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    steps: int = Field(24000, ge=1, description="optimiser steps")
    batch_size: int = Field(4, ge=1, le=1024, description="crops a step")
    crop_px: int = Field(80, ge=32, le=1024, multiple_of=16, description="side of a crop")
    learning_rate: float = Field(3e-3, gt=0, description="at its peak")
    seed: int = Field(0, ge=0, description="of the weights and the scenes")
    validate_every: int = Field(1000, ge=1, description="steps between validations")
    textures: Path | None = Field(None, description="folder of photographs for the procedural scenes' surfaces")
    start_from: str | None = Field(None, description="model to fine-tune: a shipped name or a file")
    defocus: bool = Field(True, description="synthesise defocus")
    non_lambertian: bool = Field(True, description="synthesise gloss and recessed patches")
    visibility: bool = Field(True, description="mask hidden views in the network")
