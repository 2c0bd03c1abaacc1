"""Random robot cells: things on a table, and things that hang between it and the camera.

The table's middle is at Z = 1. Sizes are drawn in pixels, and heights above the table in disparity.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.spatial.transform import Rotation

from synlf_core.pglf.random_fields import log_uniform
from synlf_core.tracing.materials import PERIOD, Kind, Materials
from synlf_core.tracing.texturing import SIDE
from synlf_core.tracing.world import BALL, BOX, CYLINDER, SHEET, TUBE, Camera, Lighting, World, new_solid

Shares = dict[Kind, float]
FACING = np.diag([1.0, -1.0, -1.0])
"""Axes whose z points at the camera."""


class CellMix(BaseModel):
    """The share of cells that get each thing, and the shares of the materials."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    defocus: float = 0.7
    orderly: float = 0.4
    """Hand-sized parts near the focus distance, as an arm usually sees them. The rest vary far more."""
    square_on: float = 0.25
    """The camera looks straight down and edges follow its rows, so that patterns repeat exactly in the views."""
    bare: float = 0.3
    """Of the cells that are not orderly: nothing stands on the table."""
    shadowless: float = 0.15
    """For a bare table it is the other way round, so that often nothing gives a blank one's depth away."""
    cables: float = 0.25
    guard: float = 0.18
    plate: float = 0.24
    intruder: float = 0.22
    """Something far nearer than the rest, such as a finger."""
    tables: Shares = {"matte": 0.6, "blank": 0.15, "plastic": 0.06, "metal": 0.14, "regular": 0.05}
    bare_tables: Shares = {"matte": 0.52, "blank": 0.33, "regular": 0.15}
    things: Shares = {"matte": 0.2, "blank": 0.1, "plastic": 0.08, "metal": 0.22, "glass": 0.37, "regular": 0.03}
    hanging: Shares = {"matte": 0.5, "blank": 0.17, "metal": 0.08, "glass": 0.05, "regular": 0.2}
    plates: Shares = {"matte": 0.15, "blank": 0.1, "metal": 0.25, "glass": 0.38, "regular": 0.12}
    wires: Shares = {"matte": 0.3, "blank": 0.4, "plastic": 0.2, "metal": 0.1}
    shiny: bool = True
    """Without it, plastic, metal and glass are matte."""


class Cell(NamedTuple):
    world: World
    camera: Camera


class _Builder:
    def __init__(
        self, rng: np.random.Generator, size_px: int, reach: float, mix: CellMix, photos: Sequence[np.ndarray]
    ) -> None:
        self.rng, self.mix, self.materials = rng, mix, Materials(rng, photos)
        self.solids: list[np.ndarray] = []
        self.per_shift = 1 / reach
        """The disparity that shifts the outermost view by a pixel."""
        self.orderly, self.square_on = rng.random(2) < (mix.orderly, mix.square_on)
        focal_px = log_uniform(rng, 500, 3000)
        alpha = focal_px * log_uniform(rng, 0.007, 0.1 if rng.random() < 0.4 else 0.035) * self.per_shift
        table_shift_px = rng.normal(-1, 5) if rng.random() < 0.8 else rng.uniform(-0.12, 0.25) * size_px
        if self.orderly:
            alpha, table_shift_px = focal_px * log_uniform(rng, 0.009, 0.035) * self.per_shift, rng.normal(-1, 2.5)
        aperture = rng.choice([1, rng.uniform(0.3, 1.3)]) * (rng.random() < mix.defocus)
        self.camera = Camera(size_px, focal_px, alpha, table_shift_px * self.per_shift - alpha, float(aperture))
        self.table_axes = self._turned(55)

    def _turned(self, most_deg: float) -> np.ndarray:
        if self.square_on:
            return Rotation.from_euler("z", self.rng.choice([0, 0, 90, 45]), degrees=True).as_matrix() @ FACING
        angles = self.rng.uniform(0, (360, most_deg, 360))
        return Rotation.from_euler("zxz", angles, degrees=True).as_matrix() @ FACING

    def _kind(self, shares: Shares) -> Kind:
        kind = list(shares)[self.rng.choice(len(shares), p=list(shares.values()))]
        return kind if self.mix.shiny or kind in ("blank", "regular") else "matte"

    def _material(self, kind: Kind, depth: float = 1) -> np.ndarray:
        return self.materials.random(kind, depth / self.camera.focal_px)

    def _add(
        self, shape: int | np.integer, centre: np.ndarray, axes: np.ndarray, half_size: np.ndarray, material: np.ndarray
    ) -> np.ndarray:
        self.solids.append(new_solid(int(shape), centre, axes, half_size, material))
        return self.solids[-1]

    def _ray(self, spread: float) -> np.ndarray:
        """To Z = 1, through a random pixel within `spread` times the image."""
        return np.append(self.rng.uniform(-0.5, 0.5, 2) * spread * self.camera.size_px / self.camera.focal_px, 1)

    def _raised(self, least_px: float, most_px: float) -> float:
        """The Z at which the outermost view shifts a thing by between these, against the table."""
        return 1 / (1 + log_uniform(self.rng, least_px, most_px) * self.per_shift / self.camera.alpha)

    def add_table(self, shares: Shares) -> Kind:
        kind = self._kind(shares)
        table = self._add(SHEET, np.array([0, 0, 1.0]), self.table_axes, np.array([9, 9, 1.0]), self._material(kind))
        shadowed = 1.1 * (self.camera.size_px + 40) / self.camera.focal_px
        table["mask_texels"] = 9 / shadowed * SIDE / 2
        return kind

    def add_things(self, table: Kind) -> None:
        rng, up, focal_px = self.rng, self.table_axes[2], self.camera.focal_px
        usual = "blank" if table == "blank" and rng.random() < 0.6 else self._kind(self.mix.things)
        usual_px, heaped = log_uniform(rng, 12, 0.2 * self.camera.size_px + 12), rng.random() < 0.2
        if self.orderly:
            usual_px, heaped = log_uniform(rng, 14, 42), False
        count = rng.uniform(0.05, 0.3) * (1 + heaped) * (self.camera.size_px / usual_px) ** 2
        palette = [self._material(usual if rng.random() < 0.65 else self._kind(self.mix.things)) for _ in range(4)]
        placed: list[tuple[np.ndarray, float]] = []
        for _ in range(min(1 + int(count), 24)):
            shape = rng.choice([BOX, CYLINDER, BALL, TUBE], p=[0.38, 0.32, 0.22, 0.08])
            half_size = usual_px * np.exp(rng.normal(0, 0.3) + rng.normal(0, (0.25, 0.25, 0.45))) / focal_px
            if shape != BOX and rng.random() < 0.8:
                half_size[1 : 3 if shape == BALL else 2] = half_size[0]
            turn = Rotation.from_euler("xz", (90 * (rng.random() < 0.35), rng.uniform(0, 360)), degrees=True)
            turn = Rotation.from_quat(rng.normal(size=4)) if heaped else turn
            axes, ray = turn.as_matrix().T @ self.table_axes, self._ray(1.15)
            height = np.abs(axes @ up) @ half_size * (rng.uniform(0.5, 2.5) if heaped else 1)
            centre, footprint = ray * (up[2] + height) / (ray @ up), 0.9 * half_size.mean()
            if heaped or all(np.linalg.norm(centre - other) > footprint + its for other, its in placed):
                placed.append((centre, footprint))
                self._add(shape, centre, axes, half_size, palette[rng.integers(len(palette))])

    def add_cable(self) -> None:
        rng, depth = self.rng, self._raised(1.5, 30)
        material, radius = self._material(self._kind(self.mix.wires), depth), log_uniform(rng, 0.5, 5)
        span, steps = depth * self.camera.size_px / self.camera.focal_px, np.linspace(-1, 1, 9)[:, None]
        heading, bend = self._turned(35)[0], rng.normal(0, 0.3, 3) * (rng.random() < 0.7)
        for start, end in pairwise(self._ray(0.8) * depth + span * (0.8 * steps * heading + steps**2 * bend)):
            axes = np.roll(np.linalg.svd((end - start)[None])[2], -1, 0)
            half_size = np.array([*[radius * depth / self.camera.focal_px] * 2, 0.52 * np.linalg.norm(end - start)])
            self._add(CYLINDER, (start + end) / 2, axes, half_size, material)

    def add_guard(self) -> None:
        rng, depth = self.rng, self._raised(2, 40)
        half_px = rng.uniform(0.2, 0.9, 3) * self.camera.size_px
        material = self._material(self._kind(self.mix.wires), depth)
        guard = self._add(
            SHEET, self._ray(0.7) * depth, self._turned(30), half_px * depth / self.camera.focal_px, material
        )
        guard["cutout"], guard["mask_texels"] = (
            self.materials.lattice(),
            half_px[:2] * PERIOD / log_uniform(rng, 4, 36),
        )

    def add_hanging(self, shares: Shares, least_px: float, most_px: float) -> None:
        """A plate, a pane, a finger, a rod or a flat outline."""
        rng, depth, size_px = self.rng, self._raised(least_px, most_px), self.camera.size_px
        kind, shape = self._kind(shares), int(rng.choice([SHEET, BOX, CYLINDER, BALL], p=[0.55, 0.25, 0.15, 0.05]))
        half_px = np.array([log_uniform(rng, 4, 0.4 * size_px), rng.uniform(0.15, 0.8) * size_px, rng.uniform(3, 15)])
        axes, outlined = self._turned(25), shape == SHEET and rng.random() < 0.25
        if kind == "regular" or outlined:
            half_px[0] = rng.uniform(0.15, 0.7) * size_px
        elif kind in ("glass", "metal"):
            half_px[:2] = rng.uniform(0.12, 0.45, 2) * size_px
            shape = BALL if kind == "metal" and rng.random() < 0.4 else shape  # a mirror that bulges
        if shape == CYLINDER:
            axes, half_px = axes[[2, 0, 1]], half_px[[0, 0, 1]] * (0.5, 0.5, 1)
        half_size = half_px * depth / self.camera.focal_px
        thing = self._add(shape, self._ray(0.8) * depth, axes, half_size, self._material(kind, depth))
        if outlined:
            thing["cutout"], thing["mask_texels"] = self.materials.outline(), SIDE / 2
        elif kind == "glass" and shape == SHEET and rng.random() < 0.7:
            rim = self._add(SHEET, 0.9999 * thing["centre"], axes, half_size, self._material("blank", depth))
            rim["cutout"], rim["mask_texels"] = self.materials.frame(), SIDE / 2

    def finished(self, shadows: bool) -> Cell:
        rng = self.rng
        towards_lamp = np.append(rng.normal(0, 0.6, 2), 1) @ self.table_axes
        lighting = Lighting(
            tuple(towards_lamp / np.linalg.norm(towards_lamp)),
            lamp=log_uniform(rng, 0.1, 3),
            lamp_radius=log_uniform(rng, 0.02, 0.4),
            ambient=1.0,
            surroundings=self.materials.surroundings(),
            shadows=shadows,
        )
        return Cell(World(np.stack(self.solids), np.stack(self.materials.textures), lighting), self.camera)


def random_cell(
    rng: np.random.Generator, size_px: int, reach: float, mix: CellMix, photos: Sequence[np.ndarray]
) -> Cell:
    """For a camera whose outermost view is `reach` steps from the centre."""
    builder = _Builder(rng, size_px, reach, mix, photos)
    bare = not builder.orderly and rng.random() < mix.bare
    table = builder.add_table(mix.bare_tables if bare else mix.tables)
    if not bare:
        builder.add_things(table)
    clutter = 0.4 if builder.orderly else 1
    shares = np.array([mix.cables, mix.guard, clutter * mix.plate, clutter * mix.intruder])
    cables, guard, plate, intruder = rng.multinomial(1, shares / shares.sum()) if bare else rng.random(4) < shares
    for _ in range(rng.integers(1, 6) * cables):
        builder.add_cable()
    if guard:
        builder.add_guard()
    if plate:
        builder.add_hanging(mix.plates, 1.5, 30)
    if intruder:
        builder.add_hanging(mix.hanging, 16, 0.7 * size_px + 16)
    return builder.finished(shadows=rng.random() < (mix.shadowless if bare else 1 - mix.shadowless))
