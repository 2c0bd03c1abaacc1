"""Light fields from a formula, which share no code with PG-LF."""

import numpy as np
import torch

from synlf_core.io.images import write_image
from synlf_core.lightfield import LightField, square_offsets


def waves(x, y, seed):
    rng = np.random.default_rng(seed)
    frequencies = rng.normal(0, 1, (40, 2)) * np.geomspace(0.05, 0.8, 40)[:, None]
    total = sum(np.sin(fx * x + fy * y + rng.uniform(0, 7)) for fx, fy in frequencies)
    return 0.3 * np.exp(total / 15)


def plate_before_wall(offsets=square_offsets(9), size=(64, 80), wall=-1.3, plate=1.1):  # noqa: B008
    """The light field and its true disparity. The plate covers the left half."""
    y, x = np.mgrid[: size[0], : size[1]]
    edge = size[1] / 2 - 0.5
    views = []
    for u, v in offsets:
        cover = np.clip(edge - (x + u * plate) + 0.5, 0, 1)
        views.append(
            cover * waves(x + u * plate, y + v * plate, 1) + (1 - cover) * waves(x + u * wall, y + v * wall, 2)
        )
    light_field = LightField(torch.tensor(np.stack(views)[:, None], dtype=torch.float32), tuple(offsets))
    return light_field, np.where(x < edge, plate, wall).astype(np.float32)


def as_bytes(light_field):
    return (light_field.views[:, 0] * 255).clamp(0, 255).round().byte().numpy()


def write_views(folder, images, name=lambda index, row, column: f"view_{index:02}.png"):
    for index, image in enumerate(images):
        write_image(folder / name(index, *divmod(index, round(len(images) ** 0.5))), image)
    return folder
