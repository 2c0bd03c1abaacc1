"""What is compiled, and where the result is kept."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict

from synlf_core.device import CPU_INFO
from synlf_core.lightfield import Offset
from synlf_core.visdepth.model import VisDepth, search_levels
from synlf_core.visdepth.star import REACH, radius

SOURCE = Path(__file__).parents[2]
JOB_FILE, MODEL_FILE = "job.json", "model.safetensors"
KEPT_JOBS = 12

NativePiece = Callable[..., list[torch.Tensor]]


class Job(BaseModel):
    """All that shapes a network's work, beside the network."""

    model_config = ConfigDict(frozen=True)

    offsets: tuple[Offset, ...]
    size: tuple[int, int]
    colours: int
    search: tuple[float, float]
    device: str

    @classmethod
    def of(cls, offsets: tuple[Offset, ...], centre: torch.Tensor, search: tuple[float, float]) -> "Job":
        """The search is rounded, so that a slightly changed calibration gives the same job."""
        scale = REACH / max(map(radius, offsets))
        levels = search_levels(search[0] / scale, search[1] / scale)
        rounded = (levels[0] + 0.75) * scale, (levels[-1] - 0.75) * scale
        colours, rows, columns = centre.shape
        return cls(offsets=offsets, size=(rows, columns), colours=colours, search=rounded, device=str(centre.device))

    @property
    def middle(self) -> int:
        return round(sum(self.search) / 2)


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "synlf" / "compiled"


def folder_of(job: Job, model: VisDepth) -> Path:
    """Native code suits one kind of processor and GPU, one torch, one version of ours and one set of weights."""
    flags = [line for line in CPU_INFO.read_text().splitlines() if line.startswith(("flags", "Features"))][:1]
    gpu = job.device != "cpu" and torch.cuda.get_device_name(job.device)
    digest = hashlib.sha256(repr((flags, gpu, torch.__version__, job, model.config)).encode())
    for package in ("geometry", "visdepth", "inference/compiled"):
        for path in sorted((SOURCE / package).glob("*.py")):
            digest.update(path.read_bytes())
    for weight in model.state_dict().values():
        digest.update(weight.cpu().numpy().tobytes())
    return cache_root() / digest.hexdigest()[:32]


def load_piece(path: Path, device: torch.device) -> NativePiece:
    from torch._inductor import aoti_load_package  # takes seconds

    # With threads, native code waits for the GPU, and could not be recorded.
    recordable: dict[str, Any] = {"run_single_threaded": True, "device_index": device.index}
    native = aoti_load_package(path, **recordable if device.type == "cuda" else {})

    def run(*tensors: torch.Tensor) -> list[torch.Tensor]:
        with torch.autocast(device.type, enabled=False):  # its precisions are already chosen
            return native(*tensors)

    return run


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder, whose compiled pieces then appear in `folder` all at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    for old in sorted(folder.parent.iterdir(), key=lambda each: each.stat().st_mtime)[:-KEPT_JOBS]:
        shutil.rmtree(old, ignore_errors=True)
    with tempfile.TemporaryDirectory(".partial", dir=folder.parent, ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        yield scratch
        (pieces := scratch / "pieces").mkdir()
        for path in scratch.glob("*.pt2"):
            path.rename(pieces / path.name)
        if not folder.exists():  # another process may have been quicker
            pieces.rename(folder)
