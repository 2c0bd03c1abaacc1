"""A world's views. Each ray has its own place in the pixel and in the view's patch of the lens."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from synlf_core.lightfield import Offset
from synlf_core.tracing.intersection import first_hit
from synlf_core.tracing.shading import radiance
from synlf_core.tracing.shadows import with_shadows
from synlf_core.tracing.vectors import Vector, along, compiled, compiled_loop, unit
from synlf_core.tracing.world import Camera, Lighting, World

TILE_PX = 8
CORNERS = np.array(list(product((-1, 1), repeat=3)))


def _lattice(count: int, steps: tuple[int, ...]) -> np.ndarray:
    """(count, 7) even offsets: in the pixel, in the lens, and for rough surfaces."""
    return (np.arange(count)[:, None] * steps % count + 0.5) / count - 0.5


FEW = np.array([(x, y, y, -x, 2 * x, 2 * y, 8 * x * y) for x, y in product((-0.25, 0.25), repeat=2)])
MANY = _lattice(19, (1, 8, 7, 3, 11, 5, 2)) * (1, 1, 1, 1, 2, 2, 2)
"""Textures are filtered, so FEW rays suffice away from outlines."""


@compiled
def _ray(camera: Camera, x: float, y: float, u: float, v: float) -> tuple[Vector, Vector]:
    middle, baseline = (camera.size_px - 1) / 2, camera.alpha / camera.focal_px
    direction = x - middle + u * camera.beta, y - middle + v * camera.beta, camera.focal_px
    return (u * baseline, v * baseline, 0.0), unit(direction)


@compiled_loop
def _trace_view(
    solids: np.ndarray,
    textures: np.ndarray,
    lighting: Lighting,
    camera: Camera,
    offset: tuple[float, float],
    in_tile: np.ndarray,
    rays: np.ndarray,
    wanted: np.ndarray,
    colours: np.ndarray,
    signatures: np.ndarray,
    blur_px: np.ndarray,
) -> None:
    """Fills the last three at the `wanted` pixels. A signature is -1 where a pixel's rays met different faces."""
    everything = np.arange(len(solids))
    for tile_row, tile_column in np.ndindex(in_tile.shape[0], in_tile.shape[1]):
        among = np.flatnonzero(in_tile[tile_row, tile_column])
        for down, across in np.ndindex(TILE_PX, TILE_PX):
            row, column = tile_row * TILE_PX + down, tile_column * TILE_PX + across
            if max(row, column) >= camera.size_px or not wanted[row, column]:
                continue
            total, blur_px[row, column] = (0.0, 0.0, 0.0), 0
            for ray in range(len(rays)):
                u, v = offset[0] + camera.aperture * rays[ray, 2], offset[1] + camera.aperture * rays[ray, 3]
                origin, direction = _ray(camera, column + rays[ray, 0], row + rays[ray, 1], u, v)
                hit = first_hit(solids, textures, among, origin, direction)
                blur = camera.aperture * abs(camera.alpha / (hit[0] * direction[2]) + camera.beta)
                width = 0.4 * math.sqrt(1 + blur * blur) * hit[0] / camera.focal_px
                scatter = rays[ray, 4], rays[ray, 5], rays[ray, 6]
                light, met = radiance(solids, textures, lighting, everything, origin, direction, hit, width, scatter)
                total = along(total, light, 1 / len(rays))
                signatures[row, column] = met if ray == 0 or met == signatures[row, column] else -1
                blur_px[row, column] = max(blur, blur_px[row, column])
            colours[row, column, 0], colours[row, column, 1], colours[row, column, 2] = total


@compiled_loop
def _near_outlines(signatures: np.ndarray, blur_px: np.ndarray) -> np.ndarray:
    near, last = np.zeros(signatures.shape, np.bool_), len(signatures) - 1
    for row, column in np.ndindex(last + 1, last + 1):
        own, reach = signatures[row, column], int(0.25 * blur_px[row, column] + 0.6)
        if own < 0:
            near[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1] = True
        for other in ((min(row + 1, last), column), (row, min(column + 1, last))):
            if signatures[other] != own and min(own, signatures[other]) >= 0:
                near[other] = near[row, column] = True
    return near


@compiled_loop
def _trace_disparity(solids: np.ndarray, textures: np.ndarray, camera: Camera) -> np.ndarray:
    everything, disparity = np.arange(len(solids)), np.empty((camera.size_px, camera.size_px), np.float32)
    for row, column in np.ndindex(camera.size_px, camera.size_px):
        origin, direction = _ray(camera, float(column), float(row), 0.0, 0.0)
        distance, _, _ = first_hit(solids, textures, everything, origin, direction)
        disparity[row, column] = camera.alpha / (distance * direction[2]) + camera.beta
    return disparity


def _solids_in_tiles(solids: np.ndarray, camera: Camera, offset: Offset) -> np.ndarray:
    """(tile row, tile column, solid): whether a solid's bounding box may show in each tile of a view."""
    corners = solids["centre"][:, None] + CORNERS * solids["half_size"][:, None] @ solids["axes"]
    depth = corners[..., 2:].clip(min=1e-3)
    disparity = camera.alpha / depth + camera.beta
    pixels = camera.focal_px * corners[..., :2] / depth + (camera.size_px - 1) / 2 - disparity * offset
    blur = 1 + camera.aperture * np.abs(disparity) / 2
    starts = np.arange(0, camera.size_px, TILE_PX)[:, None, None]
    overlaps = (starts + TILE_PX > (pixels - blur).min(1)) & (starts < (pixels + blur).max(1))
    return (overlaps[None, :, :, 0] & overlaps[:, None, :, 1]) | (corners[..., 2].min(1) < 1e-3)


def render(world: World, camera: Camera, offsets: Sequence[Offset]) -> tuple[np.ndarray, np.ndarray]:
    """Linear (view, row, column, 3) views, and the disparity of the first surface on each centre pixel's ray."""
    textures, size = with_shadows(world), (camera.size_px,) * 2
    views = np.empty((len(offsets), *size, 3), np.float32)
    signatures, blur_px = np.empty(size, np.int64), np.empty(size)
    for view, (u, v) in zip(views, offsets, strict=True):
        in_tile = _solids_in_tiles(world.solids, camera, (u, v))
        scene = world.solids, textures, world.lighting, camera, (float(u), float(v)), in_tile
        _trace_view(*scene, FEW, np.ones(size, bool), view, signatures, blur_px)
        _trace_view(*scene, MANY, _near_outlines(signatures, blur_px), view, signatures, blur_px)
    views = np.nan_to_num(views, copy=False, posinf=0).clip(min=0)  # a grazing ray may divide by zero
    return views, _trace_disparity(world.solids, textures, camera)
