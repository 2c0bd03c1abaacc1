"""Muon (Jordan et al., 2024), on all matrices of one shape at once. Torch's takes a fifth of a step's kernels."""

import math
from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from synlf_core.device import fast_precision

MOMENTUM = 0.95
QUINTIC, ROUNDS = (3.4445, -4.7750, 2.0315), 5
ADAMW_RMS = 0.2
"""Updates are scaled to this, so that one learning rate serves both optimisers."""


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz on (matrix, row, column)."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    linear, cubic, quintic = QUINTIC
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    with fast_precision(matrices.device):
        for _ in range(ROUNDS):
            gram = matrices @ matrices.mT
            matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), matrices, beta=linear)
    return matrices


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Sequence[Tensor], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,), by_shape = self.param_groups, defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
                if not self.state[matrix]:
                    self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
        kept = 1 - group["lr"] * group["weight_decay"]
        for shape, matrices in by_shape.items():
            gradients = [matrix.grad for matrix in matrices]
            momenta = [self.state[matrix]["momentum_buffer"] for matrix in matrices]
            torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
            updates = _orthogonalised(torch.stack(torch._foreach_lerp(gradients, momenta, MOMENTUM)))
            updates = updates.to(torch.float32, memory_format=torch.contiguous_format)
            torch._foreach_mul_(matrices, kept)
            torch._foreach_sub_(matrices, updates.mul_(group["lr"] * (ADAMW_RMS * math.sqrt(max(shape)))).unbind())
