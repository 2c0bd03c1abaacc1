"""A world's views."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from synlf_core.lightfield import Offset
from synlf_core.tracing.pixels import FEW, MANY, TILE_PX, Film, Shot, mark_outlines, trace_outlines, trace_roughly
from synlf_core.tracing.shadows import with_shadows
from synlf_core.tracing.vectors import compiled_loop
from synlf_core.tracing.world import Camera, World

CORNERS = np.array(list(product((-1, 1), repeat=3)))

Exposure = Callable[[Shot, Film], None]


@compiled_loop
def expose_on_cpu(shot: Shot, film: Film) -> None:
    for view, row, column in np.ndindex(film.signatures.shape):
        trace_roughly(shot, film, view, row, column)
    for view, row, column in np.ndindex(film.signatures.shape):
        mark_outlines(shot, film, view, row, column)
    for view, row, column in np.ndindex(film.signatures.shape):
        trace_outlines(shot, film, view, row, column)


def _solids_in_tiles(solids: np.ndarray, camera: Camera, offset: Offset) -> np.ndarray:
    """One view of `Shot.in_tiles`, by bounding boxes."""
    corners = solids["centre"][:, None] + CORNERS * solids["half_size"][:, None] @ solids["axes"]
    depth = corners[..., 2:].clip(min=1e-3)
    disparity = camera.alpha / depth + camera.beta
    pixels = camera.focal_px * corners[..., :2] / depth + (camera.size_px - 1) / 2 - disparity * offset
    blur = 1 + camera.aperture * np.abs(disparity) / 2
    starts = np.arange(0, camera.size_px, TILE_PX)[:, None, None]
    overlaps = (starts + TILE_PX > (pixels - blur).min(1)) & (starts < (pixels + blur).max(1))
    shown = (overlaps[None, :, :, 0] & overlaps[:, None, :, 1]) | (corners[..., 2].min(1) < 1e-3)
    return np.dstack([shown.sum(2), np.argsort(~shown, kind="stable")]).astype(np.int16)


def shot_of(world: World, camera: Camera, offsets: Sequence[Offset]) -> Shot:
    in_tiles = np.stack([_solids_in_tiles(world.solids, camera, offset) for offset in offsets])
    arrays = world.solids, with_shadows(world), np.arange(len(world.solids)), in_tiles, np.array(offsets, float)
    return Shot(*arrays, FEW, MANY, world.lighting, camera)


def blank_film(view_count: int, size_px: int) -> Film:
    shape = view_count, size_px, size_px
    pictures = np.zeros((*shape, 3), np.float32), np.zeros(shape[1:], np.float32)
    return Film(*pictures, np.zeros(shape, np.int32), np.zeros(shape, np.float32), np.zeros(shape, bool))


def render(
    world: World, camera: Camera, offsets: Sequence[Offset], expose: Exposure = expose_on_cpu
) -> tuple[np.ndarray, np.ndarray]:
    """Linear (view, row, column, 3) views, and the disparity of the first surface on each centre pixel's ray."""
    film = blank_film(len(offsets), camera.size_px)
    expose(shot_of(world, camera, offsets), film)
    views = film.colours
    views[~((views > 0) & (views < np.inf))] = 0  # a grazing ray may divide by zero
    return views, film.disparity
