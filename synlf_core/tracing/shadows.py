"""Soft shadows on the table. They are the same in every view, so they are traced once, into textures."""

import cv2
import numpy as np

from synlf_core.tracing.intersection import first_hit
from synlf_core.tracing.texturing import SIDE, with_reductions
from synlf_core.tracing.vectors import Vector, along, compiled_loop, unit, vector
from synlf_core.tracing.world import NONE, World

SKY_RAYS = 12


@compiled_loop
def _light_passed(solids: np.ndarray, textures: np.ndarray, direction: Vector, side: int) -> np.ndarray:
    table, others = solids[0], np.arange(1, len(solids))
    passed = np.ones((side, side), np.float32)
    step = table["half_size"][0] / table["mask_texels"][0] * SIDE / side
    for row, column in np.ndindex(side, side):
        point = along(vector(table["centre"]), vector(table["axes"][0]), (column + 0.5 - side / 2) * step)
        point = along(point, vector(table["axes"][1]), (row + 0.5 - side / 2) * step)
        _, index, _ = first_hit(solids, textures, others, point, unit(direction))
        if index != NONE:
            passed[row, column] = 0.6 * solids[index]["material"]["transmittance"]
    return passed


def with_shadows(world: World) -> np.ndarray:
    """The textures, and then `shading.SUNLIT` and `shading.OPEN_SKY`."""
    solids, textures, lighting = world
    solids = solids if lighting.shadows else solids[:1]
    sunlit = cv2.GaussianBlur(
        _light_passed(solids, textures, lighting.towards_lamp, SIDE), (0, 0), 0.5 + 15 * lighting.lamp_radius
    )
    # A sunflower spiral, lifted to the hemisphere, weighs the sky by the cosine.
    radius, angle = np.sqrt((np.arange(SKY_RAYS) + 0.5) / SKY_RAYS), 2.4 * np.arange(SKY_RAYS)
    rays = np.stack([radius * np.cos(angle), radius * np.sin(angle), np.sqrt(1 - radius**2)], 1) @ solids[0]["axes"]
    sky = np.mean([_light_passed(solids, textures, tuple(ray), SIDE // 4) for ray in rays], 0)
    sky = cv2.resize(cv2.GaussianBlur(0.3 + 0.7 * sky, (0, 0), 1), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    return np.vstack([textures, with_reductions(sunlit), with_reductions(sky)])
