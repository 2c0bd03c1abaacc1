"""Appearance that does not move with the surface. The centre view's labels stay the surface's."""

import numpy as np
import torch
from torch import Tensor

from synlf_core.geometry.projection import pixel_grid, sample_views
from synlf_core.pglf.random_fields import log_uniform, smooth_noise_like
from synlf_core.pglf.splatting import fetch

PATCH_COUNTS = (5, 10)
CANDIDATES, PROBES = 128, 9
"""Places that are tried for the patches, and the samples along each one's side that judge it."""
PLANAR_PX = 0.05
"""How far a patch's disparity may stray from a plane."""
MIN_CONTRAST = 0.02
"""Of a patch's texture. A plain patch looks the same at any disparity."""


def _beyond_plane(probed: Tensor, across: Tensor) -> Tensor:
    """(place, row, column) samples, less their least-squares planes. Rows and columns lie at `across`, around 0."""
    rest = probed - probed.mean((1, 2), keepdim=True)
    for ramp in (across[None], across[:, None]):
        rest = rest - ramp * (rest * ramp).mean((1, 2), keepdim=True) / across.square().mean()
    return rest


def _planar_and_textured(grey: Tensor, disparity: Tensor, centres: Tensor, radii: Tensor) -> Tensor:
    """For each box of (x, y) `centres` and `radii`."""
    across = torch.linspace(-1, 1, PROBES, device=grey.device)
    places = centres[..., None] + radii[..., None] * across
    positions = torch.stack(torch.broadcast_tensors(places[:, 0, None, :], places[:, 1, :, None])).flatten(2)
    planes = torch.stack([grey, disparity])[None, None]
    probed = sample_views(planes, positions, torch.zeros_like(positions[None, :1]), centres.new_zeros(1, 2))
    shades, disparities = probed.view(2, -1, PROBES, PROBES)
    planar = _beyond_plane(disparities, across).abs().amax((1, 2)) < PLANAR_PX
    return planar & (_beyond_plane(shades, across).std((1, 2)) > MIN_CONTRAST * shades.mean((1, 2)))


def recessed_patches(rng: np.random.Generator, image: Tensor, disparity: Tensor) -> Tensor:
    """(row, column): how far behind the surface some patches seem to lie, as in glass or a mirror.

    They lie apart, where the (channel, row, column) `image` is textured and its disparity planar. A scene with little
    of that gets fewer than PATCH_COUNTS.
    """
    count = rng.integers(*PATCH_COUNTS, endpoint=True)
    radii = min(disparity.shape) * np.exp(rng.uniform(np.log(0.02), np.log(0.08), (CANDIDATES, 2)))
    centres = rng.uniform(radii, np.array(disparity.shape[::-1]) - 1 - radii)
    depths = rng.uniform(0.2, 1.5, CANDIDATES)
    suitable = _planar_and_textured(image.mean(0), disparity, *map(disparity.new_tensor, (centres, radii)))

    x, y = pixel_grid(disparity.shape[0], disparity.shape[1], disparity.device)
    recess, chosen = torch.zeros_like(disparity), list[int]()
    for index in np.flatnonzero(suitable.cpu().numpy()).tolist():
        apart = (np.abs(centres[chosen] - centres[index]) > radii[chosen] + radii[index]).any(1).all()
        if apart and len(chosen) < count:
            chosen.append(index)
            (column, row), (width, height) = centres[index], radii[index]
            recess.masked_fill_(((x - column) / width).square() + ((y - row) / height).square() < 1, depths[index])
    return recess


def add_gloss(
    rng: np.random.Generator, views: Tensor, view_disparity: Tensor, disparity: Tensor, offsets: Tensor
) -> Tensor:
    """Lay sheen and highlights, which slide over the surface from view to view, on the near or the far things."""
    border = disparity.flatten()[int(rng.integers(disparity.numel()))]
    side = rng.choice([1.0, -1.0, 0.0], p=[0.45, 0.15, 0.4])
    glossy = ((view_disparity - border) * float(4 * side) + 1).clamp(0, 1)[:, None]

    sheen = smooth_noise_like(rng, views, log_uniform(rng, 6, 40)) * log_uniform(rng, 0.02, 0.3)
    glints = (smooth_noise_like(rng, views, log_uniform(rng, 3, 14)) - rng.uniform(1.2, 2.5)).clamp(min=0)
    reflection = (sheen + glints * log_uniform(rng, 0.1, 2)).exp()
    behind = log_uniform(rng, 0.15, 4) * (1 if rng.random() < 0.8 else -0.5)
    behind_px = behind * (1 + 0.4 * smooth_noise_like(rng, views, 40))
    moving = fetch(reflection[None, None], (view_disparity - behind_px)[None], offsets)[0]
    return views * (1 + glossy * (moving - 1))
