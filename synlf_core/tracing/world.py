"""A scene as the arrays that the tracer reads. Its frame is the optical frame."""

from typing import NamedTuple

import numpy as np

BOX, CYLINDER, BALL, TUBE, SHEET = range(5)
"""Each fills the cube from -1 to 1 of its own frame. A tube is an open cylinder, and a sheet the square at z = 0."""
NONE = -1

MATERIAL = np.dtype(
    [
        ("colour", "f8", 3),  # multiplies the texture
        ("texture", "i8"),
        ("texels_per_unit", "f8"),
        ("reflectance", "f8"),  # at normal incidence: 0 is matte, 0.04 plastic or glass, and near 1 metal
        ("roughness", "f8"),  # the spread of reflected rays, in radians
        ("transmittance", "f8"),
        ("refraction", "f8"),  # the index; 1 for a thin wall
        ("waviness", "f8"),  # of the normals, in radians
        ("waves_per_unit", "f8"),
    ],
    align=True,
)
SOLID = np.dtype(
    [
        ("shape", "i8"),
        ("centre", "f8", 3),
        ("axes", "f8", (3, 3)),  # its own x, y and z, as rows of unit length
        ("half_size", "f8", 3),
        ("to_own", "f8", (3, 3)),  # each axis over its half size
        ("radius", "f8"),  # of a ball that holds it
        ("cutout", "i8"),  # a texture that is positive where a sheet has substance
        ("mask_texels", "f8", 2),  # from a sheet's middle to its edges, in its cutout or the table's shadows
        ("material", MATERIAL),
    ],
    align=True,  # else a GPU reads it byte by byte
)


def new_solid(
    shape: int, centre: np.ndarray, axes: np.ndarray, half_size: np.ndarray, material: np.ndarray
) -> np.ndarray:
    solid = np.zeros((), SOLID)
    solid["shape"], solid["centre"], solid["axes"], solid["half_size"] = shape, centre, axes, half_size
    solid["to_own"], solid["cutout"], solid["material"] = axes / half_size[:, None], NONE, material
    solid["radius"] = half_size.max() if shape == BALL else np.linalg.norm(half_size)
    if shape in (TUBE, SHEET):
        solid["material"]["refraction"] = 1
    return solid


class Camera(NamedTuple):
    """d = α/Z + β in view steps, with the axis through the middle of a square image."""

    size_px: int
    focal_px: float
    alpha: float
    beta: float
    aperture: float
    """The width of one view's patch of the main lens, in view steps. With 0 nothing is defocused."""


class Lighting(NamedTuple):
    towards_lamp: tuple[float, float, float]
    lamp: float
    lamp_radius: float
    """In radians."""
    ambient: float
    surroundings: int
    """The texture that a ray meets when it leaves the scene."""
    shadows: bool = True


class World(NamedTuple):
    solids: np.ndarray
    """Of SOLID. The first is the table, a sheet."""
    textures: np.ndarray
    """(texture, texel): see `texturing.with_reductions`."""
    lighting: Lighting
