"""How many kernels a piece of work launches. Small ones cost more by their number than by their arithmetic."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


def count_kernels(work: Callable[[], object]) -> int:
    """The torch operators that write memory, on any device. Views and bare allocations are not counted.

    Nor is what torch does not dispatch, such as a CUDA graph's replay or another runtime's kernels.
    """
    with _Counter() as counter:
        work()
    return counter.kernels


class _Counter(TorchDispatchMode):
    kernels = 0

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        result = operator(*arguments, **keywords or {})
        fills_new_memory = _memory(result) - _memory((arguments, keywords)) and "empty" not in operator.name()
        self.kernels += bool(fills_new_memory or operator._schema.is_mutable)
        return result


def _memory(values: Any) -> set[int]:
    return {each.untyped_storage().data_ptr() for each in tree_leaves(values) if _is_dense(each)}


def _is_dense(value: Any) -> bool:
    return isinstance(value, Tensor) and not (value.is_sparse or value.is_sparse_csr or value.is_mkldnn)
