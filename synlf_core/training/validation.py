"""Scores on synthetic scenes that training never draws. They choose the checkpoint."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader

from synlf_core.inference.settings import DepthSettings
from synlf_core.io.images import write_image
from synlf_core.io.preview import colourise
from synlf_core.metrics import disparity_scores
from synlf_core.training.batches import Batch, BatchSource
from synlf_core.training.config import TrainingConfig
from synlf_core.training.loss import judged_error, searched
from synlf_core.training.passes import predict
from synlf_core.visdepth.checkpoint import Network
from synlf_core.visdepth.config import NetworkConfig
from synlf_core.visdepth.tolerance import tolerance_px

FALSE_COST = 5
"""A false pixel is as bad as this many with no depth."""


def _held_out(network: NetworkConfig, textures: Path | None, seed: int) -> Batch:
    config = TrainingConfig(crop_px=160, batch_size=1, textures=textures)
    return BatchSource(config, network, (0, seed), torch.device("cpu")).next_batch()


def validation_batches(config: TrainingConfig, network: NetworkConfig, device: torch.device) -> list[Batch]:
    """The same scenes whatever the run's seed and switches, so that runs compare. Short runs get fewer."""
    seeds = range(min(40, 2 + config.steps // 25))
    draw = partial(_held_out, network, config.textures)
    return [batch.to(device) for batch in DataLoader(seeds, None, num_workers=config.workers, collate_fn=draw)]  # type: ignore[arg-type, var-annotated]


@torch.no_grad()
def validate(model: Network, batches: Sequence[Batch], picture_path: Path) -> dict[str, float]:
    """Pooled scores, and a picture of views, truths and estimates."""
    predictions = [predict(model, batch) for batch in batches]
    disparity, confidence = map(torch.cat, zip(*predictions, strict=True))
    truth = torch.cat([batch.disparity for batch in batches])
    kept, close = confidence >= DepthSettings().min_confidence, judged_error(disparity, truth) < tolerance_px(disparity)
    right, false = (100 * float((kept & verdict).float().mean()) for verdict in (close, ~close))
    estimates = disparity.cpu().numpy()
    truths = torch.cat([searched(batch.disparity, batch.levels) for batch in batches]).cpu().numpy()
    centres = torch.cat([batch.views[:, 0] for batch in batches]).cpu().numpy()

    shown = slice(12)
    grey = np.hstack([(255 * centre / centre.max(initial=1e-6)).astype(np.uint8) for centre in centres[shown]])
    maps = [colourise(np.hstack(list(disparity[shown])), -4, 4) for disparity in (truths, estimates)]
    write_image(picture_path, np.vstack([np.dstack([grey] * 3), *maps]))
    shares = {"right_percent": right, "false_percent": false, "cost": 100 - right + FALSE_COST * false}
    return disparity_scores(estimates, truths) | shares
