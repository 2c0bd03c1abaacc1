"""A run's folder: all that it needs to resume after a kill, its best model, and its curves."""

import json
import math
from pathlib import Path

from matplotlib.figure import Figure
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from synlf_core.errors import SynLFError
from synlf_core.io.atomic import atomic_path, write_bytes
from synlf_core.training.config import TrainingConfig
from synlf_core.training.optimiser import Optimiser
from synlf_core.visdepth.checkpoint import Network, load_model, own_weights, restore_weights

Record = dict[str, float]
FREE_TO_CHANGE = ("steps", "minutes", "validate_every", "workers", "uses_per_scene", "gpu_tracing", "cuda_graphs")


class RunFolder:
    def __init__(self, path: Path, config: TrainingConfig) -> None:
        self.path, self.config = path, config
        self.state_path, self.model_path = path / "state.safetensors", path / "model.safetensors"
        self.picture_path = path / "validation.png"
        self.log_path, self.curves_path = path / "log.jsonl", path / "curves.png"
        for output in (self.model_path, self.picture_path, self.log_path, self.curves_path):
            if output.exists() and not self.state_path.exists():
                raise SynLFError(f"{output}: would be overwritten, and no run here wrote it. Use another --out.")

    def best_model(self) -> Network | None:
        return load_model(self.model_path).train() if self.model_path.exists() else None

    def save(self, model: Network, optimiser: Optimiser, step: int, seconds: float, log: list[Record]) -> None:
        tensors = {f"model/{name}": value for name, value in own_weights(model).items()}
        tensors |= {f"optimiser/{name}": value.cpu().contiguous() for name, value in optimiser.state().items()}
        header = {"step": str(step), "log": json.dumps(log), "config": self.config.model_dump_json()}
        write_bytes(self.state_path, save(tensors, header | {"seconds": str(seconds)}))

    def resume(self, model: Network, optimiser: Optimiser) -> tuple[int, float, list[Record]]:
        """The step that was reached, the seconds that it took, and the log so far."""
        if not self.state_path.exists():
            return 0, 0.0, []
        parts: dict[str, dict[str, Tensor]] = {"model": {}, "optimiser": {}}
        try:
            with safe_open(self.state_path, "pt") as file:
                header = file.metadata()
                for path in file.keys():  # noqa: SIM118
                    part, name = path.split("/")
                    parts[part][name] = file.get_tensor(path)
        except SafetensorError as error:
            raise SynLFError(f"{self.state_path}: is damaged ({error}). Use another --out.") from error
        stored = TrainingConfig.model_validate_json(header["config"])
        changed = [
            f"{name}={value}"
            for name, value in stored
            if name not in FREE_TO_CHANGE and value != getattr(self.config, name)
        ]
        if changed:
            raise SynLFError(
                f"{self.path}: holds a run with {', '.join(changed)}. Repeat those settings, or use another --out."
            )
        try:
            restore_weights(model, parts["model"])
        except RuntimeError as error:
            raise SynLFError(f"{self.path}: holds a run of another network. Use another --out.") from error
        optimiser.restore(parts["optimiser"])
        return int(header["step"]), float(header.get("seconds", 0)), json.loads(header["log"])

    def write_log(self, log: list[Record]) -> None:
        write_bytes(self.log_path, "".join(json.dumps(record) + "\n" for record in log).encode())
        figure = Figure(figsize=(12, 3), layout="constrained")
        for axes, name in zip(figure.subplots(1, 4), ("loss", "mae", "right_percent", "false_percent"), strict=True):
            axes.plot([record["step"] for record in log], [record.get(name, math.nan) for record in log], marker=".")
            axes.set(title="training loss" if name == "loss" else f"validation {name}", xlabel="step")
        with atomic_path(self.curves_path) as scratch:
            figure.savefig(scratch)
