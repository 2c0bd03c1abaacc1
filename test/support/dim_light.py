"""Frames of a wall that a small pixel takes at high gain."""

import numpy as np
from support import small_camera

FULL_SCALE_ELECTRONS, READ_NOISE_ELECTRONS = 1000, 2


def dim_walls(count, light=1 / 16):
    """By default about 17 electrons a pixel, or 4 of 255 counts."""
    wall = small_camera.camera().capture(small_camera.wall(small_camera.WALL_M))
    electrons, rng = wall * (light * FULL_SCALE_ELECTRONS / 255), np.random.default_rng(0)
    noisy = (rng.poisson(electrons) + rng.normal(0, READ_NOISE_ELECTRONS, wall.shape) for _ in range(count))
    return [np.rint(each * 255 / FULL_SCALE_ELECTRONS).clip(0, 255).astype(np.uint8) for each in noisy]
