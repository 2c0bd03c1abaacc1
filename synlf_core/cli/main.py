"""Parses the command line, and turns bad input into one message."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from synlf_core.errors import SynLFError

# Each module has add_parser(commands), which sets the default `run` to a function of the parsed arguments.
COMMANDS: tuple[str, ...] = (
    "demo",
    "infer",
    "bag",
    "calibrate",
    "decode",
    "view",
    "fuse",
    "synthesize",
    "train",
    "eval",
    "bench",
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="synlf", description="Metric depth from one light-field camera.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        importlib.import_module(f"synlf_core.cli.{name}").add_parser(commands)
    args = parser.parse_args(argv)
    try:
        return args.run(args) or 0
    except SynLFError as error:
        print(f"synlf: {error}", file=sys.stderr)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"synlf: {where}{error.strerror or error}. Check the path and its permissions.", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return 1
