"""Saving and reporting what steps of `synlf calibrate` found."""

import argparse
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from synlf_core.cli.calibrate_options import with_range
from synlf_core.io.atomic import write_bytes

if TYPE_CHECKING:
    from synlf_core.calibration import Calibration
    from synlf_core.fitting.depth_model import DepthFit


def picture_beside(calibration_file: Path, name: str) -> Path:
    return calibration_file.with_name(f"{calibration_file.stem}.{name}.png")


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
    from synlf_core.calibration import save_calibration
    from synlf_core.fitting.pictures import error_plot

    fit = replace(fit, calibration=with_range(fit.calibration, args))
    write_bytes(plot := picture_beside(args.calibration, "error"), error_plot(fit))
    save_calibration(fit.calibration, args.calibration)

    print_model(fit.calibration)
    print("Error on each capture when it is left out of the fit:")
    for capture in fit.held_out:
        print(f"  {capture.distance_m:6.3f} m {1000 * capture.error_m:6.1f} mm  {capture.path}")
    error_mm = 1000 * fmean(capture.error_m for capture in fit.held_out)
    share = fmean(capture.error_m / capture.distance_m for capture in fit.held_out)
    print(f"Mean held-out error: {error_mm:.1f} mm ({share:.2%}).")
    print(f"Wrote {args.calibration}. The expected error over distance is in {plot}.")
