"""Raw lenslet frames in, depth and points out. Callbacks only hand over; one worker thread does all that is slow."""

import time
from contextlib import suppress
from threading import Thread
from typing import cast

import numpy as np
import torch
from pydantic import Field
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from sensor_msgs import msg as sensor_msgs

from synlf_core.bags.pairing import StampIndex
from synlf_core.bags.regions import RegionFollower
from synlf_core.calibration import Depth, Mount, calibration_digest
from synlf_core.device import Stopwatch, unseen_gpu_warning
from synlf_core.errors import SynLFError, is_out_of_memory
from synlf_core.inference.pipeline import DepthPipeline
from synlf_core.inference.result import DepthResult
from synlf_core.inference.settings import DepthSettings
from synlf_core.messages import (
    OUTPUTS,
    Fields,
    OutputSettings,
    planning_cloud,
    read_calibration,
    read_frame,
    require_metric,
)
from synlf_core.messages.typestore import stamp_ns
from synlf_ros.advice import on_fast_dds, on_no_calibration
from synlf_ros.capture import FIELDS, CaptureService
from synlf_ros.conversion import to_header, to_message
from synlf_ros.driver_info import DriverInfo
from synlf_ros.faults import OUT_OF_MEMORY, printable
from synlf_ros.health import Health, Inputs
from synlf_ros.image_input import ImageInput
from synlf_ros.mailbox import Mailbox
from synlf_ros.msg import Calibration
from synlf_ros.parameters import LiveSettings, declare_fixed
from synlf_ros.publishing import publish
from synlf_ros.qos import LATCHED, frame_publisher
from synlf_ros.receiver import Receiver, Serialised
from synlf_ros.reporting import ErrorLog, Status, publish_diagnostics

LAST_FRAME_S = 1.0  # how long Ctrl-C waits for the frame in progress
PLANNING = "planning/points"
TYPES = {topic: getattr(sensor_msgs, output.message_type) for topic, output in OUTPUTS.items()}
TYPES[PLANNING] = sensor_msgs.PointCloud2


class NodeSettings(DepthSettings, OutputSettings):
    stale_after_s: float = Field(2.0, ge=0.01, le=3600, description="Warn after this long without a frame.")
    on_demand: bool = Field(False, description="Compute depth for the capture service only.")


class DepthNode(Node):
    def __init__(self) -> None:
        super().__init__("depth_node")
        self._mailbox, self._health, self._log_error = Mailbox(), Health(on_fast_dds()), ErrorLog(self)
        self._stopping = self._working = False
        # First, since rclpy destroys a node whose start has failed too. It idles until a calibration comes.
        self._worker = Thread(target=self._work, name="depth", daemon=True)
        self._worker.start()

        self._settings = LiveSettings(self, NodeSettings)
        self._model = declare_fixed(self, "model", "fast", "fast, accurate, or the path of a checkpoint.")
        device = declare_fixed(self, "device", "auto", "auto (CUDA where there is one), cpu or cuda[:N].")
        if device == "auto" and (warning := unseen_gpu_warning()):
            self.get_logger().warning(warning)
            self._health.device_warning, device = warning, "cpu"
        self._pipeline = DepthPipeline.load(None, self._model, device)
        self._outputs = {topic: frame_publisher(self, message_type, topic) for topic, message_type in TYPES.items()}
        self._regions = RegionFollower(cast(StampIndex, DriverInfo(self)))
        self._captures = CaptureService(self, self._why_no_frames)
        self._input = ImageInput(self, self._on_frame)
        Receiver(self, Calibration, "calibration", self._on_calibration, LATCHED)
        publish_diagnostics(self, self._status)

    def destroy_node(self) -> None:
        self._stopping = True
        self._mailbox.put("stop", None)
        self._worker.join(LAST_FRAME_S)
        super().destroy_node()

    def _on_frame(self, frame: Serialised, lost: int | None) -> None:
        self._health.received(lost, dropped_another=self._mailbox.put("frame", (frame, time.monotonic())))

    def _on_calibration(self, message: Serialised) -> None:
        self._mailbox.put("calibration", message)

    def _inputs(self) -> Inputs:
        return Inputs(
            self._input.topic,
            self._input.reliability == ReliabilityPolicy.BEST_EFFORT,
            self._input.advice(),
            on_no_calibration(self.count_publishers(self.resolve_topic_name("calibration"))),
            self._settings.value.on_demand,
        )

    def _why_no_frames(self) -> str:
        inputs = self._inputs()
        if not self._health.calibration:
            return self._health.calibration_fault or f"There is no calibration. {inputs.calibration_advice}"
        if self._working:
            return "The node was busy with an earlier frame or a calibration. Raise timeout_s, or set on_demand."
        return f"None came on {inputs.topic}. {inputs.frame_advice}"

    def _status(self) -> Status:
        level, message, values = self._health.status(self._inputs(), self._settings.value.stale_after_s)
        source = f"{self._input.topic} ({self._input.reliability.name.lower()})"
        setup = {"input": source, "model": self._model, "device": self._pipeline.device}
        return Status(level, message, {**values, "waiting_captures": len(self._captures.waiting), **setup})

    def _work(self) -> None:
        """Only this thread swaps the pipeline, and only between frames, so a frame sees exactly one calibration."""
        while True:
            kind, item = self._mailbox.take("stop", "calibration", *(["frame"] if self._health.calibration else []))
            if kind == "stop":
                return
            self._working = True
            try:
                if kind == "calibration":
                    self._calibrate(item)
                else:
                    self._process(*item)
            except Exception as error:  # out of memory, say, which should cost this item only
                if not self._stopping:  # a frame that outlasts Ctrl-C finds its publishers gone
                    with suppress(MemoryError):
                        self._refuse(kind, error)
            self._working = False
            del item  # or a large one would be held until the next has arrived

    def _refuse(self, kind: str, error: Exception) -> None:
        cause = str(error) if isinstance(error, SynLFError) else repr(error)
        fault = f"Refused a {kind}. {OUT_OF_MEMORY if is_out_of_memory(error) else cause}"
        self._log_error(fault)
        if kind == "calibration":
            self._health.calibration_fault = fault
        else:
            self._health.refused(fault)
            for look in self._captures.waiting:
                look.hindrance = fault
                if look.full:
                    look.fail(fault)

    def _calibrate(self, serialised: Serialised) -> None:
        message = serialised.message()
        calibration = require_metric(read_calibration(message), message.source)
        digest, source = calibration_digest(calibration), printable(message.source)
        self._pipeline = self._pipeline.with_calibration(calibration)  # after all else that can fail
        self._health.calibrated({"calibration_source": source, "calibration_digest": digest})
        self.get_logger().info(f"Using calibration {digest} from {source}")

    def _subscribed(self) -> set[str]:
        return {topic for topic, publisher in self._outputs.items() if publisher.get_subscription_count()}

    def _process(self, serialised: Serialised, received_at: float) -> None:
        """A frame goes to the captures that can use it, or else to the subscribers."""
        settings, watch = self._settings.value, Stopwatch(torch.device("cpu"))
        waited_s, now_ns = time.monotonic() - received_at, self.get_clock().now().nanoseconds
        looks, subscribed = self._captures.waiting, self._subscribed()
        streaming = subscribed and not settings.on_demand
        if looks or streaming:
            message = serialised.message()
            looks = [look for look in looks if look.admits(stamp_ns(message), now_ns, received_at)]
        if not (looks or streaming):
            self._health.unwanted()
            return
        frame, header = read_frame(message, self._pipeline.calibration), to_header(message.header)
        pipeline = self._regions.pipeline_for(self._pipeline, message, now_ns, frame.pixels.shape)
        for look in looks:
            look.average.add(frame.pixels, frame.bayer, pipeline.roi, header.frame_id)
        full = [look for look in looks if look.full]
        if looks and not full:
            self._health.averaged()
            return
        watch.lap("read")

        calibration = pipeline.calibration
        assert calibration.sensor and calibration.depth
        warning, wanted = _frame_warning(header.frame_id, calibration.mount), subscribed | set(FIELDS if full else ())
        for capture in full or (None,):
            pixels = capture.average.for_decoding(calibration.sensor) if capture else frame.pixels
            result = pipeline(pixels, settings, frame.bayer)
            if "points" in wanted:
                _ = result.points  # made on first use, and part of the pipeline's time
            watch.lap("pipeline")
            # All are packed before any is sent, so that a frame which fails sends none.
            packed = {
                topic: to_message(TYPES[topic], _fields(topic, result, calibration.depth, settings), header=header)
                for topic in TYPES
                if topic in wanted
            }
            watch.lap("pack")
            if capture and result.health.withheld:
                capture.fail(result.health.message)
            elif capture:
                capture.succeed(packed, f"{result.health.message} {warning}".strip())
        if self._health.checked(result.health) and result.health.level == "error":
            self._log_error(result.health.message)
        for topic, output in packed.items():
            if topic in subscribed:
                publish(self._outputs[topic], output)
        watch.lap("publish")
        seconds = {"latency": time.monotonic() - received_at, "wait": waited_s, **watch.seconds()}
        self._health.processed(_figures(result, seconds), warning)


def _fields(topic: str, result: DepthResult, metric: Depth, settings: OutputSettings) -> Fields:
    return planning_cloud(result, metric, settings) if topic == PLANNING else OUTPUTS[topic].fields(result, settings)


def _figures(result: DepthResult, seconds: dict[str, float]) -> dict[str, float]:
    assert result.depth is not None
    seconds = seconds | {f"pipeline_{stage}": duration for stage, duration in result.stage_seconds.items()}
    figures = {f"{stage}_ms": 1000 * duration for stage, duration in seconds.items()}
    return figures | {"valid_fraction": np.count_nonzero(np.isfinite(result.depth)) / result.depth.size}


def _frame_warning(frame_id: str, mount: Mount | None) -> str:
    if mount and mount.child_frame != frame_id:
        return f"The images' frame is '{frame_id}', but mount.child_frame is '{mount.child_frame}'. Make them the same."
    return "" if frame_id else "The images have no frame_id, so nothing can place the points. Set it in the driver."


create = DepthNode
