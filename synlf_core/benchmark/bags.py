"""What the bag tool adds to the pipeline's time."""

import tempfile
import threading
import time
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from synlf_core.bags.processing import BagRun, CameraTopics
from synlf_core.bags.reader import BagReader, Record
from synlf_core.bags.writer import BagWriter, Outgoing
from synlf_core.inference.pipeline import DEFAULT_SETTINGS, DepthPipeline
from synlf_core.messages import OUTPUTS, OutputSettings, image_fields
from synlf_core.messages.typestore import IMAGE, header


class _TimedWriter(BagWriter):
    cpu_seconds = 0.0

    def _store_frame(self, records: list[Outgoing]) -> None:
        start_s = time.thread_time()
        super()._store_frame(records)
        self.cpu_seconds += time.thread_time() - start_s


class _TimedReader(BagReader):
    cpu_seconds = 0.0

    def records(self, topics: Collection[str], from_ns: int | None = None) -> Iterator[Record]:
        start_s = time.thread_time()
        for record in super().records(topics, from_ns):
            self.cpu_seconds += time.thread_time() - start_s
            yield record
            start_s = time.thread_time()


def time_bag_tool(pipeline: DepthPipeline, raw: np.ndarray, frames: int = 8, storage: str = "mcap") -> dict[str, float]:
    """Per frame, with every output, until the last is stored in the temporary folder.

    Storage runs beside the pipeline, and may slow it by up to `storage_cpu_percent` where no core is free.
    """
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
                out.finish_frame()
                out.wait()
                start_s, out.cpu_seconds = time.perf_counter(), 0.0
                job.run(bag, out, threading.Event())
                out.wait()
                tool_s = time.perf_counter() - start_s
    return {
        "pipeline_ms": 1000 * job.pipeline_seconds / frames,
        "tool_ms": 1000 * tool_s / frames,
        "overhead_percent": 100 * (tool_s / job.pipeline_seconds - 1),
        "storage_cpu_percent": 100 * (bag.cpu_seconds + out.cpu_seconds) / job.pipeline_seconds,
    }
