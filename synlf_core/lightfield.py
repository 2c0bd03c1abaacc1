"""The light field: what lenslet decoding and PG-LF produce, and VisDepth consumes."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

Offset = tuple[int, int]
"""A view's place (u, v) in the aperture: u to the right, v down, in view steps from the centre."""

CENTRE: Offset = (0, 0)


def square_offsets(side: int) -> tuple[Offset, ...]:
    """The offsets of an odd `side` x `side` array of views, row-major as in folders and TIFF stacks."""
    steps = range(-(side // 2), side // 2 + 1)
    return tuple((u, v) for v in steps for u in steps)


@dataclass(frozen=True)
class LightField:
    """Views of one scene. Centre pixel (x, y) with disparity d is at (x - u·d, y - v·d) in view (u, v)."""

    views: Tensor
    """float32 (view, channel, row, column): grey or RGB, black at 0 and white near 1."""
    offsets: tuple[Offset, ...]

    def view(self, offset: Offset) -> Tensor:
        return self.views[self.offsets.index(offset)]

    def select(self, offsets: Sequence[Offset]) -> "LightField":
        return LightField(self.views[[self.offsets.index(offset) for offset in offsets]], tuple(offsets))
