"""The options that steps of `synlf calibrate` share."""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from synlf_core.errors import SynLFError, naming

if TYPE_CHECKING:
    from synlf_core.calibration import Calibration
    from synlf_core.fitting.board import Board


def number(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return float(text)


def positive(text: str) -> float:
    if number(text) <= 0:
        raise ValueError(text)
    return float(text)


def non_negative(text: str) -> float:
    return float(text) and positive(text)


def add_calibration(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--calibration", type=Path, required=True, metavar="FILE", help="the calibration to update")


def calibration_of(args: argparse.Namespace) -> "Calibration":
    """One that has a grid."""
    from synlf_core.calibration import load_calibration
    from synlf_core.lenslet.lattice import Lattice

    calibration = load_calibration(args.calibration)
    with naming(args.calibration):
        Lattice.of(calibration)
    return calibration


def add_range(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--range", type=positive, nargs=2, metavar=("MIN_M", "MAX_M"), help="the working range, to replace the default"
    )


def with_range(calibration: "Calibration", args: argparse.Namespace) -> "Calibration":
    """Refuses a range, given or not, that the pipeline could not search."""
    from synlf_core.lenslet.usable import check_usable

    assert calibration.depth
    if args.range:
        if args.range[0] == args.range[1]:
            raise SynLFError("--range is empty. Give the nearest and the farthest distance, in metres.")
        calibration = calibration.replace(depth=calibration.depth.replace(min_m=min(args.range), max_m=max(args.range)))
    with naming(args.calibration):
        check_usable(calibration, "Give a narrower --range, in metres.")
    return calibration


def columns_x_rows(text: str) -> tuple[int, int]:
    columns, rows = text.lower().replace("×", "x").split("x")
    return int(columns), int(rows)


def add_board(parser: argparse.ArgumentParser, required: bool = True) -> None:
    parser.add_argument(
        "--squares", type=columns_x_rows, required=required, metavar="COLUMNSxROWS", help="count squares, not corners"
    )
    parser.add_argument(
        "--square-mm", type=positive, required=required, metavar="MM", help="a square's side, as printed"
    )
    parser.add_argument("--marker-mm", type=positive, metavar="MM", help="a marker's side, for a ChArUco board")
    parser.add_argument("--dictionary", default="4X4_100", help="of a ChArUco board's markers (default: 4X4_100)")


def board_of(args: argparse.Namespace) -> "Board":
    from synlf_core.fitting.board import Board

    if not 0.2 <= args.square_mm <= 500:
        raise SynLFError(f"--square-mm is {args.square_mm:g}. Give millimetres, from 0.2 to 500.")
    dictionary = args.dictionary.upper().removeprefix("DICT_")
    columns, rows = args.squares
    return Board(columns, rows, args.square_mm / 1000, args.marker_mm and args.marker_mm / 1000, dictionary)
