"""What optics, a sensor and lenslet decoding do to ideal (..., plane, row, column) views."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from synlf_core.geometry.resampling import gaussian_blur, gradients
from synlf_core.pglf.random_fields import log_uniform


def _noise_source(rng: np.random.Generator, device: torch.device) -> Callable[..., Tensor]:
    """Normal noise of any shape, drawn on the device."""
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))
    return partial(torch.randn, generator=generator, device=device)


def _level(views: Tensor) -> Tensor:
    return views.mean((-3, -2, -1), keepdim=True)


def aberrate(rng: np.random.Generator, views: Tensor, off_axis: Tensor) -> Tensor:
    """A real lens's outer views have less contrast and more blur, and are not quite where the grid puts them.

    `off_axis` is (plane, 1, 1), from 0 for the centre view to 1 for the outermost on an axis.
    """
    noise, strength = _noise_source(rng, views.device), off_axis.clamp(max=1.25) ** rng.uniform(1, 4)
    planes = views.shape[:-2]
    strength = strength * (1 + rng.uniform(0, 0.3) * noise(*planes, 1, 1)).clamp(0.3, 1.5)
    views = torch.lerp(views, gaussian_blur(views, rng.uniform(0.5, 1.8)), (strength * rng.uniform(0, 1)).clamp(max=1))
    stray_px = noise(*planes, 2, 1, 1) * strength[..., None] * log_uniform(rng, 0.02, 0.2)
    views = views + (gradients(views) * stray_px).sum(-3)
    veil = _level(views) if rng.random() < 0.5 else gaussian_blur(views, rng.uniform(3, 6))
    return torch.lerp(views, veil * rng.uniform(0.6, 1.2), strength * rng.uniform(0, 0.35)).clamp(min=0)


def degrade(rng: np.random.Generator, views: Tensor) -> Tensor:
    """Linear views or colour channels as a random camera records them, from 0 to 1."""
    noise, planes, size = _noise_source(rng, views.device), views.shape[:-2], views.shape[-2:]
    rough = rng.random() < 0.3  # a small, real camera, against a render or a good one in good light
    views = views * (log_uniform(rng, 0.06, 0.6) / _level(views).clamp(min=1e-4))
    if rng.random() < (0.8 if rough else 0.6):
        views = gaussian_blur(views, rng.uniform(0.3, 1.1 if rough else 0.55))
    if rng.random() < (0.8 if rough else 0.1):
        ramp = torch.linspace(-1, 1, views.shape[-1], device=views.device)
        unevenness = noise(*planes, 1, 1) + 0.4 * noise(*planes, 1, 1) * ramp
        views = views * (unevenness * log_uniform(rng, 0.003, 0.08 if rough else 0.02)).exp()

    if rough and rng.random() < 0.4:  # each lenslet's own gain is in every view, like a texture at d = 0
        views = views * (1 + noise(*size) * log_uniform(rng, 0.002, 0.02))
    if rough and rng.random() < 0.3:  # the lenslet grid beats against the pixel grid, with a phase for each view
        y, x = (torch.arange(side, device=views.device) * rng.uniform(-np.pi, np.pi) for side in size)
        views = views * (1 + torch.sin(x + y[:, None] + 4 * noise(*planes, 1, 1)) * log_uniform(rng, 0.005, 0.04))

    grain = noise(*views.shape)
    if rng.random() < (0.6 if rough else 0.1):  # demosaicing and resampling smear the noise
        grain = gaussian_blur(grain, rng.uniform(0.4, 0.9)) * 1.7
    relative_noise = log_uniform(rng, 0.01, 0.15) if rough else log_uniform(rng, 0.002, 0.03)
    level = _level(views)
    views = (views + grain * relative_noise * (level * (views + 0.1 * level)).sqrt()).clamp(0, 1)
    if rng.random() < 0.55:
        views = views ** (1 / rng.uniform(1.8, 2.4))
    levels = int(rng.choice([255, 500, 4095]))
    return (views * levels).round() / levels


def blank(rng: np.random.Generator, like: Tensor) -> Tensor:
    """Views of nothing: an even wall, or the few counts of noise behind a lens cap."""
    views = degrade(rng, torch.ones_like(like))
    if rng.random() < 0.5:
        return views
    grain = gaussian_blur(_noise_source(rng, views.device)(*views.shape), rng.uniform(0.1, 0.7))
    return (views * (1 + grain * log_uniform(rng, 0.02, 1.5))).clamp(0, 1)
