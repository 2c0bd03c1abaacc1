"""A model's cost for one frame, from the raw array to filtered depth and points."""

import importlib.util
import statistics
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from synlf_core.benchmark.frames import CAMERA, DEPTH
from synlf_core.benchmark.kernels import count_kernels
from synlf_core.benchmark.timing import peak_memory_gb, yardstick_ms
from synlf_core.calibration import Calibration, load_calibration
from synlf_core.device import choose_device
from synlf_core.evaluation.captures import PAPER_SEARCH
from synlf_core.inference import stages
from synlf_core.inference.pipeline import DepthPipeline
from synlf_core.io.images import read_image
from synlf_core.lightfield import LightField, square_offsets
from synlf_core.visdepth.checkpoint import Network, load_model, new_network
from synlf_core.visdepth.config import PRESETS
from synlf_core.visdepth.model import VisDepth
from synlf_core.visdepth.star import choose_views

PAPER = "paper"
"""The name under which the paper's network is timed, with random weights."""
SECONDS_PER_CASE = 8


def _paper_preset(folder: Path) -> Network:
    """Untrained, with a prior of Depth Anything V2-Small's shape where transformers is installed."""
    prior = None
    if importlib.util.find_spec("transformers"):
        import transformers

        transformers.logging.disable_progress_bar()
        prior = str(folder / "prior")
        shape = transformers.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
        transformers.Dinov2Backbone(shape).save_pretrained(prior)
    return new_network(PRESETS["paper"].model_copy(update={"prior": prior})).eval()


def _model(name: str, folder: Path, device_name: str) -> Network:
    return (_paper_preset(folder) if name == PAPER else load_model(name)).to(choose_device(device_name))


def _time_frames(name: str, pipeline: DepthPipeline, frame: np.ndarray | LightField) -> dict[str, Any]:
    """Medians, at full speed."""
    run = partial(pipeline.from_views, frame) if isinstance(frame, LightField) else partial(pipeline, frame)
    if isinstance(pipeline.model, VisDepth) or pipeline.device.type == "cuda":  # nothing else is compiled
        pipeline.warm_up(frame)
    rows, columns = run().disparity.shape
    frames: list[dict[str, float]] = []
    yardsticks, end = [], time.perf_counter() + SECONDS_PER_CASE
    while len(frames) < 3 or (time.perf_counter() < end and len(frames) < 30):
        yardsticks.append(yardstick_ms())  # beside each frame, as a shared machine's speed drifts
        start = time.perf_counter()
        result = run()
        middle = time.perf_counter()
        assert result.points is not None
        now = time.perf_counter()
        frames.append(result.stage_seconds | {"points": now - middle, "frame": now - start})
    times = {f"{stage}_ms": 1000 * statistics.median(frame[stage] for frame in frames) for stage in frames[0]}
    return {
        "model": name,
        "size": f"{rows}x{columns}",
        "threads": torch.get_num_threads(),
        "compiled": pipeline.compiled,
        **times,
        "ms_per_megapixel": times["frame_ms"] * 1e6 / (rows * columns),
        "peak_gb": peak_memory_gb(),
        "yardstick_ms": statistics.median(yardsticks),
        "yardsticks": times["frame_ms"] / statistics.median(yardsticks),
    }


def time_views(folder: Path, name: str, device_name: str, side: int) -> dict[str, Any]:
    """From decoded views, which may be larger than any raw frame's. They show a textured wall in focus."""
    model = _model(name, folder, device_name)
    offsets = choose_views(square_offsets(9), model.config)
    light_field = LightField(torch.rand(side, side).repeat(len(offsets), 1, 1, 1), offsets)
    pipeline = DepthPipeline(Calibration(depth=DEPTH, camera=CAMERA), model)
    return _time_frames(name, pipeline, light_field)


def time_model(folder: Path, name: str, device_name: str, count_flops: bool) -> dict[str, Any]:
    model, raw = _model(name, folder, device_name), read_image(folder / "raw.pgm")
    # The pipeline would also search in front of the working range, which the paper does not.
    search = PAPER_SEARCH if name == PAPER else None
    pipeline = DepthPipeline(load_calibration(folder / "calibration.yaml"), model, search)
    label = "paper without its prior" if name == PAPER and model.prior is None else name
    figures = _time_frames(label, pipeline, raw)
    if count_flops:
        figures |= _network_work(pipeline, raw)
    if pipeline.device.type == "cuda":
        figures["gpu_peak_gb"] = torch.cuda.max_memory_reserved(pipeline.device) / 1e9
        result = pipeline(raw)
        on_cpu = DepthPipeline(pipeline.calibration, model.cpu(), search)(raw)
        figures["median_gap_to_cpu_px"] = float(np.median(np.abs(on_cpu.disparity - result.disparity)))
    return figures


@torch.no_grad()
def _network_work(pipeline: DepthPipeline, raw: np.ndarray) -> dict[str, float]:
    """Before compiling: the kernels, and the FLOPs of convolutions, matrix products and attention."""
    assert pipeline.decoder is not None
    views, centre, _ = stages.decode(
        torch.tensor(raw, device=pipeline.device), pipeline.decoder, pipeline.offsets, None
    )
    search, working, *_ = pipeline.range_of(pipeline.offsets, pipeline.decoder.size)
    network = partial(stages.network, views, centre, pipeline.model, pipeline.offsets, search, 0, working)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:  # fused attention goes uncounted
        kernels = count_kernels(network)
    return {"gflop": counter.get_total_flops() / 1e9, "kernels": kernels}
