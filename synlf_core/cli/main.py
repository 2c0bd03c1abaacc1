"""Parses the command line, and turns bad input into one message."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from synlf_core.errors import SynLFError, describe_os_error, is_out_of_memory
from synlf_core.io.interruption import EXIT_INTERRUPTED
from synlf_core.io.process import tune_process

# Each has a module with add_arguments(parser), which sets the default `run` to a function of the parsed arguments.
COMMANDS = {
    "demo": "simulate a tabletop, find its depth, and compare that with the truth",
    "infer": "disparity, depth and points from one capture",
    "bag": "depth for every frame of a ROS 2 bag, scored against a true depth",
    "calibrate": "make or update a camera's calibration",
    "decode": "the views of a raw frame, and a contact sheet",
    "view": "show a cloud or a mesh, or draw it to a picture (needs Open3D)",
    "fuse": "one mesh from a bag's depth and arm poses (needs Open3D)",
    "synthesize": "views, an animation and a raw lenslet frame from an RGB-D frame",
    "train": "train VisDepth on synthesised light fields",
    "eval": "score a model on light fields whose truth is known",
    "ablate": "train without one part at a time, and tabulate the scores",
    "export": "an ONNX model for one camera, from its raw frames to depth",
    "bench": "time the models and the tools on this machine",
}
TOOLS_EXTRA = ("h5py", "jinja2", "matplotlib", "numba")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        args = _parse(words)
        tune_process()
        return args.run(args) or 0
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except Exception as error:
        if is_out_of_memory(error):
            message = f"{words[0]} ran out of memory. Close other programs, or give smaller images or settings."
            message += " If the GPU is full, give --device cpu." if "cuda" in str(error).lower() else ""
        elif isinstance(error, OSError):
            message = describe_os_error(error)
        elif isinstance(error, ModuleNotFoundError) and str(error.name).partition(".")[0] in TOOLS_EXTRA:
            message = f'{words[0]} needs {error.name}. In the SynLF folder run `pip install ".[tools]"`.'
        elif isinstance(error, SynLFError):
            message = str(error)
        else:
            raise
    print(f"synlf: {message}", file=sys.stderr)
    return 1


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="synlf", description="Metric depth from one light-field camera.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if words[:1] == [name]:  # importing them all would slow every start
            importlib.import_module(f"synlf_core.cli.{name}").add_arguments(command)
    return parser.parse_args(words)
