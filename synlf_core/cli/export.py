"""`synlf export`"""

import argparse
import logging
import warnings
from pathlib import Path

from synlf_core.cli.options import add_fields, from_fields
from synlf_core.errors import naming
from synlf_core.inference.settings import DeviceSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--calibration", type=Path, required=True, help="of the camera that the model is for")
    parser.add_argument("--model", default="fast", help="a shipped model's name, or a file (default: fast)")
    parser.add_argument("--out", type=Path, required=True, help="the .onnx to write")
    parser.add_argument("--rgb", action="store_true", help="for a driver that gives RGB (default: mono or a mosaic)")
    add_fields(parser, DeviceSettings)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from synlf_core.export.frame import FrameGraph
    from synlf_core.export.onnx_file import write_onnx
    from synlf_core.inference.pipeline import DepthPipeline
    from synlf_core.io.outputs import output_file

    settings = from_fields(args, DeviceSettings)
    pipeline = DepthPipeline.load(args.calibration, args.model, "cpu")
    with naming(args.calibration):
        graph = FrameGraph(pipeline, settings, args.rgb)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the torchvision operators that it lacks
    with output_file(args.out) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        write_onnx(graph, scratch)
    kind, outputs = str(graph.example.dtype).removeprefix("torch."), ", ".join(graph.output_names)
    print(f"Wrote {args.out}: from raw, {kind} {list(graph.example.shape)}, to {outputs}, {list(graph.decoder.size)}.")
