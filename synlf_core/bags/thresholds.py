"""The limits that decide the exit code."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict, Field

ALWAYS_CHECKED = ("max_skipped_frames", "max_error_frames")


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
    max_false_percent: float | None = Field(
        None, ge=0, le=100, description="Fail if more of the pixels with a true depth get one that is over 2% off."
    )
    min_scored_frames: int | None = Field(None, ge=0, description="Fail if fewer frames are paired with a truth.")
    max_skipped_frames: int | None = Field(
        None, ge=0, description="Fail if more frames are unusable. It is 0 once any other threshold is given."
    )
    max_error_frames: int | None = Field(
        None, ge=0, description="Fail if more frames do not fit the calibration. It is 0 once any other is given."
    )

    @property
    def need_truth(self) -> bool:
        return bool(self.model_dump(exclude_none=True, exclude=set(ALWAYS_CHECKED)))

    def check(self, figures: Mapping[str, float]) -> list[Check]:
        """A figure that is NaN, because nothing was scored, fails."""
        limits = self.model_dump(exclude_none=True)
        if limits:
            limits |= {name: limits.get(name, 0) for name in ALWAYS_CHECKED}
        checks = []
        for name, limit in limits.items():
            bound, _, figure = name.partition("_")
            value = figures[figure]
            passed = value <= limit if bound == "max" else value >= limit
            checks.append(Check(name=name, limit=limit, value=value, passed=passed))
        return checks
