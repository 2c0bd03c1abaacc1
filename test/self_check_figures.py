"""Prints the self-check's figures: `python test/self_check_figures.py [faults] [flicker] [healthy] [cost]`."""

import statistics
import sys
import tempfile
from collections import Counter
from itertools import chain
from pathlib import Path

import numpy as np
from support import healthy_frames
from support.healthy_frames import banded, changed, stretched

from synlf_core import DepthPipeline
from synlf_core.benchmark.frames import write_frame
from synlf_core.io.images import read_image
from synlf_core.simulation import MovingTabletop, Optics, SimulatedCamera, pose, textured_plane

CAMERA = SimulatedCamera(Optics(lenslets=(144, 192), sensor_width_m=0.018))
WALL = textured_plane(pose((0, 0, 1)))


def show(name, result, truth_m=1.0):
    errors_m = (result.depth - truth_m)[np.isfinite(result.depth)]
    error = (
        f"{1000 * np.abs(errors_m).mean():.2f} mm, {errors_m.size / result.depth.size:.1%}" if errors_m.size else "none"
    )
    print(f"{name}: {error}. {result.health.summary}", flush=True)


def faults():
    calibration, raw = CAMERA.true_calibration(), CAMERA.capture(WALL)
    pipeline, (x, y) = DepthPipeline.load(calibration), CAMERA.optics.grid_shift_px
    show("no fault", pipeline(raw))
    for shift_px in (0.25, 0.5, 1, 3):
        show(f"shifted {shift_px} px", pipeline(changed(CAMERA, grid_shift_px=(x + shift_px, y)).capture(WALL)))
    for turn_deg in (0.01, 0.02, 0.3):
        grid = calibration.grid.replace(rotation_deg=calibration.grid.rotation_deg + turn_deg)
        show(f"rotated {turn_deg}°", pipeline.with_calibration(calibration.replace(grid=grid))(raw))
    for percent in (0.01, 0.02, 0.03, 0.04, 0.2):
        show(f"pitch off by {percent}%", pipeline.with_calibration(stretched(calibration, 1 + percent / 100))(raw))


def flicker():
    tabletop = MovingTabletop(192)
    frame = tabletop.frame(0)
    for scene, calibration, raw, truth_m in (
        ("wall", CAMERA.true_calibration(), CAMERA.capture(WALL), 1.0),
        ("tabletop", tabletop.calibration, frame.raw, frame.true_depth_m),
    ):
        pipeline = DepthPipeline.load(calibration)
        for bands in ((0,), (0.1,), (0.3,), (0.1, 120), (0.3, 120), (0.2, 60, True), (0.2, 120, True), (0.3, 500)):
            show(f"{scene} {bands}", pipeline(banded(raw, *bands)), truth_m)


def healthy():
    rng, levels = np.random.default_rng(2), Counter()
    for name, pipeline, raw in chain(
        healthy_frames.simulated(40, (1.2, 1, 0.2, 0.05), rng),
        healthy_frames.real(healthy_frames.real_cameras(), 10, (1.5, 1.2, 1, 0.7, 0.5), rng),
    ):
        health = pipeline(raw).health
        levels[health.level] += 1
        levels["taken for flicker"] += health.flicker > 0
        if health.level != "ok" or health.flicker:
            print(name, health.summary, health.message, flush=True)
    print(dict(levels))


def cost():
    for rows, columns in ((128, 128), (288, 384), (768, 1024)):
        with tempfile.TemporaryDirectory() as folder:
            write_frame(Path(folder), rows, columns)
            pipeline, raw = DepthPipeline.load(Path(folder, "calibration.yaml")), read_image(Path(folder, "raw.pgm"))
        results = [pipeline(raw) for _ in range(4 + 10**7 // raw.size)][1:]
        ms = {
            stage: 1000 * statistics.median(each.stage_seconds[stage] for each in results)
            for stage in results[0].stage_seconds
        }
        shares = ", ".join(
            f"{stage} {ms[stage]:.2f} ms ({ms[stage] / sum(ms.values()):.1%})" for stage in ("check", "flicker")
        )
        print(f"{rows}x{columns}: {shares} of {sum(ms.values()):.0f} ms. {results[0].health.summary}", flush=True)


if __name__ == "__main__":
    for section in (faults, flicker, healthy, cost):
        if section.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            section()
