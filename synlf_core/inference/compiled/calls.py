"""One call of a piece, taken apart into its tensors and everything else."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten


class Nest:
    """Nested tuples, whose tensors can be exchanged for others."""

    def __init__(self, values: Any) -> None:
        leaves, self._structure = tree_flatten(values)
        self.constants = [Tensor if isinstance(leaf, Tensor) else leaf for leaf in leaves]

    def holding(self, tensors: Sequence[Tensor]) -> Any:
        remaining = iter(tensors)
        return tree_unflatten([next(remaining) if each is Tensor else each for each in self.constants], self._structure)


def tensors_in(values: Any) -> list[Tensor]:
    return [leaf for leaf in tree_flatten(values)[0] if isinstance(leaf, Tensor)]


def module_names(model: nn.Module) -> dict[nn.Module, str]:
    return {module: name for name, module in model.named_modules()}


def name_of_call(function: Callable[..., Any], arguments: tuple[Any, ...], names: dict[nn.Module, str]) -> str:
    """The same in any process, for calls that the same code can serve."""

    def describe(leaf: Any) -> Any:
        if isinstance(leaf, Tensor):
            return leaf.dtype, [(size, step) for size, step in zip(leaf.shape, leaf.stride(), strict=True) if size > 1]
        return names[leaf] if isinstance(leaf, nn.Module) else leaf

    description = repr([describe(leaf) for leaf in tree_flatten(arguments)[0]])
    return f"{function.__name__.strip('_')}-{hashlib.sha256(description.encode()).hexdigest()[:16]}"
