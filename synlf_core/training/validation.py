"""Scores on synthetic scenes that training never draws. They choose the checkpoint."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from synlf_core.device import fast_precision
from synlf_core.io.images import write_image
from synlf_core.io.preview import colourise
from synlf_core.metrics import disparity_scores
from synlf_core.training.batches import Batch, BatchSource
from synlf_core.training.config import TrainingConfig
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.model import VisDepth
from synlf_core.visdepth.rivals import Schedule
from synlf_core.visdepth.star import star_of


def validation_batches(
    config: TrainingConfig, network: VisDepthConfig, photos: Sequence[np.ndarray], device: torch.device
) -> list[Batch]:
    """The same scenes whatever the run's seed and switches, so that runs compare. Short runs get fewer."""
    source = BatchSource(TrainingConfig(crop_px=128), network, photos, (0,), device)
    return [source.augment(source.new_scenes()) for _ in range(min(16, 1 + config.steps // 50))]


@torch.no_grad()
def validate(model: VisDepth, batches: Sequence[Batch], picture_path: Path) -> dict[str, float]:
    """Pooled scores, and a picture of views, truths and estimates."""
    device, config = batches[0].views.device, model.config
    schedule = Schedule.of(config.coarse_iterations, config.fine_iterations)
    with fast_precision(device):
        traces = (
            model.trace(batch.views, batch.centre, star_of(batch.offsets, device), batch.levels, schedule)
            for batch in batches
        )
        estimates = torch.cat([trace.fine[-1].disparity for trace in traces]).cpu().numpy()
    truths = torch.cat([batch.disparity for batch in batches]).cpu().numpy()
    centres = torch.cat([batch.views[:, 0] for batch in batches]).cpu().numpy()

    shown = slice(12)
    grey = np.hstack([(255 * centre / centre.max(initial=1e-6)).astype(np.uint8) for centre in centres[shown]])
    maps = [colourise(np.hstack(list(disparity[shown])), -4, 4) for disparity in (truths, estimates)]
    write_image(picture_path, np.vstack([np.dstack([grey] * 3), *maps]))
    return disparity_scores(estimates, truths)
