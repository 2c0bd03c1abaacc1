"""The simulated camera: its raw frames, and the truth about them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import numpy as np

from synlf_core import calibration as schema
from synlf_core.simulation.layers import layers_back_to_front
from synlf_core.simulation.optics import Optics, Rays
from synlf_core.simulation.scene import Scene, pose, trace_depth
from synlf_core.simulation.sensor import Sensor

TILE_PX = 192  # even, for the Bayer phase, and small enough to stay in the processor's cache
ORIGIN = pose()

Tile = tuple[tuple[slice, slice], Rays]


@dataclass(frozen=True)
class SimulatedCamera:
    """Keep one for many frames: it traces its rays once, and holds 24 bytes a pixel."""

    optics: Optics = field(default_factory=Optics)
    sensor: Sensor = field(default_factory=Sensor)

    def capture(self, scene: Scene, camera_pose: np.ndarray = ORIGIN, seed: int = 0) -> np.ndarray:
        """A raw frame, with the noise that `seed` gives."""
        layers, rng = layers_back_to_front(scene, camera_pose, self.optics), np.random.default_rng(seed)
        raw = self._blank()
        for where, rays in self._tiles:
            radiance = np.zeros((*rays.x.shape, 4), np.float32)
            for layer in layers:
                layer.paint_over(radiance, rays)
            raw[where] = self.sensor.read(radiance[..., :3], rays.throughput, rng)
        return raw

    def white(self, seed: int | None = None) -> np.ndarray:
        """A frame of an even white field: one noisy exposure given a seed, else the average of many."""
        rng = None if seed is None else np.random.default_rng(seed)
        raw = self._blank()
        tiles: Iterable[Tile] = vars(self).get("_tiles") or self._trace()  # a white image alone needn't keep the rays
        for where, rays in tiles:
            raw[where] = self.sensor.read(np.ones((*rays.x.shape, 3), np.float32), rays.throughput, rng)
        return raw

    @property
    def pinhole(self) -> schema.Camera:
        """Of a view with `optics.lenslets` pixels, each a pitch wide, centred on the sensor."""
        optics = self.optics
        cx, cy = (np.array(optics.lenslets[::-1]) - 1) / 2 + np.divide(optics.axis_shift_px, optics.pitch_px)
        distortion = (*optics.distortion, 0.0) if any(optics.distortion) else None
        return schema.Camera(fx=optics.focal_lenslets, fy=optics.focal_lenslets, cx=cx, cy=cy, distortion=distortion)

    def true_depth(
        self,
        scene: Scene,
        camera_pose: np.ndarray = ORIGIN,
        pinhole: schema.Camera | None = None,
        size: tuple[int, int] | None = None,
    ) -> np.ndarray:
        """Z in metres at the pixel centres of a rectified view; by default, that of the true calibration."""
        pinhole, (rows, columns) = pinhole or self.pinhole, size or self.optics.lenslets
        x, y = (np.arange(columns) - pinhole.cx) / pinhole.fx, (np.arange(rows) - pinhole.cy) / pinhole.fy
        return trace_depth(scene, camera_pose, x, y)

    def true_calibration(self, min_m: float = 0.42, max_m: float = 1.4) -> schema.Calibration:
        optics, sensor = self.optics, self.sensor
        return schema.Calibration(
            sensor=schema.Sensor(
                width_px=optics.sensor_size[1],
                height_px=optics.sensor_size[0],
                bayer=sensor.bayer,
                black_level=sensor.black_level,
                white_level=2**sensor.bits - 1,
            ),
            grid=schema.Grid(
                layout=optics.layout,
                pitch_px=optics.pitch_px,
                rotation_deg=optics.rotation_deg,
                origin_px=tuple(optics.origin_px),
                inverted=optics.inverted,
            ),
            depth=schema.Depth(
                alpha=optics.alpha, beta=optics.beta, min_m=min_m, max_m=max_m, field_curvature_px=self._curvature()
            ),
            camera=self.pinhole,
        ).replace(white_image=self.white())

    def _curvature(self) -> tuple[float, ...]:
        """The paraboloid about the axis, in the calibration's terms: 1, x, y, x², xy, y² across the view."""
        optics = self.optics
        if not optics.field_curvature_px:
            return ()
        rows, columns = optics.lenslets
        x, y = 2 * np.divide(optics.axis_shift_px, optics.pitch_px)
        terms = np.array([x**2 + y**2, -2 * x * columns, -2 * y * rows, columns**2, 0, rows**2])
        return tuple(terms * optics.field_curvature_px / (rows**2 + columns**2))

    def _blank(self) -> np.ndarray:
        return np.empty(self.optics.sensor_size + ((3,) if self.sensor.colour == "rgb" else ()), self.sensor.dtype)

    def _trace(self) -> Iterator[Tile]:
        rows, columns = self.optics.sensor_size
        for top, left in product(range(0, rows, TILE_PX), range(0, columns, TILE_PX)):
            where = slice(top, top + TILE_PX), slice(left, left + TILE_PX)
            yield where, self.optics.trace(range(rows)[where[0]], range(columns)[where[1]])

    @cached_property
    def _tiles(self) -> list[Tile]:
        return list(self._trace())
