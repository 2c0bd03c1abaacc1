"""`synlf bag`"""

import argparse
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synlf_core.bags.thresholds import Thresholds
from synlf_core.bags.truth_settings import TruthSettings
from synlf_core.cli.options import add_fields, add_model, from_fields
from synlf_core.errors import SynLFError, naming
from synlf_core.inference.settings import DepthSettings
from synlf_core.io.interruption import EXIT_INTERRUPTED, stop_requests

if TYPE_CHECKING:
    from synlf_core.bags.processing import BagRun
    from synlf_core.bags.reader import BagReader

EXIT_THRESHOLD_MISSED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", type=Path, help="a bag's folder, or an .mcap or .db3 file")
    parser.add_argument("--out", type=Path, required=True, help="a new folder for the output bag and the report")
    parser.add_argument("--calibration", type=Path, help="replaces the calibrations recorded in the bag")
    parser.add_argument("--image-topic", help="the raw frames (default: the only image_raw)")
    parser.add_argument("--outputs", nargs="+", metavar="TOPIC", help="such as depth/image or points (default: all)")
    parser.add_argument("--storage", choices=("mcap", "sqlite3"), default="mcap", help="of the output (default: mcap)")
    parser.add_argument("--cloud-stride", help="keep every n-th row and column of the cloud (default: 1)")
    parser.add_argument("--depth-16uc1", action="store_true", help="write depth as 16UC1 millimetres")
    parser.add_argument("--truth-topic", help="true depth to score against: a depth image or a PointCloud2")
    add_fields(parser, TruthSettings)
    add_model(parser)
    add_fields(parser, Thresholds)
    add_fields(parser, DepthSettings)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from synlf_core.bags.reader import BagReader
    from synlf_core.bags.report import summarise, write_report
    from synlf_core.bags.writer import BagWriter

    thresholds = from_fields(args, Thresholds)
    if thresholds.need_truth and not args.truth_topic:
        raise SynLFError("thresholds on depth need a true depth to compare with. Give --truth-topic.")
    writer = BagWriter(args.out, args.storage)
    with ExitStack() as stack:
        bag = stack.enter_context(BagReader(args.bag))
        job = _prepare(args, bag, stack)
        stop = stack.enter_context(stop_requests())
        with writer:
            job.run(bag, writer, stop)
        summary = summarise(job, args.bag, args.model, thresholds, stop.is_set())
        write_report(summary, job.evaluation.worst if job.evaluation else [], args.out)
    _print_summary(summary, args.out)
    if summary["interrupted"]:
        return EXIT_INTERRUPTED
    if summary["error_frames"] == job.written:
        raise SynLFError(f"{args.bag}: no frame gave depth. {summary['health'][0]['message']}")
    if job.evaluation:
        with naming(args.bag):
            job.evaluation.require_scores()
    return 0 if summary["passed"] else EXIT_THRESHOLD_MISSED


def _prepare(args: argparse.Namespace, bag: "BagReader", stack: ExitStack) -> "BagRun":
    """Find every fault that can be found before anything is written."""
    from tqdm import tqdm

    from synlf_core.bags.evaluation import Evaluation
    from synlf_core.bags.pairing import StampIndex
    from synlf_core.bags.processing import BagRun, CameraTopics, first_calibration
    from synlf_core.bags.reader import BagReader
    from synlf_core.bags.regions import RegionFollower
    from synlf_core.bags.truth import Truth
    from synlf_core.calibration import load_calibration
    from synlf_core.inference.pipeline import DepthPipeline
    from synlf_core.messages import OUTPUTS, OutputSettings, require_metric
    from synlf_core.messages.typestore import CAMERA_INFO

    settings = from_fields(args, DepthSettings), from_fields(args, OutputSettings)
    outputs = dict.fromkeys(name.lstrip("/") for name in args.outputs or OUTPUTS)
    if unknown := [name for name in outputs if name not in OUTPUTS]:
        raise SynLFError(f"--outputs: there is no {unknown[0]}. Choose from: {', '.join(OUTPUTS)}.")
    topics = CameraTopics.find(bag, args.image_topic)
    if args.calibration:
        topics = topics._replace(calibration=None)
        calibration = require_metric(load_calibration(args.calibration), str(args.calibration))
    else:
        calibration = first_calibration(bag, topics)
    evaluation = None
    if args.truth_topic:
        truth = Truth(bag, args.truth_topic, from_fields(args, TruthSettings), topics.info, stack)
        truth.join(bag, topics.image, calibration.mount)
        evaluation = Evaluation(truth, settings[0])
    pipeline = DepthPipeline.load(None, args.model, args.device)
    with naming(args.calibration or args.bag):
        pipeline = pipeline.with_calibration(calibration)
    regions = None
    if topics.info in bag.topics(CAMERA_INFO):
        regions = RegionFollower(StampIndex(stack.enter_context(BagReader(args.bag)), topics.info))
    return BagRun(pipeline, topics, *settings, outputs, evaluation, partial(tqdm.write, file=sys.stderr), regions)


def _print_summary(summary: dict[str, Any], out: Path) -> None:
    from synlf_core.bags.report import FIGURES

    ending = "Interrupted. Kept" if summary["interrupted"] else "Wrote"
    print(f"{ending} {summary['processed_frames']} frames in {out}; skipped {len(summary['skipped'])}.")
    if summary["warn_frames"] or summary["error_frames"]:
        print(f"Health: {summary['error_frames']} frames with an error, {summary['warn_frames']} with a warning.")
    if summary["scored_frames"]:
        print(f"Scored {summary['scored_frames']} frames: see {out / 'report.html'}.")
        print("  ".join(f"{label} {summary['pooled'][name]:.2f}" for name, label in FIGURES.items()))
    for check in summary["checks"]:
        verdict = "passed" if check["passed"] else "FAILED"
        print(f"{verdict}: --{check['name'].replace('_', '-')} {check['limit']:g}, measured {check['value']:.4g}")
