"""Clocks, and a fresh process for each case so that its peak memory is its own."""

import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import cv2
import torch

from synlf_core.io.process import tune_process

Result = TypeVar("Result")


def median_ms(work: Callable[[], object], repeats: int, warm_up: int = 1) -> float:
    times = []
    for _ in range(warm_up + repeats):
        start = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[warm_up:])


@torch.inference_mode()
def yardstick_ms() -> float:
    """One float32 channels-last 3x3 convolution, 32 to 32 channels, on 256x256, on one thread."""
    weight, image = (torch.randn(shape).movedim(-1, 1) for shape in ((32, 3, 3, 32), (1, 256, 256, 32)))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        return median_ms(lambda: torch.conv2d(image, weight, padding=1), repeats=15, warm_up=3)
    finally:
        torch.set_num_threads(threads)


def peak_memory_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def _start_worker(threads: int) -> None:
    tune_process()
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)


def in_new_process(threads: int, function: Callable[..., Result], *arguments: Any) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start_worker, (threads,)) as pool:
        return pool.submit(function, *arguments).result()
