"""Random materials, and the textures that one scene's materials share."""

from collections.abc import Sequence
from typing import Literal

import cv2
import numpy as np

from synlf_core.pglf.random_fields import log_uniform, smooth_noise
from synlf_core.procedural.outlines import random_outline
from synlf_core.procedural.textures import random_texture
from synlf_core.tracing.texturing import SIDE, with_reductions
from synlf_core.tracing.world import MATERIAL

Kind = Literal["matte", "blank", "plastic", "metal", "glass", "regular"]
PERIOD = 32
"""Of regular patterns and lattices, in texels."""
_PHASE = 2 * np.pi * (np.arange(SIDE, dtype=np.float32) + 0.5) / PERIOD


class Materials:
    def __init__(self, rng: np.random.Generator, photos: Sequence[np.ndarray]) -> None:
        self.rng, self.photos = rng, photos
        self.textures: list[np.ndarray] = []

    def _add(self, texture: np.ndarray) -> int:
        self.textures.append(with_reductions(texture.astype(np.float32)))
        return len(self.textures) - 1

    def _marks(self) -> np.ndarray:
        """The logarithm of an albedo, of unit variance."""
        rng = self.rng
        if rng.random() < 0.45:  # stone, cast metal and dust have marks of every size
            slope, finest = rng.uniform(-0.1, 0.6), log_uniform(rng, 1.5, 5)
            marks = sum(
                smooth_noise(rng, SIDE, SIDE, finest * 2**octave) * 2 ** (slope * octave) for octave in range(5)
            )
            marks = cv2.blur(np.asarray(marks), (int(rng.choice([1, 1, 1, 1, 9, 25])), 1))
        else:
            marks = np.log(random_texture(rng, SIDE, self.photos)[..., 1])
        return ((marks - marks.mean()) / (marks.std() + 1e-6)).clip(-3, 3)

    def _regular(self) -> np.ndarray:
        """Stripes, checks, dots or a grid, which repeat exactly."""
        rng, x, y = self.rng, np.cos(_PHASE)[None], np.cos(_PHASE)[:, None]
        pattern = [x + 0 * y, x * y, x * y, x + y - rng.uniform(0, 1), np.maximum(x, y) - 0.7][rng.integers(5)]
        return np.tanh(pattern * rng.choice([1, 30, 30]))

    def surroundings(self) -> int:
        light = np.exp(
            cv2.GaussianBlur(self._marks(), (0, 0), log_uniform(self.rng, 0.5, 6)) * self.rng.uniform(0.3, 1.3)
        )
        return self._add(light / light.mean())

    def lattice(self) -> int:
        """A cutout of wires or slats, from thin to nearly closed."""
        rng, to_middle = self.rng, np.abs(_PHASE / np.pi % 2 - 1)
        bars = (rng.uniform(0.1, 0.5) if rng.random() < 0.65 else rng.uniform(0.5, 0.92)) - to_middle
        return self._add(np.maximum(bars[None], bars[:, None] if rng.random() < 0.6 else np.full((SIDE, 1), -1)))

    def frame(self) -> int:
        """A cutout that leaves a rim."""
        outwards = np.abs(np.linspace(-1, 1, SIDE))
        return self._add(np.maximum(outwards[None], outwards[:, None]) - 1 + log_uniform(self.rng, 0.02, 0.12))

    def outline(self) -> int:
        return self._add(cv2.GaussianBlur(random_outline(self.rng, SIDE).astype(np.float32), (0, 0), 1) - 0.5)

    def random(self, kind: Kind, units_per_px: float) -> np.ndarray:
        """A MATERIAL whose marks suit a camera that sees it at this scale."""
        rng, material = self.rng, np.zeros((), MATERIAL)
        blank = kind == "blank" or (kind in ("plastic", "metal") and rng.random() < 0.4)
        contrast = log_uniform(rng, 0.001, 0.012) if blank else rng.uniform(0.17, 0.8) ** 2
        albedo, texels_per_px = rng.uniform(0.2, 0.95) ** 1.5, log_uniform(rng, 0.6, 2.5)
        if kind == "regular":
            marks, contrast = self._regular(), log_uniform(rng, 0.15, 1.3)
            texels_per_px = PERIOD / log_uniform(rng, 3.5, 56)
        else:
            marks = self._marks()
        if kind == "plastic" or (kind == "matte" and rng.random() < 0.2):
            material["reflectance"], material["roughness"] = rng.uniform(0.03, 0.1), log_uniform(rng, 0.01, 0.3)
        elif kind == "metal":
            material["reflectance"], material["roughness"] = rng.uniform(0.3, 0.95), log_uniform(rng, 0.004, 0.35)
            albedo = (1 - material["reflectance"]) * log_uniform(rng, 0.05, 0.9)
        elif kind == "glass":
            dust, contrast = log_uniform(rng, 0.012, 0.4), log_uniform(rng, 0.15, 0.9)
            material["reflectance"], material["transmittance"] = 0.04, (1 - dust) * rng.uniform(0.97, 1)
            material["refraction"] = rng.uniform(1.3, 1.55) if rng.random() < 0.45 else 1
            material["roughness"], albedo = (
                log_uniform(rng, 0.01, 0.2) * (rng.random() < 0.15),
                dust * rng.uniform(0.3, 0.9),
            )
        if kind != "regular" and rng.random() < 0.25:
            material["waviness"] = log_uniform(rng, 0.01, 0.25)
            material["waves_per_unit"] = 2 * np.pi / log_uniform(rng, 15, 150) / units_per_px
        material["colour"] = albedo * np.exp(rng.normal(0, 0.08 if kind in ("metal", "glass") else 0.3, 3))
        material["texture"], material["texels_per_unit"] = (
            self._add(np.exp(contrast * marks)),
            texels_per_px / units_per_px,
        )
        return material
