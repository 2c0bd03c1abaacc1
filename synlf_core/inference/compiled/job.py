"""What is compiled, and where the result is kept."""

import hashlib
import os
import platform
import shutil
from functools import cache
from pathlib import Path

import torch
from pydantic import BaseModel, ConfigDict
from torch import nn

import synlf_core
from synlf_core.device import CPU_INFO
from synlf_core.lightfield import Offset

KEPT_JOBS = 12


class Job(BaseModel):
    """All that shapes a network's work, beside the network."""

    model_config = ConfigDict(frozen=True)

    offsets: tuple[Offset, ...]
    size: tuple[int, int]
    colours: int
    levels: tuple[int, int]
    """The first and the last of the search."""


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "synlf" / "compiled"


@cache
def _machine_and_source() -> bytes:
    """Native code suits one kind of processor, one torch and one version of ours."""
    flags = [line for line in CPU_INFO.read_text().splitlines() if line.startswith(("flags", "Features"))][:1]
    root = Path(synlf_core.__file__).parent
    sources = sorted(path for name in ("geometry", "visdepth", "inference") for path in (root / name).rglob("*.py"))
    return repr((flags, platform.machine(), torch.__version__)).encode() + b"".join(map(Path.read_bytes, sources))


def folder_of(job: Job, model: nn.Module) -> Path:
    digest = hashlib.sha256(_machine_and_source() + repr((job, model.config)).encode())
    for weight in model.state_dict().values():
        digest.update(weight.numpy().tobytes())
    return cache_root() / digest.hexdigest()[:32]


def forget_oldest() -> None:
    for folder in sorted(cache_root().iterdir(), key=lambda each: each.stat().st_mtime)[:-KEPT_JOBS]:
        shutil.rmtree(folder, ignore_errors=True)
