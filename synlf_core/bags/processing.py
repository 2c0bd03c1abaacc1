"""Does to a bag what the two nodes do live, but to every frame."""

import re
import threading
import time
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tqdm import tqdm

from synlf_core.bags.evaluation import Evaluation
from synlf_core.bags.read_ahead import read_ahead
from synlf_core.bags.reader import BagReader, Record
from synlf_core.bags.regions import RegionFollower
from synlf_core.bags.writer import BagWriter, WriteError
from synlf_core.calibration import Calibration, calibration_digest
from synlf_core.errors import SynLFError, is_out_of_memory
from synlf_core.health import Health
from synlf_core.inference.pipeline import DepthPipeline
from synlf_core.inference.settings import DepthSettings
from synlf_core.messages import (
    OUTPUTS,
    OutputSettings,
    calibration_fields,
    read_calibration,
    read_frame,
    require_metric,
)
from synlf_core.messages.typestore import (
    CALIBRATION,
    COMPRESSED_IMAGE,
    IMAGE,
    TRANSFORMS,
    header,
    stamped_transform,
)


class CameraTopics(NamedTuple):
    image: str
    namespace: str
    """Ends with a slash."""
    calibration: str | None

    @property
    def info(self) -> str:
        """Where the driver's CameraInfo is, if it was recorded."""
        return self.namespace + "camera_info"

    @classmethod
    def find(cls, bag: BagReader, image_topic: str | None) -> "CameraTopics":
        image = bag.choose("image", image_topic, (IMAGE, COMPRESSED_IMAGE), "/image_raw", "/image_raw/compressed", "")
        namespace = image.removesuffix("/compressed").rpartition("/")[0] + "/"
        recorded = bag.topics(CALIBRATION)
        if namespace + "calibration" in recorded:
            return cls(image, namespace, namespace + "calibration")
        # A lone calibration serves a driver in another namespace, unless that namespace has a camera of its own.
        lone = len(recorded) == 1 and not any(
            topic.removesuffix("/compressed") == recorded[0].removesuffix("calibration") + "image_raw"
            for topic in bag.topics(IMAGE, COMPRESSED_IMAGE)
        )
        return cls(image, namespace, recorded[0] if lone else None)


def first_calibration(bag: BagReader, topics: CameraTopics) -> Calibration:
    """The first usable one. It also serves any frames that were recorded before it arrived."""
    cause = f"it holds no calibration for {topics.image}."
    for record in bag.records([topics.calibration] if topics.calibration else []):
        try:
            return _metric_calibration(record)
        except SynLFError as error:
            cause = str(error)
    raise SynLFError(f"{bag.path}: {cause} Give --calibration FILE.")


def _metric_calibration(record: Record) -> Calibration:
    return require_metric(read_calibration(record.message()), record.topic)


class SkippedFrame(NamedTuple):
    number: int
    reason: str


@dataclass
class BagRun:
    """`pipeline` starts with the first calibration; those on `topics.calibration` replace it as they come."""

    pipeline: DepthPipeline
    topics: CameraTopics
    settings: DepthSettings
    output_settings: OutputSettings
    outputs: Collection[str]
    evaluation: Evaluation | None = None
    warn: Callable[[str], object] = print
    """Called once for each kind of fault."""
    regions: RegionFollower | None = None
    written: int = field(default=0, init=False)
    pipeline_seconds: float = field(default=0.0, init=False)
    skipped: list[SkippedFrame] = field(default_factory=list, init=False)
    health: dict[int, Health] = field(default_factory=dict, init=False)
    """Of each frame that was written, by its number."""
    calibrations: list[str] = field(default_factory=list, init=False)
    """The digest of each that came into force."""
    _reasons: set[str] = field(default_factory=set, init=False)
    _static_transforms: dict[str, Any] = field(default_factory=dict, init=False)

    def run(self, bag: BagReader, out: BagWriter, stop: threading.Event) -> None:
        wanted = [self.topics.image, self.topics.calibration, *bag.topics(TRANSFORMS)]
        records = read_ahead(bag.records([topic for topic in wanted if topic]), self.topics.image)
        with closing(records), tqdm(total=bag.count(self.topics.image), unit="frame", disable=None) as progress:
            for record in records:
                if stop.is_set():
                    return
                if not self.calibrations:
                    self.announce_calibration(record.recorded_ns, out)
                if record.topic == self.topics.image:
                    self._frame(record, out)
                    progress.update()
                else:
                    self._context(record, out)
        if not self.written:
            reason = self.skipped[0].reason if self.skipped else "It is empty."
            raise SynLFError(f"{bag.path}: no frame on {self.topics.image} could be used. {reason}")

    def _frame(self, record: Record, out: BagWriter) -> None:
        number = self.written + len(self.skipped)
        try:
            message = record.message()
            pixels, bayer = read_frame(message, self.pipeline.calibration)
            pipeline = self.pipeline
            if self.regions:
                pipeline = self.regions.pipeline_for(pipeline, message, record.recorded_ns, pixels.shape)
            start_s = time.perf_counter()
            result = pipeline(pixels, self.settings, bayer)
            if "points" in self.outputs:
                _ = result.points  # made on first use, and part of the pipeline's time
            self.pipeline_seconds += time.perf_counter() - start_s
        except Exception as error:
            if not isinstance(error, SynLFError) and not is_out_of_memory(error):
                raise
            reason = str(error) if isinstance(error, SynLFError) else "Out of memory."
            self._warn(f"Skipped frame {number}", reason)
            self.skipped.append(SkippedFrame(number, reason))
            return
        for name in self.outputs:
            fields = {"header": message.header, **OUTPUTS[name].fields(result, self.output_settings)}
            message_type = f"sensor_msgs/msg/{OUTPUTS[name].message_type}"
            out.write(self.topics.namespace + name, message_type, record.recorded_ns, fields)
        out.finish_frame()
        self.written += 1
        health = self.health[number] = result.health
        if health.level != "ok":  # its figures make each frame's message differ
            self._warn(
                f"{health.level.upper()} in frame {number}", health.message, re.sub(r"[\d.]", "", health.message)
            )
        try:
            if self.evaluation:
                self.evaluation.score(number, message, record.recorded_ns, result, self.pipeline.calibration)
        except SynLFError as error:
            self._warn(f"Did not score frame {number}", str(error))

    def _warn(self, what: str, reason: str, kind: str = "") -> None:
        if (kind or reason) not in self._reasons:
            self._reasons.add(kind or reason)
            self.warn(f"{what}: {reason}")

    def _context(self, record: Record, out: BagWriter) -> None:
        """A calibration or transforms. A bad one leaves the last good one in force."""
        try:
            if record.message_type == CALIBRATION:
                calibration = _metric_calibration(record)
                if calibration != self.pipeline.calibration:
                    self.pipeline = self.pipeline.with_calibration(calibration)
                    self.announce_calibration(record.recorded_ns, out)
            elif record.topic == "/tf_static":
                self._static_transforms |= {link.child_frame_id: link for link in record.message().transforms}
                self._write_static_transforms(record.recorded_ns, out)
            else:
                out.write_bytes(*record)
        except WriteError:
            raise
        except SynLFError as error:
            self._warn(f"Ignored a message on {record.topic}", str(error))

    def announce_calibration(self, now_ns: int, out: BagWriter) -> None:
        self.calibrations.append(calibration_digest(self.pipeline.calibration))
        fields = {"header": header(now_ns, ""), **calibration_fields(self.pipeline.calibration, "synlf bag")}
        out.write(self.topics.namespace + "calibration", CALIBRATION, now_ns, fields)
        self._write_static_transforms(now_ns, out)

    def _write_static_transforms(self, now_ns: int, out: BagWriter) -> None:
        """All in one message, since a late subscriber gets only the last. The calibration's mount wins."""
        links = dict(self._static_transforms)
        if mount := self.pipeline.calibration.mount:
            links[mount.child_frame] = stamped_transform(mount, now_ns)
        if links:
            out.write("/tf_static", TRANSFORMS, now_ns, {"transforms": list(links.values())})
