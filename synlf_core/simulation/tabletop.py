"""A wooden table with a few things on it. The scene's z is up, and its origin is the middle of the tabletop."""

import numpy as np

from synlf_core.simulation.lighting import lit, shadowed_floor
from synlf_core.simulation.materials import Colour, label, mottled, toy_block, wood
from synlf_core.simulation.paints import faces, flat, folded, wrapped
from synlf_core.simulation.scene import Paint, Scene, Shape, Solid, look_at, pose

SWAY_PERIOD_S = 20.0


def tabletop() -> Scene:
    rng = np.random.default_rng(3)

    def block(colour: Colour, letter: str) -> Paint:
        face = toy_block(rng, colour, letter)
        return faces(folded(face), flat(face[::-1], (0.036, 0.036)))

    blue, red, green = (0.1, 0.33, 0.62), (0.78, 0.14, 0.12), (0.13, 0.52, 0.3)
    carton = faces(
        folded(label(rng, (340, 300), blue, "SynLF")), flat(mottled(rng, (96, 96), blue, 0.16), (0.09, 0.09))
    )
    lid = flat(wood(rng, (128, 128), (0.85, 0.7, 0.5), (0.5, 0.35, 0.2)), (0.06, 0.06))
    tin = faces(wrapped(label(rng, (260, 600), red, "TEA", width=0.24)), lid)
    orange = wrapped(mottled(rng, (150, 460), (0.97, 0.52, 0.1), 0.085))
    stone = wrapped(mottled(rng, (100, 300), (0.42, 0.66, 0.58), 0.2))
    things = [
        (_standing("box", (0.08, 0.04, 0.086), (-0.07, 0.066), 34, carton), 0.03),
        (_standing("cylinder", (0.06, 0.06, 0.082), (0.058, 0.078), 4, tin), 0.25),
        (_standing("ball", (0.062, 0.062, 0.058), (0.002, -0.012), 0, orange), 0.2),
        (_standing("box", (0.036, 0.036, 0.036), (-0.066, -0.072), 42, block(green, "Z")), 0.03),
        (_standing("box", (0.036, 0.036, 0.036), (0.084, -0.036), -24, block(blue, "X")), 0.03),
        (_standing("ball", (0.028, 0.028, 0.028), (0.036, -0.096), 0, stone), 0.45),
    ]
    solids = [solid for solid, _ in things]
    boards = flat(wood(rng, (1024, 1024), (0.86, 0.67, 0.45), (0.43, 0.26, 0.14), planks=6), (0.5, 0.5))
    table = Solid("box", (2.0, 2.0, 0.03), pose((0, 0, -0.015)), shadowed_floor(boards, solids))
    return [table, *(lit(solid, [s for s in solids if s is not solid], gloss) for solid, gloss in things)]


def tabletop_viewpoint(time_s: float = 0.0) -> np.ndarray:
    """The pose of a camera that an arm sways around the table, about 0.65 m from the things on it."""
    phase = 2 * np.pi * time_s / SWAY_PERIOD_S
    azimuth, elevation = np.radians(12 + 40 * np.sin(phase)), np.radians(33 + 4 * np.sin(2 * phase))
    back = np.array([np.sin(azimuth) * np.cos(elevation), -np.cos(azimuth) * np.cos(elevation), np.sin(elevation)])
    target_m = np.array([0, 0, 0.034])
    return look_at(tuple(target_m + 0.66 * back), tuple(target_m))


def _standing(
    shape: Shape, size_m: tuple[float, float, float], place_m: tuple[float, float], turn_deg: float, albedo: Paint
) -> Solid:
    return Solid(shape, size_m, pose((*place_m, size_m[2] / 2), (0, 0, turn_deg)), albedo)
