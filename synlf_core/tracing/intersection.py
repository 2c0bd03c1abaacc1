"""Where rays meet solids."""

import math

import numpy as np

from synlf_core.tracing.texturing import SIDE, bilinear
from synlf_core.tracing.vectors import Vector, along, compiled, dot, scaled, unit, vector
from synlf_core.tracing.world import BALL, BOX, NONE, SHEET, TUBE

MISS, START = 1e6, 1e-6
CURVED = 3
"""A hit's face is the axis that it is square to, or this."""


@compiled
def _to_own(solid: np.void, a: Vector) -> Vector:
    rows = solid["to_own"]
    return (
        rows[0, 0] * a[0] + rows[0, 1] * a[1] + rows[0, 2] * a[2],
        rows[1, 0] * a[0] + rows[1, 1] * a[1] + rows[1, 2] * a[2],
        rows[2, 0] * a[0] + rows[2, 1] * a[1] + rows[2, 2] * a[2],
    )


@compiled
def own_point(solid: np.void, point: Vector) -> Vector:
    return _to_own(solid, along(point, vector(solid["centre"]), -1.0))


@compiled
def _slab(start: float, step: float) -> tuple[float, float]:
    pace = 1 / (step + 1e-12)
    return -start * pace - abs(pace), -start * pace + abs(pace)


@compiled
def _chord(start: Vector, step: Vector) -> tuple[float, float]:
    """Through the unit ball."""
    speed = dot(step, step) + 1e-20
    closest = -dot(start, step) / speed
    nearest = along(start, step, closest)
    inside = 1 - dot(nearest, nearest)
    if inside <= 0:
        return MISS, -MISS
    return closest - math.sqrt(inside / speed), closest + math.sqrt(inside / speed)


@compiled
def _meet_sheet(solid: np.void, textures: np.ndarray, start: Vector, step: Vector) -> float:
    distance = -start[2] / (step[2] + 1e-12)
    x, y, _ = along(start, step, distance)
    if distance < START or max(abs(x), abs(y)) > 1:
        return MISS
    if solid["cutout"] == NONE:
        return distance
    x, y = x * solid["mask_texels"][0] + SIDE / 2, y * solid["mask_texels"][1] + SIDE / 2
    return distance if bilinear(textures, solid["cutout"], 0, x, y) > 0 else MISS


@compiled
def _meet(solid: np.void, textures: np.ndarray, origin: Vector, direction: Vector) -> tuple[float, int]:
    """The distance to the first surface, from outside or inside, and its face."""
    start, step, shape = own_point(solid, origin), _to_own(solid, direction), solid["shape"]
    if shape == SHEET:
        return _meet_sheet(solid, textures, start, step), 2
    enter, leave, entry_face, exit_face = -MISS, MISS, CURVED, CURVED
    if shape == BALL:
        enter, leave = _chord(start, step)
    elif shape != BOX:
        enter, leave = _chord((start[0], start[1], 0.0), (step[0], step[1], 0.0))
    if shape == TUBE:
        for distance in (enter, leave):
            if distance > START and abs(start[2] + distance * step[2]) < 1:
                return distance, CURVED
        return MISS, CURVED
    for axis in range(0 if shape == BOX else 3 if shape == BALL else 2, 3):
        first, last = _slab(start[axis], step[axis])
        if first > enter:
            enter, entry_face = first, axis
        if last < leave:
            leave, exit_face = last, axis
    if enter > leave or leave < START:
        return MISS, CURVED
    return (enter, entry_face) if enter > START else (leave, exit_face)


@compiled
def first_hit(
    solids: np.ndarray, textures: np.ndarray, among: np.ndarray, origin: Vector, direction: Vector
) -> tuple[float, int, int]:
    """The distance along a unit direction, which of the solids `among` is met, or NONE, and its face."""
    nearest, which, face = MISS, NONE, CURVED
    for index in among:
        solid = solids[index]
        offset = along(vector(solid["centre"]), origin, -1.0)
        ahead, radius = dot(offset, direction), solid["radius"]
        if ahead > -radius and dot(offset, offset) - ahead * ahead < radius * radius:
            distance, its_face = _meet(solid, textures, origin, direction)
            if distance < nearest:
                nearest, which, face = distance, index, its_face
    return nearest, which, face


@compiled
def outward_normal(solid: np.void, own: Vector, face: int) -> Vector:
    rows = solid["to_own"]
    if face != CURVED:
        return scaled(vector(solid["axes"][face]), math.copysign(1.0, own[face]))
    normal = along(scaled(vector(rows[0]), own[0]), vector(rows[1]), own[1])
    return unit(along(normal, vector(rows[2]), own[2] if solid["shape"] == BALL else 0.0))
