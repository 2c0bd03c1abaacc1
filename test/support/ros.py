"""Real nodes as processes, and a node of the test's own that talks to them over DDS."""

import itertools
import os
import signal
import subprocess
import tempfile
import time
import uuid
from array import array
from collections import defaultdict
from pathlib import Path

import numpy as np
from ament_index_python import get_package_prefix
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import GetParameters, SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header

from synlf_ros.publishing import publish
from synlf_ros.srv import Capture

PATIENCE_S = 120
ASK_AGAIN_S = 5
SIMULATED_BEFORE_NS = 10**18  # no test's simulated time gets this far, and every real clock has
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
OUTPUT_TYPES = {
    "depth/image": Image,
    "depth/camera_info": CameraInfo,
    "depth/confidence": Image,
    "image": Image,
    "points": PointCloud2,
    "planning/points": PointCloud2,
}
PREFIX = Path(get_package_prefix("synlf_ros"))
PROFILE = PREFIX / "share/synlf_ros/config/shared_memory.xml"


def stay_on_this_machine(log_folder):
    os.environ.update(
        ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST",
        ROS_DOMAIN_ID=str(1 + os.getpid() % 100),
        ROS_LOG_DIR=str(log_folder),
    )
    os.environ.pop("ROS_STATIC_PEERS", None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


class Process:
    def __init__(self, *command, **environment):
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self.popen = subprocess.Popen(
            list(map(str, command)),
            stdout=self._output,
            stderr=subprocess.STDOUT,
            stdin=subprocess.DEVNULL,
            env=os.environ | environment,
            start_new_session=True,
        )

    @property
    def log(self):
        return Path(self._output.name).read_text()

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole group. Returns the exit status."""
        if self.popen.poll() is None:
            os.killpg(self.popen.pid, signal.SIGINT)
        try:
            return self.popen.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            os.killpg(self.popen.pid, signal.SIGKILL)
            raise

    def memory_kib(self, kind="VmRSS"):
        return int(Path(f"/proc/{self.popen.pid}/status").read_text().split(f"{kind}:")[1].split()[0])


class Probe(Node):
    """Plays the camera driver and the consumers, in a namespace of its own."""

    def __init__(self):
        super().__init__("probe", namespace=f"camera_{uuid.uuid4().hex[:8]}")
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self)
        self.processes, self.heard, self.readers, self._statuses = [], defaultdict(list), {}, {}
        self.driver, self._frames, self._service_clients = None, 0, {}
        self.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 50)

    def close(self):
        for process in self.processes:
            process.interrupt()
        self._executor.shutdown()
        self.destroy_node()

    def run(self, *command, **environment):
        self.processes.append(Process(*command, **environment))
        return self.processes[-1]

    def start(self, node, *remaps, environment=None, **parameters):
        arguments = [word for remap in (f"__ns:={self.get_namespace()}", *remaps) for word in ("-r", remap)]
        arguments += [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        return self.run(PREFIX / "lib/synlf_ros" / node, "--ros-args", *arguments, **environment or {})

    def spin(self, seconds):
        self._executor.spin_once(timeout_sec=seconds)

    def wait(self, condition):
        """The condition's first true value."""
        deadline = time.monotonic() + PATIENCE_S
        while not (value := condition()):
            crashed = [status for process in self.processes if (status := process.popen.poll())]
            if crashed or time.monotonic() > deadline:
                logs = "\n".join(process.log for process in self.processes)
                raise AssertionError(f"Gave up. Failed exits: {crashed}\n{self._statuses}\n{logs}")
            self.spin(0.02)
        return value

    def listen(self, topic, message_type, qos=1000):
        """The list that the topic's messages go to. The long queue loses none while the test is busy."""
        self.readers[topic] = self.create_subscription(message_type, topic, self.heard[topic].append, qos)
        return self.heard[topic]

    def listen_to_outputs(self, *topics):
        for topic in topics or OUTPUT_TYPES:
            self.listen(topic, OUTPUT_TYPES[topic])

    def drive(self, qos=10, message_type=Image, topic="image_raw"):
        """Replace the camera driver, and wait until it and the depth node have found each other."""
        if self.driver:
            self.destroy_publisher(self.driver)
        self.driver = self.create_publisher(message_type, topic, qos)
        expected = f"{self.driver.topic_name} ({self.driver.qos_profile.reliability.name.lower()})"
        self.status("depth_node", lambda status: status["input"] == expected)
        self.wait(self.driver.get_subscription_count)

    def status(self, node, condition=bool):
        """The first diagnostic from now on that meets the condition: its values, level (0 to 2) and message."""
        name = f"{self.get_namespace()[1:]}/{node}"
        asked_ns = time.time_ns()

        def answer():
            # Reports queue up while the test does not spin, and the next one heard may be from long before.
            stamp_ns, status = self._statuses.get(name, (0, None))
            return status and not SIMULATED_BEFORE_NS < stamp_ns < asked_ns and condition(status) and status

        self._statuses.pop(name, None)
        return self.wait(answer)

    def call(self, service_type, name, **request):
        """Fast DDS drops the reply if the server is slow to discover the client, so it is kept, and asks again."""
        if name not in self._service_clients:
            self._service_clients[name] = self.create_client(service_type, name)
        client, asked = self._service_clients[name], []
        self.wait(client.service_is_ready)
        started_at = time.monotonic()

        def answered():
            if time.monotonic() - started_at >= len(asked) * ASK_AGAIN_S:
                asked.append(client.call_async(service_type.Request(**request)))
            return asked[-1].done()

        self.wait(answered)
        return asked[-1].result()

    def set(self, node, **values):
        parameters = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        return self.call(SetParametersAtomically, f"{node}/set_parameters_atomically", parameters=parameters).result

    def get_value(self, node, name):
        return parameter_value_to_python(self.call(GetParameters, f"{node}/get_parameters", names=[name]).values[0])

    def send(self, message, stamp=None):
        self._frames += 1
        message.header = Header(stamp=stamp or Time(sec=1000 + self._frames, nanosec=7), frame_id="optical")
        publish(self.driver, message)
        return message.header

    def now(self):
        return self.get_clock().now().to_msg()

    def deliver(self, message, stamp):
        """Send, and wait until the depth node has dealt with the frame, so that no later one displaces it."""
        received = counts(self.status("depth_node"))["received"]
        header = self.send(message, stamp)
        self.status("depth_node", lambda status: counts(status)["received"] > received and settled(status))
        return header

    def ask(self, timeout_s=PATIENCE_S, **request):
        """The future answer to a capture, once the depth node has the request."""
        name = "depth_node/capture"
        if name not in self._service_clients:
            self.call(Capture, name, timeout_s=-1.0)  # refused at once, and proves that replies arrive
        waiting = int(self.status("depth_node")["waiting_captures"])
        asked = self._service_clients[name].call_async(Capture.Request(timeout_s=float(timeout_s), **request))
        self.status("depth_node", lambda status: asked.done() or int(status["waiting_captures"]) > waiting)
        return asked

    def capture(self, messages, **request):
        """The answer to a capture, while the driver sends these in turn."""
        asked = self.ask(**request)
        for message in itertools.cycle(messages):
            self.send(message, self.now())
            next_at = time.monotonic() + 0.1
            self.wait(lambda next_at=next_at: asked.done() or time.monotonic() > next_at)
            if asked.done():
                return asked.result()

    def outputs(self, header):
        """Each output that we listen to, for the frame with this header."""
        topics = [topic for topic in self.readers if topic in OUTPUT_TYPES]
        return {topic: self.wait(lambda topic=topic: self._find(topic, header)) for topic in topics}

    def process(self, message, stamp=None):
        return self.outputs(self.send(message, stamp))

    def send_until_answered(self, message):
        """The newest depth. For a link that promises nothing: best effort, or a reader that is not yet discovered."""
        heard, count = self.heard["depth/image"], len(self.heard["depth/image"])

        def answered():
            self.send(message)
            self.spin(0.2)
            return len(heard) > count

        self.wait(answered)
        return pixels(heard[-1])

    def depth(self, message, stamp=None):
        return pixels(self.process(message, stamp)["depth/image"])

    def _find(self, topic, header):
        return next((message for message in reversed(self.heard[topic]) if message.header == header), None)

    def _on_diagnostics(self, report):
        for status in report.status:
            values = {pair.key: pair.value for pair in status.values}
            values |= {"level": ord(status.level), "message": status.message}
            self._statuses[status.name] = report.header.stamp.sec * 10**9 + report.header.stamp.nanosec, values


def counts(status):
    return {key.removeprefix("frames_"): int(value) for key, value in status.items() if key.startswith("frames_")}


def settled(status):
    """Whether each frame that the depth node received has had its outcome."""
    frames = counts(status)
    return frames["received"] == frames["processed"] + frames["dropped"] + frames["refused"] + frames["unwanted"]


def image(values, encoding="mono8", padding=0, big_endian=False):
    rows = values.astype(values.dtype.newbyteorder(">" if big_endian else "<"), order="C").reshape(len(values), -1)
    rows = np.pad(rows.view(np.uint8), ((0, 0), (0, padding)), constant_values=170)
    layout = {"height": values.shape[0], "width": values.shape[1], "step": rows.shape[1]}
    return Image(encoding=encoding, is_bigendian=int(big_endian), data=array("B", rows.tobytes()), **layout)


def pixels(message):
    dtype = {"32FC1": "<f4", "16UC1": "<u2", "rgb8": "3u1"}[message.encoding]
    values = np.frombuffer(message.data, dtype)
    return values.reshape(message.height, message.width, *values.shape[1:])


def points(cloud):
    return np.frombuffer(cloud.data, "<f4").reshape(cloud.height, cloud.width, 4)[..., :3]
