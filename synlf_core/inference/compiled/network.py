"""Runs a network's pieces plainly at first, and as native code once that is ready."""

import logging
import os
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from synlf_core.inference.compiled.calls import Nest, module_names, name_of_call, tensors_in
from synlf_core.inference.compiled.job import (
    JOB_FILE,
    MODEL_FILE,
    SOURCE,
    Job,
    NativePiece,
    folder_of,
    load_piece,
    staging,
)
from synlf_core.visdepth.checkpoint import save_model
from synlf_core.visdepth.model import VisDepth
from synlf_core.visdepth.pieces import pieces_run_by

SWITCH = "SYNLF_COMPILE"
PATIENCE_S, PATIENCE_FRAMES = 10, 3
"""Compiling takes minutes, so it starts only once the plain network has worked this much."""
GPU_FRAME_S = 0.05
"""What a frame counts for on a GPU, whose work the host does not wait for."""

Pieces = dict[str, NativePiece]

log = logging.getLogger(__name__)


class _Build:
    """The background work, which does not keep its network alive."""

    def __init__(self, model: VisDepth, job: Job) -> None:
        self.model, self.job = model, job
        self.pieces: Pieces = {}
        self.thread = threading.Thread(target=self._run, name="synlf compiler", daemon=True)
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def _run(self) -> None:
        try:
            folder = folder_of(self.job, self.model)
            if not folder.exists():
                with staging(folder) as scratch:
                    self._compile(scratch)
            os.utime(folder)
            self.pieces = {path.stem: load_piece(path, torch.device(self.job.device)) for path in folder.glob("*.pt2")}
        except Exception as error:  # whatever it was, the plain network still works
            if not self._cancelled.is_set():
                needs = "g++" if self.job.device == "cpu" else "g++, Triton and the CUDA toolkit"
                log.warning(f"Depth stays slower, as the network was not compiled: {error}. That needs {needs}.")

    def _compile(self, folder: Path) -> None:
        save_model(self.model, folder / MODEL_FILE)
        (folder / JOB_FILE).write_text(self.job.model_dump_json())
        command = [sys.executable, "-m", "synlf_core.inference.compiled.compiler", str(folder)]
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor")}
        with (folder / "log").open("w+") as output:
            streams: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output}
            with subprocess.Popen(command, cwd=SOURCE.parent, env=environment, **streams) as process:
                while process.poll() is None and not self._cancelled.wait(0.2):
                    pass
            if process.returncode:
                output.seek(0)
                errors = [line.strip() for line in output if "Error" in line]
                raise RuntimeError(errors[-1] if errors else f"its compiler ended with status {process.returncode}")


class CompiledNetwork:
    """For one model and one job. Dropping it ends the compilation."""

    def __init__(self, model: VisDepth, job: Job) -> None:
        self.job, self._names, self._build = job, module_names(model), _Build(model, job)
        self._outputs: dict[str, Nest] = {}
        self._seconds, self._frames = 0.0, 0
        self._started = threading.Lock()
        weakref.finalize(self, self._build.cancel)

    @property
    def ready(self) -> bool:
        return bool(self._build.pieces)

    @contextmanager
    def running(self) -> Iterator[bool]:
        """Around one frame's call of the model. Yields whether that runs native code."""
        start, pieces = time.perf_counter(), self._build.pieces
        with pieces_run_by(partial(self._run_piece, pieces)):
            yield bool(pieces)
        self._seconds += time.perf_counter() - start if self.job.device == "cpu" else GPU_FRAME_S
        self._frames += 1
        if self._seconds > PATIENCE_S and self._frames >= PATIENCE_FRAMES:
            self._start()

    def wait(self) -> None:
        """Until the native code is ready, or cannot be."""
        self._start()
        if self._build.thread.is_alive():
            self._build.thread.join()

    def _start(self) -> None:
        if os.environ.get(SWITCH) != "0" and self._started.acquire(blocking=False):
            self._build.thread.start()

    def _run_piece(self, pieces: Pieces, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        name = name_of_call(function, arguments, self._names)
        if name in self._outputs and (native := pieces.get(name)):
            return self._outputs[name].holding(native(*tensors_in(arguments)))
        result = function(*arguments)
        self._outputs[name] = Nest(result)
        return result
