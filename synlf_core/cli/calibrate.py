"""`synlf calibrate`: one module a step."""

import argparse

from synlf_core.cli import calibrate_grid


def add_parser(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("calibrate", help="make or update a camera's calibration")
    steps = parser.add_subparsers(required=True, metavar="STEP")
    for module in (calibrate_grid,):
        module.add_parser(steps)
