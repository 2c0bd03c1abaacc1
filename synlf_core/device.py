"""Choosing where to compute, and putting that device in its fast form."""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from synlf_core.errors import SynLFError

ROOT = Path("/")
NVIDIA_VENDOR, DISPLAY_CLASS = "0x10de", "0x03"  # on the PCI bus
NVIDIA_FILES = ("dev/nvidia[0-9]*", "dev/nvgpu", "dev/nvhost-gpu", "usr/lib/wsl/lib/libcuda.so*")
"""A card with its driver, a Jetson's GPU under either name, and a card under WSL."""
CPU_INFO = Path("/proc/cpuinfo")  # torch has only a private call for this, and not in every release
CPU_HAS_BFLOAT16 = CPU_INFO.exists() and "avx512_bf16" in CPU_INFO.read_text()


def choose_device(name: str = "auto") -> torch.device:
    """CUDA where there is one, else the CPU; or the device named."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
        if warning := unseen_gpu_warning():
            logging.getLogger(__name__).warning(warning)
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name != "cpu" and name not in gpus and f"{name}:0" not in gpus:
        raise SynLFError(
            f"device '{name}' is not available here. Use auto, cpu, or cuda[:N] with a CUDA build of torch."
        )
    return torch.device(name)


def unseen_gpu_warning() -> str:
    """The cause and the remedy if this machine has an NVIDIA GPU that torch does not see, and else nothing."""
    if torch.cuda.is_available() or not _has_nvidia_gpu():
        return ""
    if torch.version.cuda is None:
        remedy = f"Install a CUDA build in place of torch {torch.__version__}"
    elif (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        remedy = f"Unset CUDA_VISIBLE_DEVICES, which is '{visible}'"
    else:
        remedy = f"It needs a driver for CUDA {torch.version.cuda}, and in Docker --gpus all"
    return (
        f"This machine has an NVIDIA GPU, but torch does not see it, so device auto is the CPU. {remedy}. "
        "A Jetson needs JetPack's own torch. To stay on the CPU, set the device to cpu."
    )


def _has_nvidia_gpu() -> bool:
    return any(any(ROOT.glob(pattern)) for pattern in NVIDIA_FILES) or any(
        vendor.read_text().strip() == NVIDIA_VENDOR and vendor.with_name("class").read_text().startswith(DISPLAY_CLASS)
        for vendor in ROOT.glob("sys/bus/pci/devices/*/vendor")
    )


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
    """Times stages without making the host wait for a GPU between them. A stage's laps add up."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.marks: list[tuple[str, Any]] = []
        self.lap("start")

    def lap(self, stage: str) -> None:
        if self.device.type == "cuda":
            event = torch.cuda.current_stream(self.device).record_event(torch.cuda.Event(enable_timing=True))
            self.marks.append((stage, event))
        else:
            self.marks.append((stage, time.perf_counter()))

    def seconds(self) -> dict[str, float]:
        on_gpu, totals = self.device.type == "cuda", defaultdict[str, float](float)
        if on_gpu:
            self.marks[-1][1].synchronize()
        for (_, start), (stage, end) in pairwise(self.marks):
            totals[stage] += start.elapsed_time(end) / 1000 if on_gpu else end - start
        return dict(totals)
