"""The light field: what lenslet decoding and PG-LF produce, and VisDepth consumes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from synlf_core.errors import SynLFError

if TYPE_CHECKING:
    import torch
    from torch import Tensor

Offset = tuple[int, int]
"""A view's place (u, v) in the aperture: u to the right, v down, in view steps from the centre."""

CENTRE: Offset = (0, 0)
PAPER_VIEWS: tuple[Offset, ...] = (CENTRE, (-2, 0), (-1, 0), (1, 0), (2, 0), (0, -2), (0, -1), (0, 1), (0, 2))
MIN_VIEW_SIDE = 16
MAX_VIEW_PIXELS = 10_000_000


def check_view_size(rows: int, columns: int, source: str, remedy: str = "Crop or resize them.") -> None:
    if min(rows, columns) < MIN_VIEW_SIDE or rows * columns > MAX_VIEW_PIXELS:
        raise SynLFError(
            f"{source}: views of {columns}x{rows} pixels are outside the limits of {MIN_VIEW_SIDE} pixels a side "
            f"to {MAX_VIEW_PIXELS // 10**6} megapixels. {remedy}"
        )


def square_offsets(side: int) -> tuple[Offset, ...]:
    """The offsets of an odd `side` x `side` array of views, row-major as in folders and TIFF stacks."""
    steps = range(-(side // 2), side // 2 + 1)
    return tuple((u, v) for v in steps for u in steps)


@dataclass(frozen=True)
class LightField:
    """Views of one scene. Centre pixel (x, y) with disparity d is at (x - u·d, y - v·d) in view (u, v)."""

    views: "Tensor"
    """float32 (view, channel, row, column): grey or RGB, black at 0 and white near 1."""
    offsets: tuple[Offset, ...]

    def view(self, offset: Offset) -> "Tensor":
        return self.views[self.offsets.index(offset)]

    def select(self, offsets: Sequence[Offset]) -> "LightField":
        if tuple(offsets) == self.offsets:
            return self
        return LightField(self.views[[self.offsets.index(offset) for offset in offsets]], tuple(offsets))

    def grey(self, offsets: tuple[Offset, ...], device: "torch.device") -> "Tensor":
        """(view, row, column). Views may be large, so they are shared where they can be, and else copied one by one."""
        if offsets == self.offsets and self.views.shape[1] == 1:
            return self.views[:, 0].to(device).float()
        grey = self.views.new_empty(len(offsets), *self.views.shape[2:], device=device).float()
        for plane, offset in zip(grey, offsets, strict=True):
            plane.copy_(self.view(offset).to(device).mean(0))
        return grey
