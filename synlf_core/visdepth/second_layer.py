"""A faint layer in front of the surface that was found: dust on a pane, stains on a mirror, or a missed mesh.

Aligning the views on the surface and subtracting their mean removes it. What is left is noise, unless it lines up
again at a nearer disparity.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from synlf_core.geometry.projection import pixel_grid, sample_views
from synlf_core.geometry.resampling import box3, enlarge, halve, halve_disparity, shrink
from synlf_core.visdepth.layers import squash
from synlf_core.visdepth.star import REACH, Star, radius

LONGEST_SHIFT = 20
"""Of the outermost view, in pixels at half resolution."""
LAYER_CUES = 5


def _leftovers(views: Tensor, disparity: Tensor, star: Star) -> Tensor:
    """Of the centre and outer views. All have about unit size, so that a strong edge does not outvote dust."""
    positions = pixel_grid(views.shape[2], views.shape[3], views.device)
    sides = sample_views(views[:, 1:][:, star.outer, None], positions, disparity[:, None], star.offsets[star.outer] / 2)
    aligned = torch.cat([views[:, :1], sides[:, :, 0]], 1)
    left = aligned - aligned.mean(1, keepdim=True)
    left = left - enlarge(shrink(left, 8), 8)  # gloss and uneven gain
    return left * (box3(left.square().mean(1, keepdim=True)) + 1e-7).rsqrt()


def _semblance(left: Tensor, star: Star) -> Tensor:
    """(batch, shift, row / 4, column / 4) for shifts from 1: about 1 for noise, and more where the views line up."""
    padded = F.pad(left[:, 1:], (LONGEST_SHIFT,) * 4)
    rows, columns = left.shape[2:]
    shifts = torch.arange(1, LONGEST_SHIFT + 1, device=left.device) * (star.scale / REACH)
    total = left[:, :1, ::2]  # every other row is enough
    for side, view in zip(padded.unbind(1), star.views[star.outer], strict=True):
        windows = side.unfold(1, rows, 1).unfold(2, columns, 1)[..., ::2, :]
        steps = (shifts * radius(view)).round().long()
        x, y = (LONGEST_SHIFT - steps * (along // radius(view)) for along in view)
        total = total + windows[:, y, x]
    squares = halve(total.square())
    return (squares[..., ::2] + squares[..., 1::2]) / (2 * left.shape[1])


def second_layer(half_views: Tensor, disparity: Tensor, star: Star) -> Tensor:
    """(batch, LAYER_CUES, row / 8, column / 8), from the halved views and the whole `disparity`."""
    halved = halve_disparity(disparity)
    narrow = _semblance(_leftovers(half_views, halved, star), star)
    broad = box3(narrow)
    best, index = broad.max(1)
    gap = (index + 1) * (2 / REACH)
    strengths = [(each + 0.1).log() for each in (best, narrow.gather(1, index[:, None])[:, 0], broad.mean(1))]
    # A sensor's fixed pattern also lines up, at a disparity of 0.
    off_focus = squash((shrink(halved, 4) + gap).abs(), 0.5)
    return torch.stack([*strengths, strengths[0] * squash(gap, 2.0), strengths[0] * off_focus], 1)
