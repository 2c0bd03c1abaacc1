"""What a CUDA graph needs of a frame, checked with no GPU; and the frame itself where there is one."""

import numpy as np
import pytest
import torch
from support import small_camera
from support.healthy_frames import banded
from support.operations import Unrecordable
from torch.fx.experimental.proxy_tensor import make_fx

from synlf_core import DepthPipeline
from synlf_core.inference import stages
from synlf_core.inference.settings import DepthSettings
from synlf_core.visdepth.tolerance import WorkingRange

pytestmark = pytest.mark.parametrize("model", ["fast", "accurate"])


def frame_work(model):
    pipeline = DepthPipeline.load(small_camera.calibration(), model, "cpu")
    pipeline.model.config = pipeline.model.config.model_copy(update={"coarse_iterations": 1, "fine_iterations": 1})
    search = pipeline.range_of(pipeline.offsets, pipeline.decoder.size).search
    settings, row_light = DepthSettings(), torch.linspace(0.9, 1.1, len(small_camera.raw()))

    def work(frame):
        views, centre, level = stages.decode(frame, pipeline.decoder, pipeline.offsets, None, row_light)
        prediction = stages.network(views, centre, pipeline.model, pipeline.offsets, search, 0, WorkingRange(-6, 4))
        return stages.finish(*prediction, centre, level, 0.0, 4, pipeline.calibration.depth, settings)

    work(torch.tensor(small_camera.raw()))
    return work


@torch.no_grad()
def test_a_frame_never_waits_for_the_device_nor_copies_to_it(model):
    work, frame = frame_work(model), torch.tensor(small_camera.raw())
    # A tensor made with no device named lands on the meta device, and then fails to mix with the others.
    with torch.device("meta"), Unrecordable() as operations:
        assert {each.device.type for each in work(frame)} == {"cpu"}
    assert operations.found == set()


@torch.no_grad()
def test_a_recording_of_one_frame_serves_the_next(model):
    work, frame = frame_work(model), torch.tensor(small_camera.raw())
    recording = make_fx(work)(frame.flip(0))
    with torch.autocast("cpu", enabled=False):
        torch.testing.assert_close(recording(frame), work(frame), equal_nan=True)


@torch.no_grad()
@pytest.mark.filterwarnings("ignore:Dynamo detected a call to a `functools.lru_cache`")
def test_a_frame_has_no_graph_break(model, monkeypatch):
    monkeypatch.setattr("synlf_core.device.CPU_HAS_BFLOAT16", False)  # tracing may round it at other places
    work, frame = frame_work(model), torch.tensor(small_camera.raw())
    compiled = torch.compile(work, backend="eager", fullgraph=True, dynamic=False)
    torch.testing.assert_close(compiled(frame)[:2], work(frame)[:2], atol=1e-3, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_the_gpu_agrees_with_the_cpu_frame_after_frame(model):
    on_cpu, on_gpu = (DepthPipeline.load(small_camera.calibration(), model, device) for device in ("cpu", "cuda"))
    frames = [small_camera.raw(), small_camera.camera().capture(small_camera.wall(0.6)), small_camera.raw()]
    frames.insert(2, banded(frames[1], 0.3))
    for frame, result in zip(frames, [on_gpu(frame) for frame in frames], strict=True):
        assert np.percentile(np.abs(result.disparity - on_cpu(frame).disparity), 95) < 0.02
