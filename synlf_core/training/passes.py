"""Either network on a training batch. Batches are in the units of `star.REACH`, and the paper's network in pixels."""

from contextlib import nullcontext

from torch import Tensor, nn

from synlf_core.device import fast_precision
from synlf_core.training.batches import Batch
from synlf_core.training.loss import confidence_loss, searched
from synlf_core.training.paper_loss import disparity_loss
from synlf_core.training.recipes import Recipe
from synlf_core.visdepth.checkpoint import Network
from synlf_core.visdepth.config import PaperConfig
from synlf_core.visdepth.model import Prediction, Trace, VisDepth
from synlf_core.visdepth.paper.model import PaperTrace, PaperVisDepth
from synlf_core.visdepth.rivals import Schedule
from synlf_core.visdepth.star import REACH, star_of

PAPER_SCALE = REACH / PaperConfig.max_radius


def _trace(model: VisDepth, batch: Batch, schedule: Schedule) -> Trace:
    device = batch.views.device
    with fast_precision(device):
        return model.trace(batch.views, batch.centre, star_of(batch.offsets, device), batch.levels, schedule)


def _paper_trace(model: PaperVisDepth, batch: Batch) -> PaperTrace:
    # On a CPU, bfloat16 gives the hourglass's small volumes weight gradients that vary from run to run, or are NaN.
    with fast_precision(batch.views.device) if batch.views.is_cuda else nullcontext():
        return model.trace(batch.views, batch.offsets, (PAPER_SCALE * batch.levels[0], PAPER_SCALE * batch.levels[-1]))


def predict(model: Network, batch: Batch) -> Prediction:
    if isinstance(model, PaperVisDepth):
        trace = _paper_trace(model, batch)
        return Prediction(trace.steps[-1] / PAPER_SCALE, trace.certainty.sigmoid())
    return _trace(model, batch, Schedule.of(model.config.coarse_iterations, model.config.fine_iterations)).prediction()


class BatchLoss(nn.Module):
    """A module, so that DistributedDataParallel can wrap it."""

    def __init__(self, model: Network, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.recipe = model, recipe

    def forward(self, batch: Batch) -> Tensor:
        if isinstance(self.model, PaperVisDepth):  # it has no stages but those that the paper's loss reads
            initial, steps, certainty = _paper_trace(self.model, batch)
            truth = searched(batch.disparity, batch.levels)
            doubt = confidence_loss(steps[-1] / PAPER_SCALE, certainty, truth)
            return disparity_loss(initial, steps, PAPER_SCALE * truth) + doubt
        return self.recipe.loss(_trace(self.model, batch, batch.schedule), batch.disparity)
