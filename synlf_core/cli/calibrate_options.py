"""What the steps of `synlf calibrate` share."""

import argparse
import math
from pathlib import Path


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def non_negative(text: str) -> float:
    return float(text) and positive(text)


def add_calibration(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--calibration", type=Path, required=True, metavar="FILE", help="the calibration to update")


def picture_beside(calibration_file: Path, name: str) -> Path:
    return calibration_file.with_name(f"{calibration_file.stem}.{name}.png")
