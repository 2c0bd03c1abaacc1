"""A small simulated camera, looking at a plate in front of a wall."""

from functools import cache

import numpy as np

from synlf_core.simulation import Optics, Sensor, SimulatedCamera, image_plane, pose, textured_plane

ROWS, COLUMNS = 48, 64
PLATE_M, WALL_M = 0.55, 0.8


@cache
def camera(colour="mono"):
    return SimulatedCamera(Optics(lenslets=(ROWS, COLUMNS), sensor_width_m=0.036 * COLUMNS / 384), Sensor(colour))


@cache
def calibration(colour="mono"):
    return camera(colour).true_calibration()


def wall(distance_m):
    return textured_plane(pose((0, 0, distance_m)))


@cache
def raw(colour="mono"):
    """The plate is reddish, and fills the left half."""
    pattern = np.random.default_rng(0).uniform(0.2, 1, (60, 60, 1)) * (1, 0.6, 0.4)
    return camera(colour).capture([*wall(WALL_M), *image_plane(pattern, 0.08, pose((-0.04, 0, PLATE_M)))])


def scaled(factor):
    """The calibration under which every depth is `factor` times as far."""
    depth = calibration().depth
    changes = {"alpha": depth.alpha * factor, "min_m": depth.min_m * factor, "max_m": depth.max_m * factor}
    return calibration().replace(depth=depth.replace(**changes))


@cache
def pipeline():
    from synlf_core import DepthPipeline

    return DepthPipeline.load(calibration())
