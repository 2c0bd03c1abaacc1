"""Training in several processes, as torchrun starts them. One process alone is a group of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn

from synlf_core.visdepth.model import Trace, VisDepth


@contextmanager
def process_group(device: torch.device) -> Iterator[torch.device]:
    """Join torchrun's other processes, if there are any, and yield this one's device."""
    if not distributed.is_torchelastic_launched():
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group(distributed.get_default_backend_for_device(device))
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


class _Traced(nn.Module):
    """DistributedDataParallel wraps only `forward`, and training calls `trace`."""

    def __init__(self, model: VisDepth) -> None:
        super().__init__()
        self.model = model
        self.trace = model.trace

    def forward(self, *arguments: object) -> Trace:
        return self.trace(*arguments)  # type: ignore[arg-type]


def shared_trace(model: VisDepth) -> nn.Module:
    """`model.trace`, with gradients averaged over the group."""
    traced = _Traced(model)
    return nn.parallel.DistributedDataParallel(traced) if distributed.is_initialized() else traced
