"""Reading the views out of a strip's micro-images. Points are (2, count): all the x, then all the y."""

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
    to_unit = _point(centres, 2 / (light.shape[2] - 1), 2 / (light.shape[1] - 1))
    points = (centres * to_unit)[:, None] + ((places - passes / 2) * to_unit - 1)[:, :, None]
    # grid_sample spreads its batch over the CPU's cores. An exported graph would copy the frame for each member.
    batch = 1 if torch.compiler.is_compiling() else places.shape[1]
    grid = points.unflatten(1, (batch, -1)).movedim(0, -1)
    samples = F.grid_sample(light.expand(batch, -1, -1, -1), grid, padding_mode="border", align_corners=True)
    samples = samples.transpose(1, 2).flatten(0, 1)
    return samples * 0.25**passes if passes else samples


def sample_mosaic(light: Tensor, centres: Tensor, places: Tensor, bayer: str) -> Tensor:
    """RGB, demosaiced bilinearly at only the points that are read. The strip starts on an even row."""
    sites = [
        sample(light[:, y::2, x::2], centres / 2, (places - _point(places, x, y)) / 2) for y in (0, 1) for x in (0, 1)
    ]
    green = (sites[bayer.index("g")] + sites[bayer.rindex("g")]) / 2
    return torch.cat([sites[bayer.index("r")], green, sites[bayer.index("b")]], dim=1)


def _point(like: Tensor, x: float, y: float) -> Tensor:
    """Made on the device, as a CUDA graph cannot copy from the host."""
    return torch.cat([like.new_full((1, 1), x), like.new_full((1, 1), y)])
