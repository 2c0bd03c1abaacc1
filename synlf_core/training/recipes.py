"""Two ways to train: the paper's, and one that learns much sooner on a small budget of steps."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from synlf_core.training.loss import visdepth_loss
from synlf_core.training.paper_loss import paper_loss
from synlf_core.visdepth.model import Trace


@dataclass(frozen=True)
class Recipe:
    loss: Callable[[Trace, Tensor], Tensor]
    schedule: Callable[[float], float]
    """From the run's progress, 0 to 1, to the share of the peak learning rate."""
    learning_rate: float
    clip_norm: float
    weight_decay: float
    betas: tuple[float, float]
    muon: bool
    """Whether Muon trains the hidden layers. AdamW trains all that is left."""
    most_iterations: int
    """Of each stage. The network reuses its weights, so it can run more than it was trained with."""
    kept_by: str = "cost"
    """The validation score whose lowest value picks the model to keep."""


def _plateau(progress: float) -> float:
    return min(progress / 0.01, 1.0, (1 - progress) / 0.6 + 0.01)


def _power(progress: float) -> float:
    return progress / 0.1 if progress < 0.1 else ((1 - progress) / 0.9) ** 0.9


RECIPES = {
    "quick": Recipe(visdepth_loss, _plateau, 3e-3, 1.0, 0.01, (0.9, 0.98), muon=True, most_iterations=2),
    # The paper judges dense disparity. By cost, an early model that is sure of nothing could beat every later one.
    "paper": Recipe(paper_loss, _power, 5e-4, 10.0, 1e-4, (0.9, 0.999), muon=False, most_iterations=64, kept_by="mae"),
}
