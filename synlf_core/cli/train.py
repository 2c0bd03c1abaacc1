"""`synlf train`"""

import argparse
from pathlib import Path

from synlf_core.cli.options import add_device, add_fields, from_fields
from synlf_core.training.config import TrainingConfig


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, help="the run's folder; a run found there is resumed")
    add_fields(parser, TrainingConfig)
    add_device(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from synlf_core.device import choose_device
    from synlf_core.training.processes import process_group, rank
    from synlf_core.training.trainer import Trainer

    config = from_fields(args, TrainingConfig)
    with process_group(choose_device(args.device)) as device:
        best = Trainer(config, args.out, device).run()
        if rank() == 0:
            print(f"The best model is {best}. Use it with --model.")
