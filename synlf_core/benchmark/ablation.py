"""The paper's ablations: train without one part at a time, and score each model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from synlf_core.errors import naming
from synlf_core.evaluation.captures import Capture
from synlf_core.evaluation.scoring import Protocol, overall, score
from synlf_core.evaluation.tables import DENSE_HEADINGS, PUBLISHED_HEADINGS, table
from synlf_core.training.config import TrainingConfig
from synlf_core.training.trainer import Trainer, initial_model
from synlf_core.visdepth.checkpoint import Network, load_model

VARIANTS: dict[str, dict[str, object]] = {
    "full": {},
    "no-defocus": {"defocus": False},
    "no-non-lambertian": {"non_lambertian": False},
    "plain-splatting": {"defocus": False, "non_lambertian": False},
    "no-visibility": {"visibility": False},
    "no-prior": {"prior": "none"},
}
COLUMNS = ("mse_x100", "badpix_0.07", "mae_mm", "absrel_percent", "right_percent", "false_percent")

Captures = Mapping[str, Callable[[], Capture]]


class Run(NamedTuple):
    variant: str
    seed: int
    figures: dict[str, dict[str, float]]
    """By data set."""


def ablate(
    config: TrainingConfig, repeats: int, data_sets: Mapping[str, Captures], folder: Path, device: torch.device
) -> Iterator[Run]:
    """Every variant with one seed, and then with the next. A run that is in `folder` already is resumed."""
    has_prior = initial_model(config).prior is not None
    for seed in range(config.seed, config.seed + repeats):
        for variant, changes in VARIANTS.items():
            if has_prior or "prior" not in changes:
                changed = config.model_copy(update=changes | {"seed": seed})
                model = load_model(Trainer(changed, folder / f"{variant}-seed{seed}", device).run()).to(device)
                yield Run(variant, seed, {name: _figures(model, captures) for name, captures in data_sets.items()})


def _figures(model: Network, captures: Captures) -> dict[str, float]:
    scores = []
    for name, read in captures.items():
        capture = read()
        with naming(name):
            scores.append(score(model, capture, Protocol())[0])
    return overall(scores).figures()


def ablation_tables(runs: Sequence[Run]) -> str:
    """One for each data set: a variant's mean over its seeds, and under it the highest less the lowest."""
    headings = {column: (DENSE_HEADINGS | PUBLISHED_HEADINGS)[column] for column in COLUMNS}
    tables = []
    for data_set in runs[0].figures:
        rows = {}
        for variant in dict.fromkeys(run.variant for run in runs):
            by_seed = [run.figures[data_set] for run in runs if run.variant == variant]
            values = np.array([[figures.get(column, np.nan) for column in COLUMNS] for figures in by_seed])
            rows[variant] = dict(zip(COLUMNS, values.mean(0), strict=True))
            if len(by_seed) > 1:
                rows[f"  spread of {variant}"] = dict(zip(COLUMNS, np.ptp(values, axis=0), strict=True))
        tables.append(table(data_set, rows, headings))
    return "\n\n".join(tables)
