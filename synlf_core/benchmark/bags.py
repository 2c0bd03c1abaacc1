"""What the bag tool adds to the pipeline's time."""

import tempfile
import threading
import time
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from synlf_core.bags.processing import BagRun, CameraTopics
from synlf_core.bags.reader import BagReader, Record
from synlf_core.bags.writer import BagWriter
from synlf_core.inference.pipeline import DEFAULT_SETTINGS, DepthPipeline
from synlf_core.messages import OUTPUTS, OutputSettings, image_fields
from synlf_core.messages.typestore import IMAGE, header


class _TimedWriter(BagWriter):
    seconds = 0.0

    def write_bytes(self, topic: str, message_type: str, recorded_ns: int, data: bytes | memoryview) -> None:
        start_s = time.perf_counter()
        super().write_bytes(topic, message_type, recorded_ns, data)
        self.seconds += time.perf_counter() - start_s

    def finish_frame(self) -> None:
        start_s = time.perf_counter()
        super().finish_frame()
        self.seconds += time.perf_counter() - start_s


class _TimedReader(BagReader):
    seconds = 0.0

    def records(self, topics: Collection[str], from_ns: int | None = None) -> Iterator[Record]:
        start_s = time.perf_counter()
        for record in super().records(topics, from_ns):
            self.seconds += time.perf_counter() - start_s
            yield record
            start_s = time.perf_counter()


def time_bag_tool(pipeline: DepthPipeline, raw: np.ndarray, frames: int = 3, storage: str = "mcap") -> dict[str, float]:
    """Per frame, with every output. Storage is reading and writing the files, in the temporary folder."""
    full_size = OutputSettings(cloud_stride=1, depth_16uc1=False)
    with tempfile.TemporaryDirectory(prefix="synlf-") as folder:
        with BagWriter(Path(folder, "in"), storage) as recording:
            for stamp_ns in range(frames):
                recording.write("/image_raw", IMAGE, stamp_ns, {"header": header(stamp_ns, "")} | image_fields(raw))
                recording.finish_frame()
        for name in ("warm-up", "timed"):
            job = BagRun(pipeline, CameraTopics("/image_raw", "/", None), DEFAULT_SETTINGS, full_size, OUTPUTS)
            bag, out = _TimedReader(Path(folder, "in")), _TimedWriter(Path(folder, name), storage)
            with bag, out:
                job.announce_calibration(0, out)  # once a bag, so not a frame's cost
                start_s, out.seconds = time.perf_counter(), 0.0
                job.run(bag, out, threading.Event())
                tool_s = time.perf_counter() - start_s
    return {
        "pipeline_ms": 1000 * job.pipeline_seconds / frames,
        "tool_ms": 1000 * tool_s / frames,
        "overhead_percent": 100 * (tool_s / job.pipeline_seconds - 1),
        "overhead_without_storage_percent": 100 * ((tool_s - bag.seconds - out.seconds) / job.pipeline_seconds - 1),
    }
