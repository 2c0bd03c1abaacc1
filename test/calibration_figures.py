"""Prints the calibration's figures: `python test/calibration_figures.py [walls] [real] [large]`.

Every calibration is made by the commands, from images alone.
"""

import resource
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from support import optics, real_captures

from synlf_core import DepthPipeline
from synlf_core.calibration import load_calibration
from synlf_core.fitting.board import Board
from synlf_core.io.images import write_image
from synlf_core.simulation import Optics, SimulatedCamera


def walls(folder):
    """The mean error on unseen walls: of the calibration alone, and of the whole pipeline's depth."""
    for layout, inverted in product(("rect", "hex"), (False, True)):
        camera = optics.imperfect_camera(layout, inverted, columns=256)
        unseen = {distance_m: optics.capture_wall(camera, distance_m, seed=77) for distance_m in optics.UNSEEN_M}
        steps = {
            "depth": ["--focal-px", camera.pinhole.fx, *optics.capture_planes(camera, folder)],
            "board": [
                "--squares",
                "8x5",
                "--square-mm",
                18,
                *optics.capture_boards(camera, Board(8, 5, 0.018), folder),
            ],
        }
        for step, options in steps.items():
            file = optics.calibrate_grid(camera, folder)
            optics.synlf("calibrate", step, "--calibration", file, *options)
            pipeline = DepthPipeline.load(file)
            ratios = np.array([pipeline(raw).depth / distance_m for distance_m, raw in unseen.items()])
            known = np.isfinite(ratios)
            print(
                f"{layout}, {'inverted' if inverted else 'upright'}, calibrate {step}: "
                f"calibration {optics.model_error(pipeline.calibration, camera):.2%}, "
                f"pipeline {np.abs(ratios[known] - 1).mean():.2%} on {known.mean():.0%} of the pixels"
            )
            file.unlink()


def real(folder):
    for name, (white, dark) in real_captures.WHITES.items():
        optics.synlf("calibrate", "grid", "--white", white, "--dark", dark, "--out", folder / "real.yaml")
        misses_px = real_captures.centroid_misses_px(load_calibration(folder / "real.yaml"), white, dark)
        print(f"{name}: median {np.median(misses_px):.3f} px from {len(misses_px)} spots' centroids")
    for scene in real_captures.LYTRO_SCENES:
        optics.synlf("calibrate", "grid", "--scene", scene, "--bayer", "bggr", "--out", folder / "real.yaml")
        calibration = load_calibration(folder / "real.yaml")
        rms_px = np.sqrt(np.mean(real_captures.lytro_misses_px(calibration) ** 2))
        print(f"Lytro {scene.name}: pitch {calibration.grid.pitch_px:.4f} px, {rms_px:.3f} px RMS from the authors'")


def large(folder):
    """The whole command, with start-up and files, on 64 megapixels."""
    write_image(folder / "large.png", SimulatedCamera(Optics(lenslets=(768, 1024), pitch_px=9.0)).white(seed=1))
    for source in ("--white", "--scene"):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = ["calibrate", "grid", source, folder / "large.png", "--out", folder / "large.yaml"]
        subprocess.run([Path(sys.executable).with_name("synlf"), *command], check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        print(f"6912x9216, {source}: {seconds:.1f} s of CPU, peak so far {after.ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    for measure in (large, walls, real):
        if measure.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch))
