"""The settings of a training run."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

Recipe = Literal["quick", "paper"]


class TrainingConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    preset: Literal["fast", "accurate", "paper"] | None = Field(
        default=None, description="fast, accurate or paper (default: fast, or the network of --start-from)"
    )
    start_from: str | None = Field(default=None, description="model to fine-tune or to grow: a shipped name or a file")
    recipe: Recipe | None = Field(
        default=None, description="synthesis, loss and optimiser: quick or paper (default: paper for that preset only)"
    )
    steps: int = Field(default=14000, ge=1, description="optimiser steps")
    minutes: float | None = Field(
        default=None, gt=0, description="of training at most; the learning rate falls in time for either limit"
    )
    batch_size: int = Field(default=4, ge=1, le=1024, description="crops a step, in each process")
    crop_px: int = Field(default=96, ge=32, le=1024, multiple_of=16, description="side of a crop")
    learning_rate: float | None = Field(default=None, gt=0, description="at its peak (default: the recipe's)")
    seed: int = Field(default=0, ge=0, description="of the weights and the scenes")
    validate_every: int = Field(default=1000, ge=1, description="steps between validations")
    workers: int = Field(default=0, ge=0, le=256, description="extra processes that draw and trace scenes")
    uses_per_scene: int = Field(default=20, ge=1, description="raise it if a GPU waits for the workers")
    gpu_tracing: bool = Field(default=False, description="trace scenes on the first GPU, with numba-cuda")
    cuda_graphs: bool = Field(default=False, description="record each kind of step once, and replay it")
    textures: Path | None = Field(default=None, description="folder of photographs for the procedural scenes")
    rgbd: Path | None = Field(default=None, description="Hypersim, or a folder of RGB-D frames, to train on")
    rgbd_share: float = Field(
        default=0.7, gt=0, le=1, description="of the scenes, with --rgbd; the rest are procedural"
    )
    traced_share: float = Field(
        default=0.6,
        ge=0,
        le=1,
        description="of the procedural scenes, or 0 with the paper's recipe; the rest are PG-LF's",
    )
    defocus: bool = Field(default=True, description="synthesise defocus")
    non_lambertian: bool = Field(default=True, description="synthesise gloss, metal and glass")
    visibility: bool = Field(default=True, description="mask hidden views in the network")
    prior: str | None = Field(
        default=None, description="Hugging Face name or folder of a frozen prior, or none (default: the preset's)"
    )

    @model_validator(mode="before")
    @classmethod
    def _trace_nothing_for_the_paper(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"traced_share": 0} | given if (given.get("recipe") or given.get("preset")) == "paper" else given

    @property
    def chosen_recipe(self) -> Recipe:
        return self.recipe or ("paper" if self.preset == "paper" else "quick")
