"""The benchmark's sections. Each yields its rows as they are measured."""

import platform
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from synlf_core.benchmark.frames import write_frame
from synlf_core.benchmark.models import PAPER, time_model, time_views
from synlf_core.benchmark.parts import Row, time_commands, time_frame_parts, time_grid_fit, time_training
from synlf_core.benchmark.sgbm import time_sgbm
from synlf_core.benchmark.timing import in_new_process
from synlf_core.device import choose_device

SMALL = (128, 128)
SCALING_SIDES = (128, 384, 1024, 3000)


class Suite:
    def __init__(
        self,
        scratch: Path,
        size: tuple[int, int],
        models: Sequence[str],
        device_name: str,
        captures: Path | None = None,
    ) -> None:
        self.captures = captures
        self.scratch, self.size, self.names, self.device_name = scratch, size, models, device_name
        self.device, self.cores = choose_device(device_name), torch.get_num_threads()

    def machine(self) -> Row:
        processor = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else platform.machine()
        vectors = torch.backends.cpu.get_cpu_capability()
        return {"device": processor, "vectors": vectors, "threads": self.cores, "torch": str(torch.__version__)}

    def models(self) -> Iterator[Row]:
        """On a CPU with one thread, and with all. The paper's network goes first, to be compared with."""
        counts = sorted({1, self.cores}) if self.device.type == "cpu" else [self.cores]
        paper_ms = {}
        for name in sorted(self.names, key=lambda name: name != PAPER):
            for threads in counts:
                first = threads == counts[0]
                row = in_new_process(threads, time_model, self._frame(self.size), name, self.device_name, first)
                if name == PAPER:
                    paper_ms[threads] = row["frame_ms"]
                yield (row | {"times_paper": paper_ms[threads] / row["frame_ms"]}) if threads in paper_ms else row

    def sgbm(self) -> Iterator[Row]:
        yield from in_new_process(1, time_sgbm, self._frame(self.size), self.captures)

    def scaling(self) -> Iterator[Row]:
        for side in SCALING_SIDES:
            yield in_new_process(self.cores, time_views, self.scratch, self.names[0], self.device_name, side)

    def parts(self) -> Iterator[Row]:
        for size in sorted({SMALL, self.size}):
            folder, side = self._frame(size), min(*size, 512) // 16 * 16
            for function, *arguments in (
                (time_grid_fit,),
                (time_frame_parts, self.device_name),
                (time_training, side, self.device_name),
                (time_commands, self.device_name),
            ):
                for row in in_new_process(self.cores, function, folder, *arguments):  # type: ignore[arg-type]
                    yield {"part": row["part"], "size": f"{size[0]}x{size[1]}"} | row

    def _frame(self, size: tuple[int, int]) -> Path:
        folder = self.scratch / f"{size[0]}x{size[1]}"
        if not folder.exists():
            in_new_process(self.cores, write_frame, folder, *size)
        return folder
