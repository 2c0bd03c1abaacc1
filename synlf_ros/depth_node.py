"""Raw lenslet frames in, depth and points out. Callbacks only hand over; one worker thread does all that is slow."""

import time
from contextlib import suppress
from threading import Thread

import numpy as np
import torch
from pydantic import Field
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from sensor_msgs import msg as sensor_msgs

from synlf_core.calibration import Mount, calibration_digest
from synlf_core.device import Stopwatch
from synlf_core.errors import SynLFError, is_out_of_memory
from synlf_core.messages import OUTPUTS, OutputSettings, read_calibration, read_frame, require_metric
from synlf_core.pipeline import DepthPipeline
from synlf_core.settings import DepthSettings
from synlf_ros.advice import on_fast_dds, on_no_calibration
from synlf_ros.conversion import to_header, to_message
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


class NodeSettings(DepthSettings, OutputSettings):
    stale_after_s: float = Field(2.0, ge=0.01, le=3600, description="Warn after this long without a frame.")


class DepthNode(Node):
    def __init__(self) -> None:
        super().__init__("depth_node")
        self._mailbox, self._health, self._log_error = Mailbox(), Health(on_fast_dds()), ErrorLog(self)
        self._stopping = False
        # First, since rclpy destroys a node whose start has failed too. It idles until a calibration comes.
        self._worker = Thread(target=self._work, name="depth", daemon=True)
        self._worker.start()

        self._settings = LiveSettings(self, NodeSettings)
        self._model = declare_fixed(self, "model", "fast", "fast, accurate, or the path of a checkpoint.")
        device = declare_fixed(self, "device", "auto", "auto (CUDA where there is one), cpu or cuda[:N].")
        self._pipeline = DepthPipeline.load(None, self._model, device)
        self._outputs = {
            topic: frame_publisher(self, getattr(sensor_msgs, output.message_type), topic)
            for topic, output in OUTPUTS.items()
        }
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

    def _status(self) -> Status:
        inputs = Inputs(
            self._input.topic,
            self._input.reliability == ReliabilityPolicy.BEST_EFFORT,
            self._input.advice(),
            on_no_calibration(self.count_publishers(self.resolve_topic_name("calibration"))),
        )
        level, message, values = self._health.status(inputs, self._settings.value.stale_after_s)
        source = f"{self._input.topic} ({self._input.reliability.name.lower()})"
        return Status(
            level, message, {**values, "input": source, "model": self._model, "device": self._pipeline.device}
        )

    def _work(self) -> None:
        """Only this thread swaps the pipeline, and only between frames, so a frame sees exactly one calibration."""
        while True:
            kind, item = self._mailbox.take("stop", "calibration", *(["frame"] if self._health.calibration else []))
            if kind == "stop":
                return
            try:
                if kind == "calibration":
                    self._calibrate(item)
                else:
                    self._process(*item)
            except Exception as error:  # out of memory, say, which should cost this item only
                if not self._stopping:  # a frame that outlasts Ctrl-C finds its publishers gone
                    with suppress(MemoryError):
                        self._refuse(kind, error)
            del item  # or a large one would be held until the next has arrived

    def _refuse(self, kind: str, error: Exception) -> None:
        cause = str(error) if isinstance(error, SynLFError) else repr(error)
        fault = f"Refused a {kind}. {OUT_OF_MEMORY if is_out_of_memory(error) else cause}"
        self._log_error(fault)
        if kind == "calibration":
            self._health.calibration_fault = fault
        else:
            self._health.refused(fault)

    def _calibrate(self, serialised: Serialised) -> None:
        message = serialised.message()
        calibration = require_metric(read_calibration(message), message.source)
        digest, source = calibration_digest(calibration), printable(message.source)
        self._pipeline = self._pipeline.with_calibration(calibration)  # after all else that can fail
        self._health.calibration = {"calibration_source": source, "calibration_digest": digest}
        self._health.calibration_fault = ""
        self.get_logger().info(f"Using calibration {digest} from {source}")

    def _process(self, serialised: Serialised, received_at: float) -> None:
        wanted = {topic: publisher for topic, publisher in self._outputs.items() if publisher.get_subscription_count()}
        if not wanted:
            self._health.unwanted()
            return
        settings, watch = self._settings.value, Stopwatch(torch.device("cpu"))
        waited_s = time.monotonic() - received_at
        message = serialised.message()
        frame, header = read_frame(message, self._pipeline.calibration), to_header(message.header)
        watch.lap("read")
        result = self._pipeline(frame.pixels, settings, frame.bayer)
        if "points" in wanted:
            _ = result.points  # made on first use, and part of the pipeline's time
        watch.lap("pipeline")
        # All are packed before any is sent, so that a frame which fails sends none.
        packed = [
            (publisher, to_message(publisher.msg_type, OUTPUTS[topic].fields(result, settings), header=header))
            for topic, publisher in wanted.items()
        ]
        watch.lap("pack")
        for publisher, output in packed:
            publish(publisher, output)
        watch.lap("publish")

        seconds = {"latency": time.monotonic() - received_at, "wait": waited_s, **watch.seconds()}
        seconds |= {f"pipeline_{stage}": duration for stage, duration in result.stage_seconds.items()}
        figures = {f"{stage}_ms": 1000 * duration for stage, duration in seconds.items()}
        assert result.depth is not None
        figures["valid_fraction"] = np.count_nonzero(np.isfinite(result.depth)) / result.depth.size
        self._health.processed(figures, _frame_warning(header.frame_id, self._pipeline.calibration.mount))


def _frame_warning(frame_id: str, mount: Mount | None) -> str:
    if mount and mount.child_frame != frame_id:
        return f"The images' frame is '{frame_id}', but mount.child_frame is '{mount.child_frame}'. Make them the same."
    return "" if frame_id else "The images have no frame_id, so nothing can place the points. Set it in the driver."


create = DepthNode
