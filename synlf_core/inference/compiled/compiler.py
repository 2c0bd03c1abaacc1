"""Compiles a network's pieces. It is a process of its own, so that it never holds the interpreter of a running one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from synlf_core.device import fast_precision
from synlf_core.inference.compiled.calls import Nest, name_of_call, tensors_in
from synlf_core.inference.compiled.decompositions import DECOMPOSITIONS
from synlf_core.visdepth.pieces import pieces_run_by

CPU = torch.device("cpu")
OPTIONS = {"freezing": True, "layout_optimization": False, "cpp.dynamic_threads": True, "cpp.threads": 4, "compile_threads": 1}


class _Flat(nn.Module):
    """A piece as a module from tensors to tensors."""

    def __init__(self, function: Callable[..., Any], arguments: Nest) -> None:
        super().__init__()
        self.function, self.arguments = function, arguments
        self.reduced = torch.is_autocast_enabled("cpu")
        self.parts = nn.ModuleList(each for each in arguments.constants if isinstance(each, nn.Module))

    def forward(self, *tensors: Tensor) -> list[Tensor]:
        with torch.autocast("cpu", torch.bfloat16, enabled=self.reduced):
            return tensors_in(self.function(*self.arguments.holding(tensors)))


def compile_piece(function: Callable[..., Any], arguments: tuple[Any, ...], path: Path, options=OPTIONS) -> None:
    flat = _Flat(function, Nest(arguments))
    with torch.autocast("cpu", enabled=False):
        program = torch.export.export(flat, tuple(tensors_in(arguments)))
        program = program.run_decompositions(DECOMPOSITIONS)
        torch._inductor.aoti_compile_and_package(program, package_path=str(path), inductor_configs=options)
