"""`synlf calibrate`: one module a step."""

import argparse

from synlf_core.cli import (
    calibrate_board,
    calibrate_check,
    calibrate_datasheet,
    calibrate_depth,
    calibrate_grid,
    calibrate_hand_eye,
    calibrate_mask,
    calibrate_print,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True, metavar="STEP")
    for module in (
        calibrate_grid,
        calibrate_print,
        calibrate_board,
        calibrate_depth,
        calibrate_datasheet,
        calibrate_hand_eye,
        calibrate_mask,
        calibrate_check,
    ):
        module.add_parser(steps)
