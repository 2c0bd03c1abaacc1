"""What the bag tool adds to the pipeline's time."""

import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from synlf_core.bags.processing import BagRun, CameraTopics
from synlf_core.bags.reader import BagReader
from synlf_core.bags.types import IMAGE, header
from synlf_core.bags.writer import BagWriter
from synlf_core.messages import OUTPUTS, OutputSettings, image_fields
from synlf_core.pipeline import DEFAULT_SETTINGS, DepthPipeline


def time_bag_tool(pipeline: DepthPipeline, raw: np.ndarray, frames: int = 3, storage: str = "mcap") -> dict[str, float]:
    """Per frame, with every output. Reading and writing the files, in the temporary folder, count as overhead."""
    full_size = OutputSettings(cloud_stride=1, depth_16uc1=False)
    with tempfile.TemporaryDirectory(prefix="synlf-") as folder:
        with BagWriter(Path(folder, "in"), storage) as recording:
            for stamp_ns in range(frames):
                recording.write("/image_raw", IMAGE, stamp_ns, {"header": header(stamp_ns, "")} | image_fields(raw))
        for name in ("warm-up", "timed"):
            job = BagRun(pipeline, CameraTopics("/image_raw", "/", None), DEFAULT_SETTINGS, full_size, OUTPUTS)
            with BagReader(Path(folder, "in")) as bag, BagWriter(Path(folder, name), storage) as out:
                job.announce_calibration(0, out)  # once a bag, so not a frame's cost
                start_s = time.perf_counter()
                job.run(bag, out, threading.Event())
                tool_s = time.perf_counter() - start_s
    return {
        "pipeline_ms": 1000 * job.pipeline_seconds / frames,
        "tool_ms": 1000 * tool_s / frames,
        "overhead_percent": 100 * (tool_s / job.pipeline_seconds - 1),
    }
