"""Which streams the recordings take, with fakes in place of CUDA."""

import itertools
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from synlf_core.inference import cuda_graph
from synlf_core.inference.cuda_graph import CudaGraph

POOL_SIZE = 32


@pytest.fixture
def recorded_on(monkeypatch):
    """Each recording's stream, as (GPU, number). Like torch's, the pool starts again when it is used up."""
    numbers, streams = itertools.cycle(range(POOL_SIZE)), []
    fakes = {
        "Stream": lambda gpu: SimpleNamespace(name=(gpu, next(numbers)), wait_stream=lambda _: None),
        "CUDAGraph": lambda: SimpleNamespace(replay=lambda: None),
        "graph": lambda _, stream, **options: nullcontext(streams.append(stream.name)),
        "current_stream": lambda: None,
        "device": nullcontext,
        "stream": nullcontext,
    }
    for name, fake in fakes.items():
        monkeypatch.setattr(torch.cuda, name, fake)
    cuda_graph._stream_of.cache_clear()
    yield streams
    cuda_graph._stream_of.cache_clear()


def on_gpu(index):
    return SimpleNamespace(device=torch.device("cuda", index))


def decode(frame, setting):
    return setting


def finish(frame, setting):
    return -setting


def test_a_stage_keeps_its_own_stream_through_changes_of_settings_and_of_pipeline(recorded_on):
    frame = torch.zeros(1).as_subclass(type("OnGpu", (torch.Tensor,), vars(on_gpu(0))))
    for _ in range(POOL_SIZE):
        first, second = CudaGraph(decode), CudaGraph(finish)
        for setting in (1, 1, 2):
            assert (first(frame, setting), second(frame, setting)) == (setting, -setting)
    assert recorded_on == [(0, 0), (0, 1)] * 2 * POOL_SIZE


def test_each_gpu_has_streams_of_its_own(recorded_on):
    for index in (0, 1, 0):
        CudaGraph(decode)(on_gpu(index), 1)
    assert recorded_on == [(0, 0), (1, 1), (0, 0)]
