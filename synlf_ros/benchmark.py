"""Times the installed depth node over real DDS, and prints the figures as JSON: `python -m synlf_ros.benchmark`."""

import argparse
import json
import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import rclpy
from ament_index_python import get_package_prefix
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from sensor_msgs import msg as sensor_msgs

from synlf_core.calibration import load_calibration
from synlf_core.errors import SynLFError
from synlf_core.io.images import read_image
from synlf_core.io.process import tune_process
from synlf_core.messages import OUTPUTS, calibration_fields, image_fields, require_metric
from synlf_ros.advice import PROFILE_VARIABLES, shared_memory_profile
from synlf_ros.conversion import to_message
from synlf_ros.health import RECENT_FRAMES
from synlf_ros.msg import Calibration
from synlf_ros.publishing import publish
from synlf_ros.qos import FRAME_QUEUE, LATCHED
from synlf_ros.reporting import ERROR

WARM_UP_FRAMES = 2
PATIENCE_S = 300
PREFIX = Path(get_package_prefix("synlf_ros"))


class Bench(Node):
    """Plays the driver and every consumer, one frame at a time."""

    def __init__(self, namespace: str, depth_node: subprocess.Popen) -> None:
        super().__init__("benchmark", namespace=namespace)
        self._depth_node, self._outputs = depth_node, 0
        self._figures: dict[str, str] = {}
        self._driver = self.create_publisher(sensor_msgs.Image, "image_raw", FRAME_QUEUE)
        self._calibrations = self.create_publisher(Calibration, "calibration", LATCHED)
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        for topic, output in OUTPUTS.items():
            self.create_subscription(getattr(sensor_msgs, output.message_type), topic, self._on_output, FRAME_QUEUE)

    def measure(self, calibration: Calibration, frame: sensor_msgs.Image) -> dict[str, float]:
        self._calibrations.publish(calibration)
        self._wait(lambda: "calibration_digest" in self._figures and self._driver.get_subscription_count() > 0)
        end_to_end_s = [self._send(frame) for _ in range(WARM_UP_FRAMES + RECENT_FRAMES)]
        self._wait(lambda: int(self._figures["frames_processed"]) == len(end_to_end_s))
        node, pipeline, transport = (float(self._figures[f"{name}_ms"]) for name in ("latency", "pipeline", "publish"))
        return {
            "frames": RECENT_FRAMES,
            "pipeline_ms": pipeline,
            "node_ms": node,
            "transport_ms": transport,
            "overhead_percent": 100 * (node - transport - pipeline) / pipeline,
            "end_to_end_ms": 1000 * fmean(end_to_end_s[WARM_UP_FRAMES:]),
        }

    def _send(self, frame: sensor_msgs.Image) -> float:
        self._outputs, sent_at = 0, time.monotonic()
        publish(self._driver, frame)
        self._wait(lambda: self._outputs == len(OUTPUTS))
        return time.monotonic() - sent_at

    def _wait(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            if self._depth_node.poll() is not None or time.monotonic() > deadline:
                raise SynLFError("depth_node stopped, or does not answer. See its messages above.")
            rclpy.spin_once(self, timeout_sec=0.5)

    def _on_output(self, _: object) -> None:
        self._outputs += 1

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        for status in report.status:
            if status.hardware_id == self.get_namespace():
                if status.level == ERROR:
                    raise SynLFError(status.message)
                self._figures = {pair.key: pair.value for pair in status.values}


def time_node(calibration_file: Path, raw_file: Path, model: str, device: str) -> dict[str, float]:
    source = str(calibration_file)
    calibration = calibration_fields(require_metric(load_calibration(calibration_file), source), source)
    frame = to_message(sensor_msgs.Image, image_fields(read_image(raw_file)))
    frame.header.frame_id = "benchmark"

    os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(shared_memory_profile())))
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    namespace = f"/benchmark_{uuid.uuid4().hex[:8]}"
    arguments = ["-r", f"__ns:={namespace}", "-p", f"model:={model}", "-p", f"device:={device}", "--log-level", "error"]
    rclpy.init(args=["--ros-args", "--log-level", "error"], signal_handler_options=SignalHandlerOptions.NO)
    with subprocess.Popen([PREFIX / "lib/synlf_ros/depth_node", "--ros-args", *arguments], stdout=sys.stderr) as node:
        try:
            return Bench(namespace, node).measure(to_message(Calibration, calibration), frame)
        finally:
            node.terminate()
            rclpy.try_shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calibration", type=Path, required=True)
    parser.add_argument("--raw", type=Path, required=True, help="a raw frame that fits the calibration")
    parser.add_argument("--model", default="fast")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    tune_process()  # or this driver and these subscribers would fault in fresh pages for each of rclpy's copies
    try:
        print(json.dumps(time_node(args.calibration, args.raw, args.model, args.device)))
    except SynLFError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
