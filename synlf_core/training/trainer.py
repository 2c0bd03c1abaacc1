"""The training loop."""

import math
import time
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from synlf_core.errors import SynLFError
from synlf_core.training.batches import Batch, BatchSource
from synlf_core.training.config import TrainingConfig
from synlf_core.training.frames import read_photos
from synlf_core.training.growth import grow
from synlf_core.training.optimiser import Optimiser
from synlf_core.training.passes import BatchLoss
from synlf_core.training.processes import alone, leaders, rank, shared
from synlf_core.training.recipes import RECIPES
from synlf_core.training.recordings import RecordedSteps, Step
from synlf_core.training.run_folder import RunFolder
from synlf_core.training.validation import validate, validation_batches
from synlf_core.visdepth.checkpoint import Network, load_model, new_network, save_model
from synlf_core.visdepth.config import PRESETS

SAVE_EVERY = 100


@torch.random.fork_rng(devices=[])
def initial_model(config: TrainingConfig) -> Network:
    torch.default_generator.manual_seed(config.seed)
    start = load_model(config.start_from) if config.start_from else None
    network = start.config if start and not config.preset else PRESETS[config.preset or "fast"]
    prior = None if config.prior == "none" else config.prior or network.prior
    network = network.model_copy(update={"use_visibility": config.visibility, "prior": prior})
    return grow(start, network) if start else new_network(network)


class Trainer:
    def __init__(self, config: TrainingConfig, folder: Path, device: torch.device) -> None:
        if config.cuda_graphs and not (device.type == "cuda" and alone()):
            raise SynLFError("--cuda-graphs needs --device cuda, and one process. Leave it out.")
        self.config, self.device, self.recipe = config, device, RECIPES[config.chosen_recipe]
        self.folder = RunFolder(folder, config)
        # A run keeps its own network, whatever has become of its preset or of the model that it started from.
        self.model = (self.folder.best_model() or initial_model(config)).to(device)
        self.optimiser = Optimiser(self.model, self.recipe)
        self.step, self.seconds, self.log = self.folder.resume(self.model, self.optimiser)
        self.best_score = math.inf
        self.loss = shared(BatchLoss(self.model, self.recipe))
        self._learn_from: Step = RecordedSteps(self._descend, device) if config.cuda_graphs else self._descend
        read_photos(config.textures)  # a bad folder is refused here, rather than in a worker
        self.source = BatchSource(config, self.model.config, (1, config.seed, self.step, rank()), device)

    def run(self) -> Path:
        """Train to the last step, and return the path of the model that validated best."""
        config, leads = self.config, rank() == 0
        held_out = validation_batches(config, self.model.config, self.device) if leads else []
        if leads and (best := self.folder.best_model()):  # the logged scores may be those of other scenes
            self.best_score = validate(best.to(self.device), held_out, self.folder.picture_path)[self.recipe.kept_by]
        losses, started = [], time.monotonic() - self.seconds
        with tqdm(initial=self.step, total=config.steps, unit="step", mininterval=2, disable=not leads) as progress:
            while self._share_done(self.step) < 1:
                loss = self.train_step(self.source.next_batch())
                self.seconds = leaders(time.monotonic() - started, self.device)
                progress.update()
                if not leads:
                    continue
                losses.append(loss)
                if self.step % config.validate_every == 0 or self._share_done(self.step) >= 1:
                    self._validate(held_out, float(torch.stack(losses).nanmean()))
                    shown = {name: self.log[-1][name] for name in ("loss", self.recipe.kept_by)}
                    progress.set_postfix(shown, refresh=False)
                    losses.clear()
                elif self.step % SAVE_EVERY == 0:
                    self._save()
        return self.folder.model_path

    def _share_done(self, step: float) -> float:
        return max(step / self.config.steps, self.seconds / 60 / (self.config.minutes or math.inf))

    def _save(self) -> None:
        self.folder.save(self.model, self.optimiser, self.step, self.seconds, self.log)

    def train_step(self, batch: Batch) -> Tensor:
        peak = self.config.learning_rate or self.recipe.learning_rate
        self.optimiser.learning_rate.fill_(peak * self.recipe.schedule(self._share_done(self.step + 0.5)))
        self.step += 1
        return self._learn_from(batch)

    def _descend(self, batch: Batch) -> Tensor:
        loss = self.loss(batch)
        loss.backward()
        self.optimiser.step()
        return loss.detach()

    def _validate(self, held_out: list[Batch], loss: float) -> None:
        if not self.folder.state_path.exists():  # outputs with no state beside them would block the resumption
            self._save()
        scores = validate(self.model, held_out, self.folder.picture_path)
        if scores[self.recipe.kept_by] < self.best_score or not self.log:
            self.best_score = scores[self.recipe.kept_by]
            save_model(self.model, self.folder.model_path)
        self.log.append({"step": self.step, "loss": loss, **scores})
        self._save()
        self.folder.write_log(self.log)
