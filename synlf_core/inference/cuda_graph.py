"""CUDA graphs: a stage's kernels are recorded once, and then launched as one."""

import threading
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

Outputs = TypeVar("Outputs")

_ONE_RECORDING = threading.Lock()  # torch allows a process one at a time


@cache
def _stream_of(stage: str, gpu: int) -> torch.cuda.Stream:
    """Shared by all pipelines: torch has 32 streams, and then hands out the first again."""
    return torch.cuda.Stream(gpu)


class CudaGraph(Generic[Outputs]):
    """Calls a function of tensors and constants. On CUDA it replays a graph until a shape or a constant changes.

    The function must not wait for the GPU. On CUDA each call overwrites the outputs of the one before.
    """

    def __init__(self, function: Callable[..., Outputs]) -> None:
        self.function = function
        self._stage = getattr(function, "__name__", type(function).__name__)
        self._signature: tuple[Hashable, ...] | None = None

    def __call__(self, *arguments: Any, variant: Hashable = None) -> Outputs:
        """A change of `variant` records the function anew too."""
        device = arguments[0].device
        if device.type != "cuda":
            return self.function(*arguments)
        signature = variant, *((each.shape, each.dtype) if isinstance(each, Tensor) else each for each in arguments)
        with torch.cuda.device(device):
            if signature != self._signature:
                self._signature = None  # a recording that runs out of memory must not be replayed
                with _ONE_RECORDING:
                    self._record(arguments, _stream_of(self._stage, device.index))
                self._signature = signature
            for slot, argument in zip(self._inputs, arguments, strict=True):
                if isinstance(argument, Tensor):
                    slot.copy_(argument)
            self._graph.replay()
        return self._outputs

    def _record(self, arguments: tuple[Any, ...], stream: torch.cuda.Stream) -> None:
        self._inputs = [each.clone() if isinstance(each, Tensor) else each for each in arguments]
        self._graph = torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._outputs = self.function(*self._inputs)  # fills the caches, which recording may not
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._outputs = self.function(*self._inputs)
