"""The light along one ray. It follows a single path and has no noise, so that a few rays make a pixel."""

import math

import numpy as np

from synlf_core.tracing.intersection import CURVED, first_hit, outward_normal, own_point
from synlf_core.tracing.texturing import SIDE, bilinear, filtered
from synlf_core.tracing.vectors import Vector, along, compiled, dot, scaled, unit, vector
from synlf_core.tracing.world import BALL, NONE, Lighting

BOUNCES, FAINTEST = 6, 0.02
SUNLIT, OPEN_SKY = -2, -1
"""The last two textures say how much of the lamp and of the surroundings the table sees."""


@compiled
def _surroundings(textures: np.ndarray, lighting: Lighting, direction: Vector, spread: float) -> float:
    per_radian = SIDE / (1.3 - direction[2])
    x, y = direction[0] * per_radian, direction[1] * per_radian
    light = lighting.ambient * filtered(textures, lighting.surroundings, x, y, spread * per_radian)
    radius = lighting.lamp_radius**2 + spread**2
    off_lamp = 2 * (1 - dot(direction, lighting.towards_lamp)) / radius
    return light + (lighting.lamp / radius / (1 + off_lamp**3) if off_lamp < 30 else 0.0)


@compiled
def _albedo(solid: np.void, textures: np.ndarray, own: Vector, face: int, width: float) -> float:
    material, size = solid["material"], solid["half_size"]
    if face == CURVED and solid["shape"] != BALL:
        x, y = math.asin(max(-1.0, min(own[0], 1.0))) * size[0], own[2] * size[2]
    else:
        first, second = (1, 2) if face == 0 else (0, 2) if face == 1 else (0, 1)
        x, y = own[first] * size[first], own[second] * size[second]
    texels = material["texels_per_unit"]
    return filtered(textures, material["texture"], x * texels + 97 * face, y * texels + 61, width * texels)


@compiled
def _irradiance(
    table: np.void, textures: np.ndarray, lighting: Lighting, point: Vector, normal: Vector, on_table: bool
) -> float:
    direct, own = lighting.lamp * max(dot(normal, lighting.towards_lamp), 0.0), own_point(table, point)
    if on_table:
        x, y = own[0] * table["mask_texels"][0] + SIDE / 2, own[1] * table["mask_texels"][1] + SIDE / 2
        sunlit, sky = bilinear(textures, SUNLIT, 0, x, y), bilinear(textures, OPEN_SKY, 0, x, y)
        return direct * sunlit + lighting.ambient * sky
    contact = 1 / (1 + abs(own[2]) * table["mask_texels"][0] / 6)
    return direct + lighting.ambient * (0.75 + 0.25 * dot(normal, vector(table["axes"][2]))) * (1 - 0.35 * contact)


@compiled
def _wavy(normal: Vector, point: Vector, material: np.void) -> Vector:
    if material["waviness"] == 0:
        return normal
    x, y, z = scaled(point, material["waves_per_unit"])
    waves = math.sin(x + 0.6 * z + math.sin(0.7 * y)), math.sin(1.2 * y - 0.5 * x), math.sin(z + 0.8 * y)
    return unit(along(normal, waves, material["waviness"]))


@compiled
def _refracted(direction: Vector, normal: Vector, facing: float, ratio: float) -> tuple[Vector, bool]:
    """The new direction, and whether it crosses the surface. `normal` faces the ray."""
    left = 1 - ratio * ratio * (1 - facing * facing)
    if left < 0:
        return along(direction, normal, 2 * facing), False
    return along(scaled(direction, ratio), normal, ratio * facing - math.sqrt(left)), True


@compiled
def radiance(
    solids: np.ndarray,
    textures: np.ndarray,
    lighting: Lighting,
    everything: np.ndarray,
    origin: Vector,
    direction: Vector,
    hit: tuple[float, int, int],
    width: float,
    scatter: Vector,
) -> tuple[Vector, int]:
    """RGB from a ray's first `hit` on, and a signature of the faces that it met.

    `width` is the bundle's that the ray stands for, at that hit. `scatter` deflects it at rough surfaces.
    """
    light, weight, spread, signature = (0.0, 0.0, 0.0), 1.0, width / hit[0], 0
    for _ in range(BOUNCES):
        distance, index, face = hit
        if index == NONE:
            break
        solid, origin = solids[index], along(origin, direction, distance)
        material, own = solid["material"], own_point(solid, origin)
        signature = (signature * 131 + 4 * index + face + 1) % 1_000_003 if weight > 0.1 else signature
        normal = outward_normal(solid, own, face)
        entering = dot(normal, direction) < 0
        normal = _wavy(normal if entering else scaled(normal, -1.0), origin, material)
        facing = min(max(-dot(normal, direction), 0.02), 1.0)

        marks = _albedo(solid, textures, own, face, width / math.sqrt(facing))
        diffuse = marks * _irradiance(solids[0], textures, lighting, origin, normal, index == 0)
        light = along(light, vector(material["colour"]), weight * diffuse)
        if material["reflectance"] == 0:
            return light, signature

        roughness = material["roughness"]
        fresnel = material["reflectance"] + (1 - material["reflectance"]) * (1 - facing) ** 5 / (1 + 8 * roughness)
        mirrored = along(direction, normal, 2 * facing)
        spread += width / solid["half_size"][0] if face == CURVED else 0.0
        if material["transmittance"] > 0:
            glint = weight * fresnel * _surroundings(textures, lighting, mirrored, 2 * spread)
            light = along(light, (1.0, 1.0, 1.0), glint)
            ratio = 1 / material["refraction"] if entering else material["refraction"]
            direction, crosses = _refracted(direction, normal, facing, ratio)
            direction = unit(along(direction, scatter, roughness))
            weight *= material["transmittance"] ** marks * (1 - fresnel if crosses else 1.0)  # dust also hides
        else:
            direction, weight = unit(along(mirrored, scatter, roughness)), weight * fresnel
            if weight < 0.1 and index > 0 and facing > 0.5:  # too faint for the things in it to show
                direction, spread = mirrored, 2 * spread + roughness
                break
        if weight < FAINTEST:
            return light, signature
        spread += 0.6 * roughness
        hit = first_hit(solids, textures, everything, origin, direction)
        width += spread * min(hit[0], 1.0)
    return along(light, (1.0, 1.0, 1.0), weight * _surroundings(textures, lighting, direction, spread)), signature
