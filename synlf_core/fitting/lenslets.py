"""The part of a calibration that decoding needs, from a white image or a scene."""

import math
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from synlf_core.calibration import BayerPattern, Calibration, Grid
from synlf_core.errors import SynLFError
from synlf_core.fitting.grid import fit_grid
from synlf_core.fitting.mask_transfer import with_mask_of
from synlf_core.fitting.micro_images import unevenness, white_from_scene
from synlf_core.fitting.mosaic import mosaic_pattern
from synlf_core.fitting.sensor import SensorSettings, sensor_of
from synlf_core.io.images import grey_if_colourless
from synlf_core.lenslet.aperture import largest_square, usable_offsets
from synlf_core.lenslet.lattice import Lattice

MAX_SATURATED_SHARE = 0.05
MAX_UNEVENNESS = 0.08


@dataclass(frozen=True)
class LensletFit:
    calibration: Calibration
    residual_px: float
    saturated: bool
    """Whether so much of a white image is clipped that it cannot tell the vignetting."""


def fit_lenslets(
    image: np.ndarray,
    *,
    is_white: bool = True,
    dark: np.ndarray | None = None,
    bayer: BayerPattern | Literal["none"] | None = None,
    black_level: float | None = None,
    bits: int | None = None,
    earlier: Calibration | None = None,
) -> LensletFit:
    """A setting that is not given is the `earlier` calibration's, or else is read from the image."""
    image, dark = grey_if_colourless(image), dark if dark is None else grey_if_colourless(dark)
    sensor, settings = sensor_of(image, SensorSettings(dark, bayer, black_level, bits), earlier)
    dark = settings.dark
    black = sensor.black_level if dark is None else _grey(dark)
    light = grey_light(image, black)
    grid_fit = fit_grid(light, sensor, is_white)
    centres_px = Lattice(grid_fit.grid, sensor).centres()
    # Decoding divides by the white image, so a pattern in it would be in every frame, at one false depth.
    if is_white and unevenness(light, centres_px, grid_fit.grid.pitch_px) > MAX_UNEVENNESS:
        raise SynLFError("it is not an even white field. Put a diffuser over the lens, or give it as --scene.")
    del light
    if settings.bayer != "none" and image.ndim == 2:
        sensor = sensor.replace(bayer=mosaic_pattern(image, float(np.mean(black)), centres_px, sensor.bayer, is_white))

    lattice = Lattice(grid_fit.grid, sensor)
    white = image if is_white else white_from_scene(_grey(image) - black, lattice, black)
    grid = _with_view_step(lattice, centres_px, white, float(np.mean(black)))
    return LensletFit(
        Calibration(sensor=sensor, grid=grid).replace(white_image=white, dark_image=dark),
        grid_fit.residual_px,
        saturated=bool(np.mean(white[::3, ::3] >= 0.99 * sensor.white_level) > MAX_SATURATED_SHARE),
    )


def carry_over(earlier: Calibration, fitted: Calibration) -> Calibration:
    """A new grid and white image, with the orientation, depth, camera, mount and mask that were measured before."""
    old, new, is_measured = earlier.grid, fitted.grid, earlier.depth or earlier.camera or earlier.mount
    if old and new:
        sizes = {(sensor.width_px, sensor.height_px) for sensor in (earlier.sensor, fitted.sensor) if sensor}
        if len(sizes) == 1 and old.layout == new.layout and math.isclose(old.pitch_px, new.pitch_px, rel_tol=1e-3):
            # α and β rest on these.
            new = new.replace(view_step_px=(old if is_measured else new).view_step_px, inverted=old.inverted)
        elif is_measured or earlier.mask_image:
            raise SynLFError(
                "it holds a mask or measurements for another grid, which would be lost. Give another --out."
            )
    if earlier.dark is not None and fitted.dark is not None and np.array_equal(earlier.dark, fitted.dark):
        fitted = fitted.replace(dark_image=earlier.dark_image)  # so that it stays the same file
    fitted = fitted.replace(grid=new, depth=earlier.depth, camera=earlier.camera, mount=earlier.mount)
    return with_mask_of(earlier, fitted)


def _grey(image: np.ndarray) -> np.ndarray:
    return image.astype(np.float32) if image.ndim == 2 else image.mean(axis=2, dtype=np.float32)


def grey_light(image: np.ndarray, black: np.ndarray | float) -> np.ndarray:
    """With black at 0 and no mosaic. The blur is symmetric, so it moves no centre, and a mono image may have it too."""
    light = _grey(image) - (_grey(black) if isinstance(black, np.ndarray) else black)
    return cv2.GaussianBlur(light, (3, 3), 0, dst=light)


def _with_view_step(lattice: Lattice, centres_px: np.ndarray, white: np.ndarray, black_level: float) -> Grid:
    """One pixel, or more if the views would not span a micro-image, or less if 5x5 would not fit in it."""
    for twentieths in range(20 * math.ceil(lattice.grid.pitch_px / 18), 4, -1):
        grid = lattice.grid.replace(view_step_px=twentieths / 20)
        offsets = usable_offsets(Lattice(grid, lattice.sensor), centres_px, white, black_level)
        if largest_square(offsets) >= 5:
            return grid
    raise SynLFError("its micro-images are too small to hold 5x5 views. Open the lens's aperture.")
