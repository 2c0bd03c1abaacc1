"""A recipe's optimisers as one, with a state that fits in safetensors."""

import torch
from torch import Tensor, nn

from synlf_core.training.muon import Muon
from synlf_core.training.recipes import Recipe


def _as_matrix(weight: Tensor) -> Tensor:
    """A channels-last kernel as (outputs, inputs), which shares its memory."""
    return weight.movedim(1, -1).flatten(1)


class Optimiser:
    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self.clip_norm = recipe.clip_norm
        self.weights = [weight for weight in model.parameters() if weight.requires_grad]
        self.kernels = [
            weight
            for name, weight in model.named_parameters()
            if recipe.muon and weight.requires_grad and name.endswith("weight") and (weight.ndim > 2 or ".read" in name)
        ]
        self.matrices = [_as_matrix(kernel.detach()) for kernel in self.kernels]
        others = [weight for weight in self.weights if all(weight is not kernel for kernel in self.kernels)]
        self.learning_rate = others[0].new_zeros(())
        """Changed in place, so that a recorded step reads it too."""
        adamw = torch.optim.AdamW(
            others, betas=recipe.betas, weight_decay=recipe.weight_decay, fused=True, capturable=others[0].is_cuda
        )
        self.parts: dict[str, torch.optim.Optimizer] = {"adamw": adamw}
        if recipe.muon:
            self.parts["muon"] = Muon(self.matrices, weight_decay=0.03)

    def step(self) -> None:
        """It never waits for the device."""
        nn.utils.clip_grad_norm_(self.weights, self.clip_norm, foreach=True)
        for weight in self.weights:
            if weight.grad is not None:
                weight.grad.nan_to_num_()  # after an overflow, clipping has left only NaN and 0
        for kernel, matrix in zip(self.kernels, self.matrices, strict=True):
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
        for part in self.parts.values():
            part.param_groups[0]["lr"] = self.learning_rate
            part.step()
        for each in (*self.weights, *self.matrices):
            each.grad = None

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
            # The fused step walks a moment and its weight in memory order, and files hold neither channels-last.
            weight = self.parts[name].param_groups[0]["params"][int(index)]
            laid_out = torch.empty_like(weight).copy_(value) if value.ndim else value
            nested[name]["state"].setdefault(int(index), {})[key] = laid_out
        for name, part in self.parts.items():
            part.load_state_dict(nested[name])
