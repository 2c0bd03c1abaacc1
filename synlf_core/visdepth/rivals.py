"""A second disparity for each pixel to test against its own. It is how an edge moves and a wire is found."""

from typing import NamedTuple

import torch
from torch import Tensor

from synlf_core.geometry.resampling import dilate, erode
from synlf_core.visdepth.pieces import piece

RADII = (2, 4, 10)
"""How far to look for the other side of an edge, counted back from a stage's last iteration."""
EDGE_STEP = 0.25
PLAUSIBLE = 0.02
SURE_ENOUGH = 0.15


class Schedule(NamedTuple):
    """The radius for each iteration of the two stages. With 0 the rival is always the search's other peak."""

    coarse: tuple[int, ...]
    fine: tuple[int, ...]

    @classmethod
    def of(cls, coarse_iterations: int, fine_iterations: int) -> "Schedule":
        def narrowing(count: int) -> tuple[int, ...]:
            return tuple(RADII[remaining % len(RADII)] for remaining in reversed(range(count)))

        return cls((0, *narrowing(coarse_iterations - 1)), narrowing(fine_iterations))

    def rounds(self, length: int) -> list[tuple[int, ...]]:
        """The fine iterations in groups of `length`. The first takes what is left over."""
        return [self.fine[max(end - length, 0) : end] for end in reversed(range(len(self.fine), 0, -length))]


def nearer_side(candidates: Tensor) -> Tensor:
    """Which `candidates`, as `take_sides` has them, are on the nearer side of an edge."""
    rival, own = candidates[:, -2:].split(1, 1)
    return (candidates > (rival + own) / 2) & ((rival - own).abs() > EDGE_STEP)


def take_sides(odds: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor]:
    """Two means of `candidates` along axis 1, whose last two are the rival and the pixel's own disparity.

    The first lies between two surfaces only where the odds are close, which halves the squared error there. The
    second never does, so that the next iteration tests a real surface.
    """
    rival, own = candidates.detach()[:, -2:].split(1, 1)
    with_rival = odds * (candidates.detach() - (rival + own) / 2).mul_(rival - own).sign_().clamp_(min=0)
    sides = [(side.sum(1) + 1e-12, (side * candidates).sum(1)) for side in (odds - with_rival, with_rival)]
    own_mean, rival_mean = (total / weight for weight, total in sides)
    share = sides[1][0] / (sides[0][0] + sides[1][0])
    on_edge = (rival - own)[:, 0].abs() > EDGE_STEP
    hedged, decided = ((share - SURE_ENOUGH) / (1 - 2 * SURE_ENOUGH)).clamp(0, 1), share.detach().round()
    first, second = (torch.lerp(own_mean, rival_mean, torch.where(on_edge, each, share)) for each in (hedged, decided))
    return first, second.detach()


@piece
def rival_of(disparity: Tensor, radius: int, best: Tensor, second: Tensor) -> Tensor:
    """The other side of an edge within `radius`, or else the search's peak that the pixel is not on.

    `best` and `second` are those peaks, and `second` is NaN where it is not PLAUSIBLE.
    """
    near, far = dilate(disparity, radius), erode(disparity, radius)
    across = torch.where(near + far > 2 * disparity, near, far)
    peak = torch.where((best - disparity).abs() > (second - disparity).abs(), best, second)
    return torch.where(((across - disparity).abs() > EDGE_STEP) | second.isnan(), across, peak)
