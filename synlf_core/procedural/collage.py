"""Scenes of overlapping shapes in relief, for PG-LF.

Surfaces are built in nearness, a linear function of inverse depth, in which a plane is a ramp.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from synlf_core.datasets.rgbd_frame import RgbdFrame
from synlf_core.pglf.random_fields import log_uniform, smooth_noise
from synlf_core.procedural.outlines import random_outline
from synlf_core.procedural.relief import Light, ramp, random_face, random_relief, shaded, side_wall, with_rim
from synlf_core.procedural.textures import random_texture

SMALLEST_OBJECT_PX, LARGEST_OBJECT_PX = 80, 800


class Scene(NamedTuple):
    front: RgbdFrame
    hidden: RgbdFrame
    """The next surface behind each object, which side views see part of."""


class _Layer(NamedTuple):
    image: np.ndarray
    nearness: np.ndarray

    def part(self, window: tuple[slice, slice]) -> "_Layer":
        return _Layer(self.image[window], self.nearness[window])

    def take(self, other: "_Layer", where: np.ndarray) -> None:
        cv2.copyTo(other.image, where.view(np.uint8), self.image)
        np.copyto(self.nearness, other.nearness, where=where)


class _Painter:
    """Keeps the nearest two surfaces at each pixel."""

    def __init__(self, rng: np.random.Generator, size: int, photos: Sequence[np.ndarray]) -> None:
        self.rng, self.size, self.photos, self.light = rng, size, photos, Light.random(rng)
        self.front, self.hidden = (
            _Layer(np.zeros((size, size, 3), np.float32), np.full((size, size), -np.inf, np.float32)) for _ in range(2)
        )
        self.material = random_texture(rng, size, photos)
        self.new_material_share = 0 if rng.random() < 0.1 else 0.9

    def maybe_change_material(self, side: int) -> None:
        if self.rng.random() < self.new_material_share:
            self.material = random_texture(self.rng, side, self.photos)

    def _surface(self, mask: np.ndarray, base: np.ndarray, is_wall: bool) -> _Layer:
        rng, relief = self.rng, random_relief(self.rng, mask, is_wall)
        self.material = cv2.rotate(self.material, cv2.ROTATE_90_CLOCKWISE)
        albedo = self.material[: len(mask), : len(mask)]
        short = len(mask) - len(albedo)
        albedo = cv2.copyMakeBorder(albedo, 0, short, 0, short, cv2.BORDER_REFLECT)
        colours = shaded(albedo, self.light.shading(relief) * rng.uniform(0.7, 1.1))
        return _Layer(colours, base + relief * (log_uniform(rng, 0.15, 1.4) / self.size))

    def add_wall(self, steepest: float) -> None:
        wall = self._surface(np.ones((self.size,) * 2, np.uint8), ramp(self.rng, self.size, steepest), is_wall=True)
        for layer in (self.front, self.hidden):
            layer.take(wall, wall.nearness > layer.nearness)

    def add_object(self, side: int, centre: np.ndarray, nearness: float) -> None:
        rng, corner = self.rng, centre.astype(int) - side // 2
        first, last = corner.clip(min=0), (corner + side).clip(max=self.size)
        in_scene, in_object = (
            (slice(top, bottom), slice(left, right))
            for (top, left), (bottom, right) in ((first, last), (first - corner, last - corner))
        )
        front, hidden = self.front.part(in_scene), self.hidden.part(in_scene)
        mask = np.pad(random_outline(rng, side - 2), 1)
        thing = self._surface(mask, nearness + ramp(rng, side, 1.2 * side / self.size), is_wall=False)
        thing, mask = thing.part(in_object), mask[in_object]
        for _ in range(rng.choice(3, p=[0.35, 0.4, 0.25])):
            face = random_face(rng, mask)
            setback = side_wall(rng, face) if rng.random() < 0.3 else 0
            thing = _Layer(with_rim(rng, thing.image, face, front.image), thing.nearness - setback)
        covers = mask > 0
        in_front = covers & (thing.nearness > front.nearness)
        hidden.take(thing, covers & (thing.nearness > hidden.nearness))
        hidden.take(front, in_front)
        front.take(thing, in_front)

    def lit(self) -> Scene:
        """With soft shadows beside nearer things, and pools of light: edges in the image that are none in depth."""
        rng, size = self.rng, self.size
        spread = 2 * int(log_uniform(rng, 4, 50)) + 1
        around = np.roll(cv2.blur(self.front.nearness, (spread, spread)), rng.integers(-25, 26, 2), (0, 1))
        darkest = max(rng.uniform(-0.6, 0.8), 0)
        pools = rng.uniform(0, 0.8) ** 2 * np.tanh(log_uniform(rng, 0.5, 25) * smooth_noise(rng, size, size, 220))
        frames = []
        for image, nearness in (self.front, self.hidden):
            lighting = (1 + pools) * (1 - darkest * np.clip((around - nearness) * 6, 0, 1))
            frames.append(RgbdFrame(shaded(image, lighting), 1 / (0.7 + np.maximum(nearness, -0.65))))
        return Scene(*frames)


def random_scene(rng: np.random.Generator, size: int, photos: Sequence[np.ndarray] = ()) -> Scene:
    """A square scene of walls and objects, mostly between 0.6 and 1.5 m."""
    painter = _Painter(rng, size, photos)
    painter.add_wall(0.8)
    if rng.random() < 0.5:
        painter.maybe_change_material(size)
        painter.add_wall(2.0)

    for _ in range(int(log_uniform(rng, 1.5, 10) * max(size / 312, 1) ** 1.3) * (rng.random() < 0.95)):
        side = int(log_uniform(rng, SMALLEST_OBJECT_PX, min(1.6 * size, LARGEST_OBJECT_PX)))
        centre = rng.uniform(0, size, 2)
        nearness = rng.uniform(0.1, 1) if rng.random() < 0.75 else rng.uniform(0, 0.2)
        painter.maybe_change_material(side)
        painter.add_object(side, centre, nearness)
        while rng.random() < 0.4:  # its parts, in the same material and a small step away
            centre = rng.normal(centre, 0.2 * side).clip(0, size - 1)
            nearness += rng.normal(0.03, 0.08)
            painter.add_object(max(int(side * rng.uniform(0.3, 1)), 32), centre, nearness)
    return painter.lit()
