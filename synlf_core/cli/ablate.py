"""`synlf ablate`"""

import argparse
from pathlib import Path

from pydantic_core import to_json

from synlf_core.cli.options import add_device, add_fields, from_fields
from synlf_core.errors import SynLFError
from synlf_core.training.config import TrainingConfig

TABLES, SCORES = "ablation.txt", "ablation.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, nargs="+", help="folders of captures with a truth, as for `synlf eval`")
    parser.add_argument("--simulate", type=Path, metavar="RGBD", help="also score the paper's camera on these frames")
    parser.add_argument("--out", type=Path, required=True, help="for the runs and the tables; runs there are resumed")
    parser.add_argument("--repeats", type=int, default=2, help="seeds for each variant, from --seed up (default: 2)")
    add_fields(parser, TrainingConfig)
    add_device(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from synlf_core.benchmark.ablation import ablate, ablation_tables
    from synlf_core.device import choose_device
    from synlf_core.evaluation.captures import find_captures
    from synlf_core.evaluation.paper_camera import simulated_captures
    from synlf_core.io.outputs import OutputFolder

    config = from_fields(args, TrainingConfig)
    if args.repeats < 1:
        raise SynLFError(f"--repeats is {args.repeats}. Give 1 or more.")
    data_sets = {str(folder): find_captures(folder.resolve()) for folder in args.data}
    if args.simulate:
        if config.rgbd and config.rgbd.resolve() == args.simulate.resolve():
            raise SynLFError(f"{args.simulate}: would be both trained on and scored. Give --simulate other frames.")
        data_sets[f"{args.simulate}, simulated"] = simulated_captures(args.simulate.resolve(), stretched=False)
    for name in (TABLES, SCORES):
        OutputFolder(args.out).refuse_foreign(name)

    runs = []
    for finished in ablate(config, args.repeats, data_sets, args.out, choose_device(args.device)):
        runs.append(finished)
        document = {"settings": config, "runs": [each._asdict() for each in runs]}
        with OutputFolder(args.out).writing() as scratch:
            (scratch / TABLES).write_text(ablation_tables(runs) + "\n", encoding="utf-8")
            (scratch / SCORES).write_bytes(to_json(document, indent=2, inf_nan_mode="null"))
        print(f"Scored {finished.variant} with seed {finished.seed}.", flush=True)
    print(ablation_tables(runs))
