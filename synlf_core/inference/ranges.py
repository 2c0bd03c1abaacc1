"""What a calibration's working range means for the search and the filters."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from synlf_core.calibration import Calibration, Depth, field_curvature
from synlf_core.geometry.depth import disparity_from_depth
from synlf_core.lenslet.usable import MAX_SHIFT_PX, check_search
from synlf_core.visdepth.tolerance import WorkingRange

DEFAULT_SHIFT_PX = 16
"""With no working range, the search covers this shift of the outermost view, either way."""


@lru_cache(maxsize=2)
def _curvature(
    metric: Depth | None, size: tuple[int, int], device: torch.device
) -> tuple[Tensor | float, float, float]:
    values = field_curvature(Calibration(depth=metric), *size)
    if values is None:
        return 0.0, 0.0, 0.0
    return torch.tensor(values, device=device), float(values.min()), float(values.max())


class Range(NamedTuple):
    """Disparities are in pixels per view step."""

    search: tuple[float, float]
    working: WorkingRange | None
    curvature: Tensor | float
    """What field curvature adds to each pixel's disparity."""
    reach: int
    """The outermost view's radius."""
    metric: Depth | None

    @classmethod
    def of(
        cls,
        metric: Depth | None,
        given: tuple[float, float] | None,
        reach: int,
        size: tuple[int, int],
        device: torch.device,
    ) -> "Range":
        """A `given` search replaces the one that `metric` implies."""
        curvature, least, most = _curvature(metric, size, device)
        low, high, working = -DEFAULT_SHIFT_PX / reach, DEFAULT_SHIFT_PX / reach, None
        if metric:
            low, high = (disparity_from_depth(z, metric.alpha, metric.beta) for z in (metric.max_m, metric.min_m))
            working = WorkingRange(metric.beta + most, high + most)
        low, high = given or (low, high)
        low, high = low + least, high + most
        check_search(low, high, reach)
        if metric and not given:  # out to half of min_m: what is not searched for can be seen through
            high = min(high + metric.alpha / metric.min_m, MAX_SHIFT_PX / reach)
        return cls((low, high), working, curvature, reach, metric)

    @property
    def longest_shift_px(self) -> float:
        """In the outermost view, of a thing that gets a depth."""
        low, high = self.search
        return self.reach * max(-low, min(high, self.working.near_limit) if self.working else high)
