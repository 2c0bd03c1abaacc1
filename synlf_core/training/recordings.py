"""Training steps as CUDA graphs. Launched one by one, a step's kernels would leave a GPU idle most of the time."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import NamedTuple

import torch
from torch import Tensor

from synlf_core.training.batches import MOST_POOLED, Batch

Step = Callable[[Batch], Tensor]
MOST_KEPT = 3 * MOST_POOLED // 2
"""A scene may go unused for a while, and should still find its recording."""


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    batch: Batch
    loss: Tensor


class RecordedSteps:
    """Runs `step` plainly on the first batch of each kind, which fills the caches, and records it on the second.

    `step` must not wait for the GPU, and what it keeps must be changed in place: all recordings share their memory.
    """

    def __init__(self, step: Step, device: torch.device) -> None:
        self.step, self.stream, self.memory = step, torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
        self.kept: OrderedDict[Hashable, _Recording | None] = OrderedDict()

    def __call__(self, batch: Batch) -> Tensor:
        callers = torch.cuda.current_stream(self.stream.device)
        self.stream.wait_stream(callers)
        with torch.cuda.stream(self.stream):  # the default stream cannot record
            loss = self._run(batch)
        callers.wait_stream(self.stream)
        return loss

    def _run(self, batch: Batch) -> Tensor:
        kind = tuple(part.shape if isinstance(part, Tensor) else part for part in batch)
        if kind not in self.kept:
            self.kept[kind] = None
            if len(self.kept) > MOST_KEPT:
                self.kept.popitem(last=False)
            return self.step(batch)
        recording = self.kept[kind] = self.kept[kind] or self._record(batch)
        self.kept.move_to_end(kind)
        for slot, part in zip(recording.batch, batch, strict=True):
            if isinstance(slot, Tensor) and isinstance(part, Tensor):
                slot.copy_(part)
        recording.graph.replay()
        return recording.loss.clone()

    def _record(self, batch: Batch) -> _Recording:
        slots = Batch._make(torch.empty_like(part) if isinstance(part, Tensor) else part for part in batch)
        graph = torch.cuda.CUDAGraph()
        # torch.cuda.graph would wait for the GPU and empty the allocator's cache each time.
        graph.capture_begin(self.memory, capture_error_mode="relaxed")
        try:
            return _Recording(graph, slots, self.step(slots))
        finally:
            graph.capture_end()
