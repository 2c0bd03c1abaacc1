import gc
import shutil
import threading

import numpy as np
import pytest
import torch
from support import small_camera

from synlf_core import DepthPipeline
from synlf_core.inference.compiled import network
from synlf_core.inference.compiled.decompositions import DECOMPOSITIONS
from synlf_core.inference.compiled.job import Job, cache_root
from synlf_core.visdepth import star
from synlf_core.visdepth.model import search_levels

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(autouse=True)
def compiling(monkeypatch, tmp_path):
    monkeypatch.delenv("SYNLF_COMPILE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def loaded(device="cpu"):
    return DepthPipeline.load(small_camera.calibration(), device=device)


def builds():
    return [each for each in threading.enumerate() if each.name == "synlf compiler"]


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def test_native_code_gives_the_same_depth_is_cached_and_outlasts_a_reload(monkeypatch, device):
    pipeline, raw = loaded(device), small_camera.raw()
    plain = pipeline(raw)
    assert not pipeline.compiled and not builds()
    pipeline.warm_up(raw)
    native = pipeline(raw)
    assert pipeline.compiled and not np.array_equal(native.disparity, plain.disparity)
    assert np.percentile(np.abs(native.disparity - plain.disparity), 95) < 0.01
    assert (np.isnan(native.depth) == np.isnan(plain.depth)).mean() > 0.98

    reloaded = pipeline.with_calibration(small_camera.scaled(2))
    np.testing.assert_array_equal(reloaded(raw).disparity, native.disparity)

    monkeypatch.setattr(network._Build, "_compile", None)
    (again := loaded(device)).warm_up(raw)
    np.testing.assert_array_equal(again(raw).disparity, native.disparity)


def test_a_machine_with_no_compiler_still_gets_depth(monkeypatch, caplog):
    monkeypatch.setenv("CXX", "/no/such/compiler")
    pipeline = loaded()
    pipeline.warm_up(small_camera.raw())
    assert not pipeline.compiled and "not compiled" in caplog.text and not list(cache_root().iterdir())
    np.testing.assert_array_equal(pipeline(small_camera.raw()).depth, loaded()(small_camera.raw()).depth)


def test_steady_work_starts_the_compiler_and_dropping_the_pipeline_ends_it(monkeypatch, caplog):
    monkeypatch.setattr(network, "PATIENCE_S", 0)
    pipeline = loaded()
    for _ in range(network.PATIENCE_FRAMES):
        assert not builds()
        pipeline(small_camera.raw())
    (build,) = builds()
    del pipeline
    gc.collect()
    build.join(120)
    assert not build.is_alive() and not list(cache_root().iterdir()) and not caplog.text


@pytest.mark.parametrize("search", [(-9, 49.5), (-0.2, 0.1), (2, 2.5), (-4 / 3, 2 / 3)])
def test_a_job_searches_the_levels_of_its_frame(search):
    job = Job.of(((0, 0), (3, 0)), torch.zeros(1, 16, 16), search)
    assert search_levels(*(0.75 * each for each in job.search)) == search_levels(*(0.75 * each for each in search))


def test_the_respelled_sampler_is_torchs_and_stays_inside_the_image():
    torch.manual_seed(0)
    images, grid = torch.rand(3, 1, 9, 14), torch.randn(3, 20, 20, 2)
    sampler = DECOMPOSITIONS[torch.ops.aten.grid_sampler.default]
    torch.testing.assert_close(sampler(images, grid, 0, 1, False), torch.grid_sampler(images, grid, 0, 1, False))
    assert sampler(images, grid * torch.nan, 0, 1, False).isnan().all()


def test_an_export_leaves_no_tracers_tensors_behind():
    offsets = ((0, 0), (5, 0), (0, 5), (-5, 0), (0, -5))

    class Reader(torch.nn.Module):
        def forward(self, values):
            return values + star.star_of(offsets, values.device).offsets

    torch.export.export(Reader(), (torch.zeros(4, 2),))
    assert Reader()(torch.zeros(4, 2)).tolist() == [[4, 0], [0, 4], [-4, 0], [0, -4]]
