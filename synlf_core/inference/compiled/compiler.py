"""Compiles the job in a folder. It is a process of its own, so that it never holds up one that finds depth."""

import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from synlf_core.inference import stages
from synlf_core.inference.compiled.calls import Nest, module_names, name_of_call, tensors_in
from synlf_core.inference.compiled.decompositions import DECOMPOSITIONS
from synlf_core.inference.compiled.job import JOB_FILE, MODEL_FILE, Job, load_piece
from synlf_core.inference.cuda_graph import CudaGraph
from synlf_core.visdepth.checkpoint import load_model
from synlf_core.visdepth.pieces import pieces_run_by

OPTIONS = {
    "freezing": True,
    "layout_optimization": False,  # it would make the stack of views channels-last too
    "cpp.dynamic_threads": True,  # follow torch.set_num_threads
    "cpp.threads": 4,
    "compile_threads": 1,
}
ROUNDING, LEAST_AGREEING = 0.05, 0.9


class _Flat(nn.Module):
    """A piece as a module from tensors to tensors, at the precision that is in force."""

    def __init__(self, function: Callable[..., Any], arguments: Nest, device: str) -> None:
        super().__init__()
        self.function, self.arguments = function, arguments
        self.device, self.reduced = device, torch.is_autocast_enabled(device)
        self.parts = nn.ModuleList(each for each in arguments.constants if isinstance(each, nn.Module))

    def forward(self, *tensors: Tensor) -> list[Tensor]:
        with torch.autocast(self.device, torch.bfloat16, enabled=self.reduced):
            return tensors_in(self.function(*self.arguments.holding(tensors)))


def _compile_piece(
    folder: Path, names: dict[nn.Module, str], function: Callable[..., Any], arguments: tuple[Any, ...]
) -> Any:
    path = folder / f"{name_of_call(function, arguments, names)}.pt2"
    expected, inputs = function(*arguments), tensors_in(arguments)
    flat = _Flat(function, Nest(arguments), inputs[0].device.type)
    if not path.exists():
        with torch.autocast(flat.device, enabled=False):
            program = torch.export.export(flat, tuple(inputs)).run_decompositions(DECOMPOSITIONS)
            torch._inductor.aoti_compile_and_package(program, package_path=str(path), inductor_configs=OPTIONS)
        native = load_piece(path, inputs[0].device)
        recorded = CudaGraph(lambda _: native(*inputs))  # what a GPU cannot record fails here, and not in a frame
        for got, wanted in zip(recorded(inputs[0]), tensors_in(expected), strict=True):
            if got.isclose(wanted, ROUNDING, ROUNDING, equal_nan=True).float().mean() < LEAST_AGREEING:
                raise RuntimeError(f"the compiled {function.__name__} disagrees with the plain one")
    return expected


@torch.no_grad()
def compile_job(folder: Path) -> None:
    """Runs the network on a textured wall, and compiles and checks each piece that it meets."""
    job = Job.model_validate_json((folder / JOB_FILE).read_text())
    model = load_model(folder / MODEL_FILE).requires_grad_(False).to(job.device)
    if job.device != "cpu":
        torch.cuda.set_device(job.device)
    torch.manual_seed(0)
    wall = torch.rand(job.size, device=job.device)
    views = torch.stack([wall.roll((round(-v * job.middle), round(-u * job.middle)), (0, 1)) for u, v in job.offsets])
    with pieces_run_by(partial(_compile_piece, folder, module_names(model))):
        stages.network(views, wall.repeat(job.colours, 1, 1), model, job.offsets, job.search, 0, None)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent has gone, or has closed the pipe
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    os.setpgid(0, 0)  # so that the C++ compiler ends with us, and nothing else does
    os.nice(19)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    torch.set_num_threads(1)
    compile_job(Path(sys.argv[1]))
