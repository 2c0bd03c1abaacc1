"""Muon for the hidden layers and AdamW for the rest. On a small budget of steps, Muon learns much sooner."""

import torch
from torch import Tensor, nn

WARM_UP = 0.01
COOL_DOWN = 0.6


def schedule(progress: float) -> float:
    """The share of the peak learning rate: a short ramp, a plateau and a long linear descent."""
    return min(progress / WARM_UP, 1.0, (1 - progress) / COOL_DOWN + 0.01)


def _as_matrix(weight: Tensor) -> Tensor:
    """A channels-last kernel as (outputs, inputs), which shares its memory."""
    return weight.movedim(1, -1).flatten(1)


class Optimiser:
    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.kernels = [module.weight for module in model.modules() if isinstance(module, nn.Conv2d | nn.Conv3d)] + [
            module.weight for name, module in model.named_modules() if name.endswith(".read")
        ]
        self.matrices = [_as_matrix(kernel.detach()) for kernel in self.kernels]
        others = [weight for weight in model.parameters() if all(weight is not kernel for kernel in self.kernels)]
        self.parts = {
            "muon": torch.optim.Muon(self.matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
            "adamw": torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
        }

    def step(self, learning_rate: float) -> None:
        if nn.utils.clip_grad_norm_(self.model.parameters(), 1.0, foreach=True).isfinite():
            for kernel, matrix in zip(self.kernels, self.matrices, strict=True):
                matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
            for part in self.parts.values():
                part.param_groups[0]["lr"] = learning_rate
                part.step()
        self.model.zero_grad()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}.{index}.{key}": value
            for name, part in self.parts.items()
            for index, values in part.state_dict()["state"].items()
            for key, value in values.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        nested = {name: part.state_dict() for name, part in self.parts.items()}
        for path, value in state.items():
            name, index, key = path.split(".")
            nested[name]["state"].setdefault(int(index), {})[key] = value
        for name, part in self.parts.items():
            part.load_state_dict(nested[name])
