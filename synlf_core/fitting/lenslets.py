"""The part of a calibration that decoding needs, from a white image or a scene."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from synlf_core.calibration import BayerPattern, Calibration, Grid, Sensor
from synlf_core.errors import SynLFError
from synlf_core.fitting.grid import fit_grid
from synlf_core.fitting.micro_images import mosaic_pattern, unevenness, white_from_scene
from synlf_core.fitting.spectrum import NO_GRID
from synlf_core.io.images import grey_if_colourless
from synlf_core.lenslet.aperture import largest_square, usable_offsets
from synlf_core.lenslet.lattice import Lattice
from synlf_core.lightfield import Offset

MAX_SATURATED_SHARE = 0.05
MAX_UNEVENNESS = 0.08


@dataclass(frozen=True)
class LensletFit:
    calibration: Calibration
    lattice: Lattice
    residual_px: float
    offsets: tuple[Offset, ...]
    saturated: bool
    """Whether so much of a white image is clipped that it cannot tell the vignetting."""


def fit_lenslets(
    image: np.ndarray,
    *,
    is_white: bool = True,
    dark: np.ndarray | None = None,
    bayer: BayerPattern | None = None,
    black_level: float = 0.0,
    bits: int | None = None,
) -> LensletFit:
    """Without `bits`, a 16-bit image is taken to hold the fewest of 10, 12, 14 or 16 that its values allow."""
    image, dark = grey_if_colourless(image), dark if dark is None else grey_if_colourless(dark)
    sensor = _sensor_of(image, dark, bayer, black_level, bits)
    black = black_level if dark is None else _grey(dark)
    light = _without_mosaic(_grey(image) - black)
    grid_fit = fit_grid(light, sensor, is_white)
    centres_px = Lattice(grid_fit.grid, sensor).centres()
    # Decoding divides by the white image, so a pattern in it would be in every frame, at one false depth.
    if is_white and unevenness(light, centres_px, grid_fit.grid.pitch_px) > MAX_UNEVENNESS:
        raise SynLFError("it is not an even white field. Put a diffuser over the lens, or give it as --scene.")
    del light
    if bayer is None and image.ndim == 2:
        sensor = sensor.replace(bayer=mosaic_pattern(image, centres_px))

    lattice = Lattice(grid_fit.grid, sensor)
    white = image if is_white else white_from_scene(_grey(image) - black, lattice, black)
    grid, offsets = _with_view_step(lattice, centres_px, white, float(np.mean(black)))
    return LensletFit(
        Calibration(sensor=sensor, grid=grid).replace(white_image=white, dark_image=dark),
        Lattice(grid, sensor),
        grid_fit.residual_px,
        offsets,
        saturated=bool(np.mean(white[::3, ::3] >= 0.99 * sensor.white_level) > MAX_SATURATED_SHARE),
    )


def carry_over(earlier: Calibration, fitted: Calibration) -> Calibration:
    """A new grid and white image, with the depth, camera and mount that were measured before."""
    if not (earlier.depth or earlier.camera or earlier.mount):
        return fitted
    old, new = earlier.grid, fitted.grid
    if old and new:
        sizes = {(sensor.width_px, sensor.height_px) for sensor in (earlier.sensor, fitted.sensor) if sensor}
        if len(sizes) > 1 or old.layout != new.layout or not math.isclose(old.pitch_px, new.pitch_px, rel_tol=1e-3):
            raise SynLFError("it holds measurements for another grid, which would be lost. Give another --out.")
        new = new.replace(view_step_px=old.view_step_px, inverted=old.inverted)  # α and β rest on these
    return fitted.replace(grid=new, depth=earlier.depth, camera=earlier.camera, mount=earlier.mount)


def _sensor_of(
    image: np.ndarray, dark: np.ndarray | None, bayer: BayerPattern | None, black_level: float, bits: int | None
) -> Sensor:
    if image.dtype not in (np.uint8, np.uint16):
        raise SynLFError(f"the pixels are {image.dtype}. Give the camera's own 8- or 16-bit unsigned values.")
    if dark is not None and (dark.shape[:2] != image.shape[:2] or dark.ndim > image.ndim or dark.dtype != image.dtype):
        raise SynLFError("the dark image differs from it in size or bit depth. Take both with the same settings.")
    if bayer and image.ndim == 3:
        raise SynLFError("it is in colour, not a Bayer mosaic. Give the raw mosaic, or leave out --bayer.")
    if min(image.shape[:2]) < 48:
        raise SynLFError(NO_GRID)
    peak = int(image.max())
    if peak <= black_level or (dark is not None and image.mean() <= dark.mean()):
        raise SynLFError("it is no brighter than black. Expose it for longer, and check the dark image or level.")
    allowed = [8] if image.dtype == np.uint8 else range(max(peak.bit_length(), 9), 17)
    if bits is not None and bits not in allowed:
        raise SynLFError(f"its {image.dtype} values, up to {peak}, are not those of {bits} bits. Correct --bits.")
    white_level = 2 ** (bits or next(depth for depth in allowed if depth % 2 == 0)) - 1
    height, width = image.shape[:2]
    return Sensor(width_px=width, height_px=height, bayer=bayer, black_level=black_level, white_level=white_level)


def _grey(image: np.ndarray) -> np.ndarray:
    return image.astype(np.float32) if image.ndim == 2 else image.mean(axis=2, dtype=np.float32)


def _without_mosaic(light: np.ndarray) -> np.ndarray:
    """The blur is symmetric, so it moves no centre, and a mono image may have it too."""
    return cv2.GaussianBlur(light, (3, 3), 0, dst=light)


def _with_view_step(
    lattice: Lattice, centres_px: np.ndarray, white: np.ndarray, black_level: float
) -> tuple[Grid, tuple[Offset, ...]]:
    """One pixel, or more if the views would not span a micro-image, or less if 5x5 would not fit in it."""
    for twentieths in range(20 * math.ceil(lattice.grid.pitch_px / 18), 4, -1):
        grid = lattice.grid.replace(view_step_px=twentieths / 20)
        offsets = usable_offsets(Lattice(grid, lattice.sensor), centres_px, white, black_level)
        if largest_square(offsets) >= 5:
            return grid, offsets
    raise SynLFError("its micro-images are too small to hold 5x5 views. Open the lens's aperture.")
