"""One pixel, on a CPU or a GPU. Each ray has its own place in the pixel and in the view's patch of the lens."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from synlf_core.tracing.intersection import first_hit
from synlf_core.tracing.shading import radiance
from synlf_core.tracing.vectors import Vector, along, compiled, unit
from synlf_core.tracing.world import Camera, Lighting

TILE_PX = 8


def _lattice(count: int, steps: tuple[int, ...]) -> np.ndarray:
    """(count, 7) even offsets: in the pixel, in the lens, and for rough surfaces."""
    return (np.arange(count)[:, None] * steps % count + 0.5) / count - 0.5


FEW = np.array([(x, y, y, -x, 2 * x, 2 * y, 8 * x * y) for x, y in product((-0.25, 0.25), repeat=2)])
MANY = _lattice(19, (1, 8, 7, 3, 11, 5, 2)) * (1, 1, 1, 1, 2, 2, 2)
"""Textures are filtered, so FEW rays suffice away from outlines."""


class Shot(NamedTuple):
    """All that is read."""

    solids: np.ndarray
    textures: np.ndarray
    everything: np.ndarray
    """The index of each solid."""
    in_tiles: np.ndarray
    """(view, tile row, tile column, 1 + solid): how many solids may show in the tile, and then which."""
    offsets: np.ndarray
    few: np.ndarray
    many: np.ndarray
    lighting: Lighting
    camera: Camera


class Film(NamedTuple):
    """All that is written, as (view, row, column) unless it says otherwise."""

    colours: np.ndarray
    """(view, row, column, 3)"""
    disparity: np.ndarray
    """(row, column)"""
    signatures: np.ndarray
    """Of the faces that a pixel's rays met; -1 where they met different ones."""
    blur_px: np.ndarray
    near_outline: np.ndarray


@compiled
def _ray(camera: Camera, x: float, y: float, u: float, v: float) -> tuple[Vector, Vector]:
    middle, baseline = (camera.size_px - 1) / 2, camera.alpha / camera.focal_px
    direction = x - middle + u * camera.beta, y - middle + v * camera.beta, camera.focal_px
    return (u * baseline, v * baseline, 0.0), unit(direction)


@compiled
def _trace(shot: Shot, film: Film, rays: np.ndarray, view: int, row: int, column: int) -> None:
    solids, textures, everything, in_tiles, offsets, _, _, lighting, camera = shot
    tile = in_tiles[view, row // TILE_PX, column // TILE_PX]
    among, total, signature, most_blur = tile[1 : 1 + tile[0]], (0.0, 0.0, 0.0), 0, 0.0
    for ray in range(len(rays)):
        u, v = offsets[view, 0] + camera.aperture * rays[ray, 2], offsets[view, 1] + camera.aperture * rays[ray, 3]
        origin, direction = _ray(camera, column + rays[ray, 0], row + rays[ray, 1], u, v)
        hit = first_hit(solids, textures, among, origin, direction)
        blur = camera.aperture * abs(camera.alpha / (hit[0] * direction[2]) + camera.beta)
        width = 0.4 * math.sqrt(1 + blur * blur) * hit[0] / camera.focal_px
        scatter = rays[ray, 4], rays[ray, 5], rays[ray, 6]
        light, met = radiance(solids, textures, lighting, everything, origin, direction, hit, width, scatter)
        total, most_blur = along(total, light, 1 / len(rays)), max(blur, most_blur)
        signature = met if ray == 0 or met == signature else -1
    film.signatures[view, row, column], film.blur_px[view, row, column] = signature, most_blur
    for channel in range(3):
        film.colours[view, row, column, channel] = total[channel]


@compiled
def trace_roughly(shot: Shot, film: Film, view: int, row: int, column: int) -> None:
    _trace(shot, film, shot.few, view, row, column)
    if view == 0:
        origin, direction = _ray(shot.camera, float(column), float(row), 0.0, 0.0)
        distance, _, _ = first_hit(shot.solids, shot.textures, shot.everything, origin, direction)
        film.disparity[row, column] = shot.camera.alpha / (distance * direction[2]) + shot.camera.beta


@compiled
def mark_outlines(shot: Shot, film: Film, view: int, row: int, column: int) -> None:
    signatures, near, last = film.signatures[view], film.near_outline[view], shot.camera.size_px - 1
    own, reach = signatures[row, column], int(0.25 * film.blur_px[view, row, column] + 0.6)
    if own < 0:
        for y in range(max(row - reach, 0), min(row + reach, last) + 1):
            for x in range(max(column - reach, 0), min(column + reach, last) + 1):
                near[y, x] = True
    for other in ((min(row + 1, last), column), (row, min(column + 1, last))):
        if signatures[other] != own and min(own, signatures[other]) >= 0:
            near[other] = near[row, column] = True


@compiled
def trace_outlines(shot: Shot, film: Film, view: int, row: int, column: int) -> None:
    if film.near_outline[view, row, column]:
        _trace(shot, film, shot.many, view, row, column)
