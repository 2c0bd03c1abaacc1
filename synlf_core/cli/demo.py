"""`synlf demo`"""

import argparse
from pathlib import Path

from synlf_core.cli.options import add_model
from synlf_core.errors import SynLFError

COLUMNS = 384
BAG_COLUMNS = 256


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("synlf-demo"), help="folder to write (default: synlf-demo)")
    parser.add_argument("--bag", action="store_true", help="instead, record the camera moving on an arm, as OUT/bag")
    parser.add_argument("--frames", type=int, default=20, help="of the bag, one a second (default: 20, one sway)")
    parser.add_argument(
        "--columns", type=int, help=f"the depth image's width, 64 to 768 (default: {COLUMNS}; {BAG_COLUMNS} in a bag)"
    )
    add_model(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if args.columns is not None and not 64 <= args.columns <= 768:
        raise SynLFError(f"--columns is {args.columns}. Give a width from 64 to 768.")
    if args.frames < 1:
        raise SynLFError(f"--frames is {args.frames}. Give 1 or more.")
    return _record_bag(args) if args.bag else _run_one_frame(args)


def _run_one_frame(args: argparse.Namespace) -> int:
    from synlf_core.inference.pipeline import DepthPipeline
    from synlf_core.inference.result_files import recognise_results, write_results
    from synlf_core.io.images import read_image
    from synlf_core.io.outputs import OutputFolder
    from synlf_core.metrics import DepthErrors
    from synlf_core.simulation import MovingTabletop, files

    files.refuse_real_captures(args.out)
    print("Rendering a tabletop through a simulated light-field camera...", flush=True)
    source = MovingTabletop(args.columns or COLUMNS)
    frame = source.frame(0.0)
    with OutputFolder(args.out, recognise_results).writing() as scratch:
        files.write_capture(scratch, frame.raw, source.calibration, frame.true_depth_m)
        pipeline = DepthPipeline.load(scratch / files.CALIBRATION, args.model, args.device)
        result = pipeline(read_image(scratch / files.RAW))
        write_results(result, scratch)
    assert result.depth is not None
    figures = DepthErrors.of(result.depth, frame.true_depth_m).summary()
    print(
        f"A {frame.raw.shape[1]}x{frame.raw.shape[0]} raw frame gave {result.depth.shape[1]}x{result.depth.shape[0]} "
        f"depth in {sum(result.stage_seconds.values()):.2f} s on {pipeline.device}.\n"
        f"Mean depth error: {figures['absrel_percent']:.2f}% ({figures['mae_mm']:.1f} mm) "
        f"on a scene from {frame.true_depth_m.min():.2f} to {frame.true_depth_m.max():.2f} m.\n"
        f"Pixels with a depth: {figures['coverage_percent']:.1f}%.\n"
        f"See {args.out / 'preview.png'} and {args.out / 'points.ply'}."
    )
    return 0


def _record_bag(args: argparse.Namespace) -> int:
    from synlf_core.bags.demo import write_demo_bag
    from synlf_core.io.interruption import EXIT_INTERRUPTED, stop_requests
    from synlf_core.simulation import MovingTabletop

    source = MovingTabletop(args.columns or BAG_COLUMNS)
    with stop_requests() as stop:
        write_demo_bag(source, args.out / "bag", args.frames, stop)
    print(f"Wrote {args.out / 'bag'}, with true depth on /true_depth/image. `synlf bag` turns it into depth.")
    return EXIT_INTERRUPTED if stop.is_set() else 0
