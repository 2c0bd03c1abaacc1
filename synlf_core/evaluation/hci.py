"""The camera of an HCI 4D benchmark scene."""

import configparser
from pathlib import Path

from synlf_core.calibration import Calibration, Camera, Depth
from synlf_core.errors import SynLFError

BENCHMARK_DISPARITY = 4.0
"""The benchmark's scenes lie within this either way. Searching all of it gives every scene the same settings."""
FARTHEST_M = 1000.0


def read_hci_calibration(path: Path) -> Calibration:
    """From `parameters.cfg`."""
    config = configparser.ConfigParser(inline_comment_prefixes=("#", ";"))
    try:
        config.read_string(path.read_text(encoding="utf-8-sig"))
        width, height = (config.getint("intrinsics", f"image_resolution_{axis}_px") for axis in "xy")
        focal_mm, sensor_mm = (config.getfloat("intrinsics", key) for key in ("focal_length_mm", "sensor_size_mm"))
        focal_px = focal_mm / sensor_mm * max(width, height)
        alpha = focal_px * config.getfloat("extrinsics", "baseline_mm") / 1000
        beta = -alpha / config.getfloat("extrinsics", "focus_distance_m")
        reach = max(
            BENCHMARK_DISPARITY, *(abs(config.getfloat("meta", f"disp_{end}", fallback=0)) for end in ("min", "max"))
        )
        near_m, far_m = (alpha / max(disparity - beta, alpha / FARTHEST_M) for disparity in (reach, -reach))
        return Calibration(
            depth=Depth(alpha=alpha, beta=beta, min_m=near_m, max_m=far_m),
            camera=Camera(fx=focal_px, fy=focal_px, cx=(width - 1) / 2, cy=(height - 1) / 2),
        )
    except (configparser.Error, ValueError, ZeroDivisionError) as error:
        cause = " ".join(str(error).split())
        raise SynLFError(f"{path}: {cause}. Restore the scene's own file, or give --calibration.") from error
