"""Varied frames from cameras that nothing is wrong with, and the faults that can be put into one."""

from dataclasses import replace

import numpy as np
from support import real_captures

from synlf_core import DepthPipeline
from synlf_core.calibration import Depth
from synlf_core.fitting.lenslets import fit_lenslets
from synlf_core.io.images import read_image
from synlf_core.simulation import (
    Optics,
    Sensor,
    SimulatedCamera,
    image_plane,
    pose,
    tabletop,
    tabletop_viewpoint,
    textured_plane,
)

SMALL = Optics(lenslets=(48, 64), sensor_width_m=0.006)
CAMERAS = [
    SimulatedCamera(SMALL),
    SimulatedCamera(replace(SMALL, layout="hex", rotation_deg=-1.1, inverted=True), Sensor("rggb")),
    SimulatedCamera(replace(SMALL, pitch_px=10, rotation_deg=0, fill=0.9), Sensor("bggr", bits=12, black_level=168)),
    SimulatedCamera(replace(SMALL, pitch_px=7.3, layout="hex", vignetting=0.6), Sensor("rgb")),
    SimulatedCamera(Optics(lenslets=(48, 64)), Sensor(black_level=8)),
]


def banded(raw, amplitude, period_rows=60, square=False):
    wave = np.sin(2 * np.pi * np.arange(len(raw)) / period_rows + 1)
    light = 1 + amplitude * (np.sign(wave) if square else wave)
    return (raw.T * light).T.round().clip(0, 255).astype(np.uint8)


def dimmed(raw, calibration, gain, rng):
    """With the shot and read noise of a shorter exposure."""
    sensor = calibration.sensor
    black = sensor.black_level if calibration.dark is None else float(np.median(calibration.dark))
    full = np.float32(sensor.white_level - black)
    light = (raw.astype(np.float32) - black).clip(min=0) * np.float32(gain)
    light += np.sqrt(light * (full / 15000) + (full / 600) ** 2) * rng.standard_normal(raw.shape, np.float32)
    return (light + black).round().clip(0, sensor.white_level).astype(raw.dtype)


def _scene(kind, camera, rng):
    distance_m, seed = rng.uniform(0.42, 1.4), int(rng.integers(1000))
    width_m = camera.optics.sensor_width_m / camera.optics.array_distance_m * distance_m
    place = pose((0, 0, distance_m), rng.uniform(-1, 1, 3) * (30, 30, 180))
    y, x = np.indices((96, 96))
    colour, period = rng.uniform(0.3, 1, 3), rng.integers(2, 12)
    if kind == "wall":
        return textured_plane(place, seed)
    if kind == "too near":
        return textured_plane(pose((0, 0, rng.uniform(0.2, 0.4))), seed)
    if kind == "part on black":
        return image_plane(rng.uniform(0.2, 1, (20, 20, 1)) * colour, 0.3 * width_m, place)
    if kind == "edge":
        plate = pose((0.5 * width_m, 0, 0.45), (0, 0, rng.uniform(0, 90)))
        return [*textured_plane(pose((0, 0, 1.3)), seed), *image_plane(np.full((2, 2), 0.03), width_m, plate)]
    if kind == "blinds":
        place = pose((0, 0, distance_m))
    pattern = {
        "blank": 0.8 + 0 * x,
        "board": 0.05 + 0.9 * ((x // period + y // period) % 2),
        "blinds": 0.3 + 0.6 * (y // period % 2),
        "shading": np.exp(-x / 30),
    }[kind]
    return image_plane(pattern[..., None] * colour, 2 * width_m, place)


def simulated(scenes_a_camera, gains, rng):
    """(name, pipeline, frame)"""
    kinds = ["wall", "edge", "board", "blinds", "shading", "part on black", "too near", "blank"]
    for number, camera in enumerate(CAMERAS):
        calibration = camera.true_calibration()
        pipeline, table = DepthPipeline.load(calibration), tabletop() if camera is CAMERAS[-1] else None
        for index in range(scenes_a_camera):
            kind = "tabletop" if table and index % 2 else kinds[(index // (2 if table else 1)) % len(kinds)]
            view = (table, tabletop_viewpoint(index)) if kind == "tabletop" else (_scene(kind, camera, rng),)
            raw = camera.capture(*view, seed=index)
            for gain in gains:
                name = f"camera {number}, {kind} {index}, x{gain}"
                yield name, pipeline, dimmed(raw, calibration, gain, rng)


def real_cameras():
    """(name, calibration, frame)"""
    frames = {
        "guv": real_captures.GUV / "Lightfield_GUVExperim1.tif",
        "seaurchin": real_captures.URCHIN / "light_field.tif",
    }
    for name, (white, dark) in real_captures.WHITES.items():
        yield name, fit_lenslets(read_image(white), dark=read_image(dark)).calibration, read_image(frames[name])
    for path in real_captures.LYTRO_SCENES:
        raw = read_image(path)
        yield path.name, fit_lenslets(raw, is_white=False, bayer="bggr").calibration, raw


def real(cameras, regions_a_camera, gains, rng):
    """As `simulated`, from random regions of interest. No metric calibration is known, so a plausible one stands in."""
    for name, calibration, raw in cameras:
        whole = DepthPipeline.load(calibration.replace(depth=Depth(alpha=2, beta=-2, min_m=0.4, max_m=2)))
        for _ in range(regions_a_camera):
            width, height = (int(rng.uniform(0.8, 1) * min(side, 1200)) for side in raw.shape[1::-1])
            x, y = rng.integers(np.subtract(raw.shape[1::-1], (width, height))).tolist()
            pipeline, cut = whole.with_roi(x, y, width, height), raw[y : y + height, x : x + width]
            for gain in gains:
                yield (
                    f"{name} at ({x}, {y}), x{gain}",
                    pipeline,
                    cut if gain == 1 else dimmed(cut, calibration, gain, rng),
                )


def changed(camera, **optics):
    """The same sensor behind another grid."""
    return SimulatedCamera(replace(camera.optics, **optics), camera.sensor)


def stretched(calibration, factor):
    """A calibration whose pitch is off by this factor, about the sensor's middle."""
    return calibration.replace(grid=calibration.grid.replace(pitch_px=calibration.grid.pitch_px * factor))
