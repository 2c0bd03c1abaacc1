"""The cost of everything around the model, through the interfaces that users call."""

import importlib.util
import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from synlf_core.benchmark.bags import time_bag_tool
from synlf_core.benchmark.timing import median_ms, peak_memory_gb
from synlf_core.calibration import load_calibration
from synlf_core.device import choose_device
from synlf_core.fitting.lenslets import fit_lenslets
from synlf_core.inference.pipeline import DepthPipeline
from synlf_core.io.images import read_image
from synlf_core.lightfield import PAPER_VIEWS
from synlf_core.messages import OUTPUTS, OutputSettings
from synlf_core.pglf.synthesis import SUPERSAMPLING, Layer, SynthesisConfig, synthesise
from synlf_core.procedural.collage import random_scene
from synlf_core.training.config import TrainingConfig
from synlf_core.training.trainer import Trainer

Row = dict[str, Any]


def time_grid_fit(folder: Path) -> list[Row]:
    white = load_calibration(folder / "calibration.yaml").white
    assert white is not None
    return [{"part": "grid fit", "ms": median_ms(lambda: fit_lenslets(white), 1, 0), "peak_gb": peak_memory_gb()}]


def time_frame_parts(folder: Path, device_name: str) -> list[Row]:
    pipeline, raw = DepthPipeline.load(folder / "calibration.yaml", device=device_name), read_image(folder / "raw.pgm")
    pipeline.warm_up(raw)
    decoder, result = pipeline.decoder, pipeline(raw)
    assert decoder is not None
    every_view = partial(decoder.decode, raw, decoder.offsets)
    bag = time_bag_tool(pipeline, raw, frames=max(16, min(50, 10**8 // raw.size)))
    return [
        {"part": f"decoding all {len(decoder.offsets)} views", "ms": median_ms(every_view, 3)},
        {"part": "cloud packing", "ms": median_ms(lambda: OUTPUTS["points"].fields(result, OutputSettings()), 5)},
        {"part": "bag tool, a frame", "ms": bag.pop("tool_ms"), **bag},
    ]


def time_training(folder: Path, side: int, device_name: str) -> list[Row]:
    device, rng = choose_device(device_name), np.random.default_rng(0)
    scene = random_scene(rng, SUPERSAMPLING * side).front
    image, disparity = (torch.tensor(plane, device=device) for plane in (scene.image.mean(2), 4 / scene.depth_m - 4))
    every_effect = SynthesisConfig(defocus=1, gloss=1, recessed_patches=1)
    render = partial(synthesise, [Layer(image[None, None], disparity[None])], PAPER_VIEWS, every_effect, rng)
    trainer = Trainer(TrainingConfig(crop_px=side, batch_size=1), folder / "run", device)
    batch = trainer.source.next_batch()
    return [
        {"part": "PG-LF, 9 views", "size": f"{side}x{side}", "ms": median_ms(render, 3)},
        {"part": "training step", "size": f"{side}x{side}", "ms": median_ms(lambda: trainer.train_step(batch), 3)},
    ]


def time_commands(folder: Path, device_name: str) -> list[Row]:
    def python(*arguments: str | Path) -> str:
        return subprocess.run([sys.executable, "-m", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout

    raw, options = folder / "raw.pgm", ["--calibration", str(folder / "calibration.yaml"), "--device", device_name]
    infer = partial(python, "synlf_core", "infer", raw, *options, "--out", folder / "results")
    rows: list[Row] = [
        {"part": "synlf --help", "ms": median_ms(partial(python, "synlf_core", "--help"), 3)},
        {"part": "synlf infer, from start to exit", "ms": median_ms(infer, 1, 0)},
    ]
    if importlib.util.find_spec("rclpy"):
        node = json.loads(python("synlf_ros.benchmark", "--raw", raw, *options).splitlines()[-1])
        rows.append({"part": "node, a frame", "ms": node["node_ms"], "overhead_percent": node["overhead_percent"]})
        whole_ms, added_ms = node["end_to_end_ms"], node["end_to_end_ms"] - node["pipeline_ms"]
        rows.append({"part": "node, from driver to subscriber", "ms": whole_ms, "over_pipeline_ms": added_ms})
    return rows
