"""Saving and reporting what steps of `synlf calibrate` found."""

import argparse
import io
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from synlf_core.cli.calibrate_options import with_range
from synlf_core.io.interruption import stop_requests

if TYPE_CHECKING:
    import numpy as np

    from synlf_core.calibration import Calibration
    from synlf_core.fitting.depth_model import DepthFit


SIGNATURE = "synlf calibrate"
"""In the metadata of the pictures that the steps write, which are the only ones that they replace."""


def save_with_picture(calibration: "Calibration", file: Path, name: str, picture: "np.ndarray") -> Path:
    """Writes both or neither, and returns the picture's path."""
    from PIL import Image, PngImagePlugin

    from synlf_core.calibration.files import free_name, save_calibration

    def is_signed(path: Path) -> bool:
        with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(path) as image:
            return image.info.get("Software") == SIGNATURE
        return False

    metadata, png = PngImagePlugin.PngInfo(), io.BytesIO()
    metadata.add_text("Software", SIGNATURE)
    Image.fromarray(picture).save(png, "PNG", pnginfo=metadata, compress_level=1)
    path = free_name(file.expanduser().with_name(f"{file.stem}.{name}.png"), is_signed)
    with stop_requests() as stop:
        save_calibration(calibration, file, {path: png.getvalue()})
    if stop.is_set():
        raise KeyboardInterrupt
    return path


def print_skipped(skipped: Mapping[Path, str]) -> None:
    for path, reason in skipped.items():
        print(f"Skipped {path}: {reason}.")


def print_model(calibration: "Calibration") -> None:
    """With figures that a user can check against the lens."""
    depth, camera, grid, sensor = calibration.depth, calibration.camera, calibration.grid, calibration.sensor
    assert depth and camera and grid and sensor
    view_deg = 2 * math.degrees(math.atan(sensor.width_px / grid.pitch_px / 2 / camera.fx))
    focus = f"{-depth.alpha / depth.beta:.3f} m" if depth.beta < 0 else "infinity or beyond"
    print(f"Camera: focal length {camera.fx:.1f} px, so the view is {view_deg:.1f} degrees wide.")
    print(f"Depth: alpha {depth.alpha:.4f}, beta {depth.beta:.4f}, so the lens is focused at {focus}.")
    print(f"Micro-images: {'inverted' if grid.inverted else 'upright'}.")
    print(f"Working range: {depth.min_m:g} to {depth.max_m:g} m.")


def save_depth_fit(fit: "DepthFit", args: argparse.Namespace) -> None:
    from synlf_core.fitting.pictures import error_plot

    fit = replace(fit, calibration=with_range(fit.calibration, args))
    plot = save_with_picture(fit.calibration, args.calibration, "error", error_plot(fit))

    print_model(fit.calibration)
    print("Error on each capture when it is left out of the fit:")
    for capture in fit.held_out:
        print(f"  {capture.distance_m:6.3f} m {1000 * capture.error_m:6.1f} mm  {capture.path}")
    error_mm = 1000 * fmean(capture.error_m for capture in fit.held_out)
    share = fmean(capture.error_m / capture.distance_m for capture in fit.held_out)
    print(f"Mean held-out error: {error_mm:.1f} mm ({share:.2%}).")
    print(f"Wrote {args.calibration}. The expected error over distance is in {plot}.")
