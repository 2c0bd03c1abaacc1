"""Raw frames to time: nine pixels a lenslet, mono8, a slightly rotated grid and 29 px of disparity search."""

import math
from pathlib import Path

import cv2
import numpy as np

from synlf_core.calibration import Calibration, Camera, Depth, EncodedImage, Grid, Sensor, save_calibration
from synlf_core.io.images import encode_image, write_image
from synlf_core.procedural.collage import random_scene

PITCH_PX, ROTATION_DEG = 9, 0.2
ALPHA, BETA = 16.5, -9.5
STRIP_ROWS = 64
DEPTH = Depth(alpha=ALPHA, beta=BETA, min_m=ALPHA / (20 - BETA), max_m=ALPHA / (-9 - BETA))
CAMERA = Camera(fx=4080, fy=4080, cx=511.5, cy=383.5)


def write_frame(folder: Path, rows: int, columns: int) -> None:
    """raw.pgm and calibration.yaml for depth of this size. The scene is cheap to draw, and has no true occlusion."""
    scene = random_scene(np.random.default_rng(0), 1024).front
    tiles = [(0, max(side - 1024, 0)) for side in (rows, columns)]
    brightness = np.pad((scene.image.mean(2) / scene.image.max()) ** 0.5, tiles, "reflect").astype(np.float32)
    disparity = np.pad(3 / scene.depth_m - 3, tiles, "reflect").astype(np.float32)
    height, width = PITCH_PX * rows, PITCH_PX * columns
    raw, white = np.empty((2, height, width), np.uint8)
    turn = np.complex64(np.exp(1j * math.radians(ROTATION_DEG)) * PITCH_PX)
    for top in range(0, height, STRIP_ROWS):
        y, x = np.ogrid[top : min(top + STRIP_ROWS, height), :width]
        pixels = x.astype(np.float32) + 1j * y.astype(np.float32)
        lenslets = np.round(pixels / turn) * turn
        view, place = pixels - lenslets, lenslets / PITCH_PX
        vignette = 250 / (1 + (np.abs(view) / 5.5) ** 4)
        seen = place + view * _read(disparity, place)
        white[top : top + STRIP_ROWS], raw[top : top + STRIP_ROWS] = vignette, vignette * _read(brightness, seen)
    write_image(folder / "raw.pgm", raw)
    calibration = Calibration(
        sensor=Sensor(width_px=width, height_px=height),
        grid=Grid(layout="rect", pitch_px=PITCH_PX, rotation_deg=ROTATION_DEG, origin_px=(0, 0)),
        white_image=EncodedImage(encode_image(white)),
        depth=DEPTH,
        camera=CAMERA,
    )
    save_calibration(calibration, folder / "calibration.yaml")


def _read(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    x, y = places.real.astype(np.float32), places.imag.astype(np.float32)
    return cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
