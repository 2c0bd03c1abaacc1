"""The limits that decide the exit code."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict, Field


class Check(BaseModel):
    name: str
    limit: float
    value: float
    passed: bool


class Thresholds(BaseModel):
    """Each field is max_ or min_ and the name of a pooled figure."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    max_mae_mm: float | None = Field(None, ge=0, description="Fail above this mean absolute error.")
    max_rmse_mm: float | None = Field(None, ge=0, description="Fail above this root mean square error.")
    max_absrel_percent: float | None = Field(None, ge=0, description="Fail above this mean relative error.")
    min_delta1_percent: float | None = Field(
        None, ge=0, le=100, description="Fail if fewer depths are within a factor of 1.25 of the truth."
    )
    min_coverage_percent: float | None = Field(
        None, ge=0, le=100, description="Fail if fewer of the pixels with a true depth get a depth."
    )
    min_scored_frames: int | None = Field(None, ge=0, description="Fail if fewer frames are paired with a truth.")
    max_skipped_frames: int | None = Field(
        None, ge=0, description="Fail if more frames are unusable. It is 0 once any other threshold is given."
    )

    @property
    def need_truth(self) -> bool:
        return bool(self.model_dump(exclude_none=True, exclude={"max_skipped_frames"}))

    def check(self, figures: Mapping[str, float]) -> list[Check]:
        """A figure that is NaN, because nothing was scored, fails."""
        limits = self.model_dump(exclude_none=True)
        if limits:
            limits.setdefault("max_skipped_frames", 0)
        checks = []
        for name, limit in limits.items():
            bound, _, figure = name.partition("_")
            value = figures[figure]
            passed = value <= limit if bound == "max" else value >= limit
            checks.append(Check(name=name, limit=limit, value=value, passed=passed))
        return checks
