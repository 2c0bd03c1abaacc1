"""The training loop. Its folder holds all that it needs to resume after a kill."""

import json
import math
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save
from tqdm import trange

from synlf_core.device import fast_precision
from synlf_core.errors import SynLFError
from synlf_core.io.atomic import write_bytes
from synlf_core.io.images import read_image
from synlf_core.training.batches import BatchSource
from synlf_core.training.config import TrainingConfig
from synlf_core.training.loss import visdepth_loss
from synlf_core.training.optimiser import Optimiser, schedule
from synlf_core.training.validation import validate, validation_batches
from synlf_core.visdepth.checkpoint import load_model, save_model
from synlf_core.visdepth.config import VisDepthConfig
from synlf_core.visdepth.model import VisDepth
from synlf_core.visdepth.star import star_of

SAVE_EVERY = 100


def read_photos(folder: Path | None) -> list[np.ndarray]:
    if folder is None:
        return []
    paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    if not paths:
        raise SynLFError(f"{folder}: no JPEG or PNG photographs. Add some, or leave --textures out.")
    photos = (cv2.normalize(read_image(path), np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U) for path in paths)
    return [photo if photo.ndim == 3 else cv2.cvtColor(photo, cv2.COLOR_GRAY2RGB) for photo in photos]


class Trainer:
    def __init__(self, config: TrainingConfig, folder: Path, device: torch.device) -> None:
        self.config, self.folder, self.device = config, folder, device
        torch.manual_seed(config.seed)
        model = load_model(config.start_from) if config.start_from else VisDepth(VisDepthConfig())
        model.config = model.config.model_copy(update={"use_visibility": config.visibility})
        self.model = model.to(device)
        self.optimiser = Optimiser(self.model)
        self.step, self.best_error = 0, math.inf
        self.state_path = folder / "state.safetensors"
        if self.state_path.exists():
            self._resume()

    def run(self) -> Path:
        """Train to the last step, and return the path of the model that validated best."""
        config, best_path = self.config, self.folder / "model.safetensors"
        photos = read_photos(config.textures)
        source = BatchSource(config, photos, (1, config.seed, self.step), self.device)
        held_out = validation_batches(config, photos, self.device)
        losses = []
        progress = trange(self.step, config.steps, initial=self.step, total=config.steps, unit="step", mininterval=2)
        for _ in progress:
            self.step += 1
            losses.append(self.train_step(source))
            if self.step % config.validate_every == 0 or self.step == config.steps:
                scores = validate(self.model, held_out, self.folder / "validation.png")
                record = {"step": self.step, "loss": float(torch.stack(losses).mean()), **scores}
                with (self.folder / "log.jsonl").open("a") as log:
                    log.write(json.dumps(record) + "\n")
                progress.set_postfix(record)
                losses.clear()
                if scores["mae"] < self.best_error:
                    self.best_error = scores["mae"]
                    save_model(self.model, best_path)
            if self.step % SAVE_EVERY == 0 or self.step == config.steps:
                self._save()
        return best_path

    def train_step(self, source: BatchSource) -> torch.Tensor:
        batch = source.next_batch()
        # Varying the counts lets users trade time for accuracy afterwards.
        coarse = max(1, self.model.config.coarse_iterations - (source.rng.random() < 0.5))
        fine = self.model.config.fine_iterations + (source.rng.random() < 0.35)
        with fast_precision(self.device):
            trace = self.model.trace(batch.views, star_of(batch.offsets, self.device), batch.levels, coarse, fine)
        loss = visdepth_loss(trace, batch.disparity)
        loss.backward()
        self.optimiser.step(self.config.learning_rate * schedule(self.step / self.config.steps))
        return loss.detach()

    def _save(self) -> None:
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        tensors |= {f"optimiser/{name}": value for name, value in self.optimiser.state().items()}
        header = {"step": str(self.step), "best_error": str(self.best_error), "config": self.config.model_dump_json()}
        write_bytes(self.state_path, save({name: value.cpu().contiguous() for name, value in tensors.items()}, header))

    def _resume(self) -> None:
        parts: dict[str, dict[str, torch.Tensor]] = {"model": {}, "optimiser": {}}
        with safe_open(self.state_path, "pt") as file:
            header = file.metadata()
            for path in file.keys():  # noqa: SIM118
                part, name = path.split("/")
                parts[part][name] = file.get_tensor(path)
        stored = TrainingConfig.model_validate_json(header["config"])
        changed = [
            f"{name}={value}" for name, value in stored if name != "steps" and value != getattr(self.config, name)
        ]
        if changed:
            raise SynLFError(
                f"{self.folder}: holds a run with {', '.join(changed)}. Repeat those settings, or use another --out."
            )
        self.model.load_state_dict(parts["model"])
        self.optimiser.restore(parts["optimiser"])
        self.step, self.best_error = int(header["step"]), float(header["best_error"])
