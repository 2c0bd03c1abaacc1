"""Reading the views out of a strip's micro-images. A point (x, y) is the complex number x + iy."""

import torch
import torch.nn.functional as F
from torch import Tensor


def sample(light: Tensor, centres: Tensor, places: Tensor, passes: int = 0) -> Tensor:
    """(view, channel, lenslet): `light` (channel, y, x) at each centre plus each place, bilinearly.

    Each of `passes` first averages 2x2 pixels, which loses a row and a column, and so shifts by half a pixel.
    """
    for _ in range(passes):
        light = light[:, 1:] + light[:, :-1]
        light = light[..., 1:] + light[..., :-1]

    def scaled(points: Tensor) -> Tensor:
        return torch.complex(points.real * (2 / (light.shape[2] - 1)), points.imag * (2 / (light.shape[1] - 1)))

    points = torch.view_as_real(scaled(centres) + (scaled(places - passes * (0.5 + 0.5j))[:, None] - (1 + 1j)))
    # The views are the batch, because that is what grid_sample spreads over the CPU's cores.
    batch = light.expand(len(places), -1, -1, -1)
    samples = F.grid_sample(batch, points[:, None], padding_mode="border", align_corners=True)[:, :, 0]
    return samples.mul_(0.25**passes) if passes else samples


def sample_mosaic(light: Tensor, centres: Tensor, places: Tensor, bayer: str) -> Tensor:
    """RGB, demosaiced bilinearly at only the points that are read. The strip starts on an even row."""
    sites = [sample(light[:, y::2, x::2], centres / 2, (places - complex(x, y)) / 2) for y in (0, 1) for x in (0, 1)]
    green = (sites[bayer.index("g")] + sites[bayer.rindex("g")]) / 2
    return torch.cat([sites[bayer.index("r")], green, sites[bayer.index("b")]], dim=1)
