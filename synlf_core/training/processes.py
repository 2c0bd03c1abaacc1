"""Training in several processes, as torchrun starts them. One process alone is a group of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn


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


def alone() -> bool:
    return not distributed.is_initialized()


def rank() -> int:
    return 0 if alone() else distributed.get_rank()


def leaders(value: float, device: torch.device) -> float:
    """The first process's `value`, in all of them."""
    if alone():
        return value
    sent = torch.tensor(value, device=device)
    distributed.broadcast(sent, 0)
    return float(sent)


def shared(module: nn.Module) -> nn.Module:
    """With gradients averaged over the group."""
    return module if alone() else nn.parallel.DistributedDataParallel(module)
