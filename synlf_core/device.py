"""Choosing where to compute, and putting that device in its fast form."""

import ctypes
import platform
import time
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from synlf_core.errors import SynLFError

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h
CPU_HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()


def choose_device(name: str = "auto") -> torch.device:
    """CUDA where there is one, else the CPU; or the device named."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name != "cpu" and name not in gpus and f"{name}:0" not in gpus:
        raise SynLFError(
            f"device '{name}' is not available here. Use auto, cpu, or cuda[:N] with a CUDA build of torch."
        )
    if name == "cpu":
        _keep_freed_memory()
    return torch.device(name)


def fast_precision(device: torch.device) -> torch.autocast:
    """bfloat16 convolutions where the processor has them; emulated, they are slower than float32."""
    native = torch.cuda.get_device_capability(device) >= (8, 0) if device.type == "cuda" else CPU_HAS_BFLOAT16
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def upload(values: Tensor, device: torch.device) -> Tensor:
    return values.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else values


def download(tensors: Sequence[Tensor]) -> list[np.ndarray]:
    """With one wait for them all."""
    copies = [tensor.to("cpu", non_blocking=True) for tensor in tensors]
    if tensors[0].is_cuda:
        torch.cuda.current_stream(tensors[0].device).synchronize()
    return [copy.numpy() for copy in copies]


class Stopwatch:
    """Times stages without making the host wait for a GPU between them."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.marks: dict[str, Any] = {}
        self.lap("start")

    def lap(self, stage: str) -> None:
        if self.device.type == "cuda":
            self.marks[stage] = torch.cuda.current_stream(self.device).record_event(
                torch.cuda.Event(enable_timing=True)
            )
        else:
            self.marks[stage] = time.perf_counter()

    def seconds(self) -> dict[str, float]:
        stages, spans = list(self.marks)[1:], pairwise(self.marks.values())
        if self.device.type != "cuda":
            return {stage: end - start for stage, (start, end) in zip(stages, spans, strict=True)}
        self.marks[stages[-1]].synchronize()
        return {stage: start.elapsed_time(end) / 1000 for stage, (start, end) in zip(stages, spans, strict=True)}


def _keep_freed_memory() -> None:
    """glibc returns each large tensor to the kernel, and faulting it back in costs more than the arithmetic."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 2**31 - 1), (M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
