"""A faint layer in front of the surface that was found: dust on a pane, stains on a mirror, or a missed mesh.

Aligning the views on the surface and subtracting their mean removes it. What is left is noise, unless it lines up
again at a nearer disparity. A layer too blurred for that still dims the centre view.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from synlf_core.geometry.projection import pixel_grid, sample_views, visibility
from synlf_core.geometry.resampling import box3, dilate, enlarge, erode, halve, halve_disparity, shrink
from synlf_core.visdepth.layers import squash
from synlf_core.visdepth.star import REACH, Star

LONGEST_SHIFT = 20
"""Of the outermost view, in pixels at half resolution."""
LAYER_CUES = 5
LEAST_DIMMING, DIMMING_DOUBT = 0.15, 0.25
"""The share of its contrast that the centre view must have lost, and how much more for the views' scatter."""
RESAMPLING_ERROR = 0.12
"""Of the surface's texture. Where noise does not hide it, it can line up by chance."""
LEAST_BESIDE = 0.6
"""A layer behind the surface cancels at the first shift, which would make the others look high."""


class SecondLayer(NamedTuple):
    cues: Tensor
    """(batch, LAYER_CUES, row / 8, column / 8)"""
    evidence: Tensor
    """(batch, row / 8, column / 8): how much better the views line up in front of the surface than just beside it."""
    veiled: Tensor
    """(batch, row / 4, column / 4): 1 where something blurred dims the surface's texture in the centre view."""


class _Aligned(NamedTuple):
    """The centre and outer views, as (batch, view or 1, row, column)."""

    texture: Tensor
    """The surface's own, in their mean."""
    left: Tensor
    """What each shows besides; 0 where it is hidden."""
    seen: Tensor
    seen_by: Tensor
    """How many views see each pixel."""
    left_energy: Tensor
    """Summed over the views."""


def _detail(images: Tensor) -> Tensor:
    """Without gloss and uneven gain."""
    return images - enlarge(shrink(images, 8), 8)


def _part_like(images: Tensor, pattern: Tensor) -> Tensor:
    """The multiple of `pattern` that fits each image best, in windows."""
    product, energy = (box3(shrink(each * pattern, 8)) for each in (images, pattern))
    return enlarge(product / (energy + 1e-6), 8) * pattern


def _align(views: Tensor, disparity: Tensor, star: Star) -> _Aligned:
    positions, offsets = pixel_grid(views.shape[2], views.shape[3], views.device), star.offsets[star.outer] / 2
    sides = sample_views(views[:, 1:][:, star.outer, None], positions, disparity[:, None], offsets)[:, :, 0]
    aligned = torch.cat([views[:, :1], sides], 1)
    # A nearer thing that was found would line up too, so the views that it hides are left out.
    seen = F.pad(erode(visibility(disparity, offsets), 1), (0, 0, 0, 0, 1, 0), value=1)
    seen_by = seen.sum(1, keepdim=True)
    surface = (aligned * seen).sum(1, keepdim=True) / seen_by
    left = _detail((aligned - surface) * seen) * seen
    return _Aligned(_detail(surface), left, seen, seen_by, left.square().sum(1, keepdim=True))


def _veiled(aligned: _Aligned, disparity: Tensor) -> Tensor:
    """A very near thing is too blurred to match, and the outer views see around it. A lens dims those instead."""
    texture, left, _, seen_by, left_energy = aligned
    terms = torch.cat([left[:, :1] * texture, texture.square(), left_energy / seen_by], 1)
    gained, energy, scatter = box3(halve(terms)).unbind(1)
    dimmed = -gained > LEAST_DIMMING * energy + DIMMING_DOUBT * (energy * scatter).sqrt()
    blocks = halve(disparity)
    on_rim = blocks - erode(blocks, 3) > 1  # a near thing that was found blurs into its background
    return dilate(dimmed.float(), 1).masked_fill(on_rim, 0)


def _leftovers(aligned: _Aligned) -> Tensor:
    """All of about unit size, so that a strong edge does not outvote dust."""
    texture, left, seen, seen_by, left_energy = aligned
    # Outer views have less contrast, and what that leaves of a regular pattern would line up at its period.
    foreign = left - _part_like(left, texture) * seen
    energy = left_energy.maximum(foreign.square().sum(1, keepdim=True))
    return foreign * (box3(energy) / box3(seen_by) + RESAMPLING_ERROR**2 * box3(texture.square()) + 1e-7).rsqrt()


def _semblance(left: Tensor, star: Star) -> Tensor:
    """(batch, shift, row / 4, column / 4) for shifts from 1: about 1 for noise, and more where the views line up."""
    padded = F.pad(left[:, 1:], (LONGEST_SHIFT,) * 4)
    rows, columns = left.shape[2:]
    total = left[:, :1, ::2]  # every other row is enough
    for side, (u, v) in zip(padded.unbind(1), star.views[star.outer], strict=True):
        steps = (shift * star.scale / REACH for shift in range(1, LONGEST_SHIFT + 1))
        corners = ((LONGEST_SHIFT - round(step * u), LONGEST_SHIFT - round(step * v)) for step in steps)
        total = total + torch.stack([side[:, y : y + rows : 2, x : x + columns] for x, y in corners], 1)
    squares = halve(total.square())
    return (squares[..., ::2] + squares[..., 1::2]) / (2 * left.shape[1])


def second_layer(half_views: Tensor, disparity: Tensor, star: Star) -> SecondLayer:
    """From the halved views and the whole `disparity`."""
    halved = halve_disparity(disparity)
    aligned = _align(half_views, halved, star)
    narrow = _semblance(_leftovers(aligned), star)
    broad = box3(narrow)
    best, index = broad.max(1)
    gap = (index + 1) * (2 / REACH)
    strengths = [(each + 0.1).log() for each in (best, narrow.gather(1, index[:, None])[:, 0], broad.mean(1))]
    # A sensor's fixed pattern also lines up, at a disparity of 0.
    off_focus = squash((shrink(halved, 4) + gap).abs(), 0.5)
    cues = torch.stack([*strengths, strengths[0] * squash(gap, 2.0), strengths[0] * off_focus], 1)
    broadest = box3(broad)
    return SecondLayer(cues, broadest[:, 1:].amax(1) - broadest[:, 0].clamp(min=LEAST_BESIDE), _veiled(aligned, halved))
