"""Writing a frame's graph with the operators that TensorRT supports."""

import importlib.util
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from synlf_core.errors import SynLFError
from synlf_core.export.frame import FrameGraph

aten = torch.ops.aten
OPSET = 18
"""The first whose ScatterElements can keep a maximum."""


def _unbind(values: Tensor, dim: int = 0) -> list[Tensor]:
    return [values.select(dim, index) for index in range(values.shape[dim])]


def _split_with_sizes(values: Tensor, sizes: Sequence[int], dim: int = 0) -> list[Tensor]:
    return [values.narrow(dim, end - size, size) for size, end in zip(sizes, accumulate(sizes), strict=True)]


def _split(values: Tensor, size: int, dim: int = 0) -> list[Tensor]:
    length = values.shape[dim]
    return _split_with_sizes(values, [min(size, length - start) for start in range(0, length, size)], dim)


def _embedding_bag(table: Tensor, taps: Tensor, starts: Tensor, *options: Any) -> tuple[Tensor, ...]:
    """Weighted sums over bags of one size, as the decoder takes them."""
    weights = options[3]
    sums = (table.index_select(0, taps) * weights[:, None]).unflatten(0, (len(starts), -1)).sum(1)
    return sums, starts, starts, starts


DECOMPOSITIONS = {
    aten.unbind.int: _unbind,
    aten.split.Tensor: _split,
    aten.split_with_sizes.default: _split_with_sizes,
    aten.embedding_bag.padding_idx: _embedding_bag,
}
"""These would become sequences and a loop."""


@torch.no_grad()
def write_onnx(graph: FrameGraph, path: Path) -> None:
    if not importlib.util.find_spec("onnxscript"):
        raise SynLFError('exporting needs onnxscript. In the SynLF folder run `pip install ".[export]"`.')
    program = torch.export.export(graph, (graph.example,)).run_decompositions(DECOMPOSITIONS)
    # The optimiser would take minutes to fold constants that every runtime folds in seconds.
    exported = torch.onnx.export(
        program,
        input_names=["raw"],
        output_names=graph.output_names,
        opset_version=OPSET,
        optimize=False,
        verbose=False,
    )
    assert exported is not None
    for node in exported.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    exported.save(path, external_data=False)
