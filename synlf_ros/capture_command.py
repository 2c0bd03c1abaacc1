"""Saves raw frames from a camera's live topic without loss, for any step of `synlf calibrate`."""

import argparse
import os
import sys
import time
from pathlib import Path

import rclpy
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.expand_topic_name import expand_topic_name
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from synlf_core.errors import SynLFError, describe_os_error, naming
from synlf_core.io.images import write_image
from synlf_core.io.outputs import output_file
from synlf_core.io.process import tune_process
from synlf_core.lenslet.averaging import MAX_FRAMES, RawAverage
from synlf_core.messages import read_frame
from synlf_ros.advice import PROFILE_VARIABLES, shared_memory_profile
from synlf_ros.faults import OUT_OF_MEMORY
from synlf_ros.image_input import ImageInput
from synlf_ros.receiver import Serialised

LOSSLESS = (".png", ".tif", ".tiff")
MAX_WAIT_S = 3600


class Shot(Node):
    """Subscribes anew for each capture, so that no frame can be left in a queue from before, whatever its stamp."""

    def __init__(self, topic: str) -> None:
        super().__init__(f"synlf_capture_{os.getpid()}", cli_args=["--ros-args", "-r", f"image_raw:={topic}"])
        self.average = RawAverage()
        self.bayer: str | None = None
        self._arrived: list[Serialised] = []
        self._input = ImageInput(self, lambda frame, _: self._arrived.append(frame))

    def take(self, frames: int, timeout_s: float) -> None:
        executor, last_at = SingleThreadedExecutor(), time.monotonic()
        executor.add_node(self)
        while self.average.count < frames:
            executor.spin_once(timeout_sec=0.1)
            if self._arrived:
                with naming(self._input.topic):
                    pixels, self.bayer = read_frame(self._arrived.pop().message())
                self.average.add(pixels, self.bayer)
                last_at = time.monotonic()
            elif time.monotonic() - last_at > timeout_s:
                heard = self.count_publishers(self._input.topic)
                remedy = self._input.advice() if heard else "Nothing publishes it: start the driver, or give --topic."
                raise SynLFError(f"{self._input.topic}: no frame for {timeout_s:g} s. {remedy}")
        executor.shutdown()


def main() -> int:
    args = _parse()
    tune_process()
    if not any(map(os.environ.get, PROFILE_VARIABLES)):
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES, str(shared_memory_profile())))
    rclpy.init(args=["--ros-args", "--log-level", "error"], signal_handler_options=SignalHandlerOptions.NO)
    try:
        for file in args.out:
            _capture(file, args)
        return 0
    except SynLFError as error:
        message = str(error)
    except OSError as error:
        message = describe_os_error(error)
    except MemoryError:
        message = OUT_OF_MEMORY
    finally:
        rclpy.try_shutdown()
    print(f"capture: {message}", file=sys.stderr)
    return 1


def _capture(file: Path, args: argparse.Namespace) -> None:
    with output_file(file) as scratch:
        if args.delay is not None:
            time.sleep(args.delay)
        elif len(args.out) > 1:
            print(f"Hold still, then press Enter for {file}", flush=True)
            if not sys.stdin.readline():
                raise SynLFError(f"{file}: the input ended before Enter was pressed. In a script, give --delay.")
        shot = Shot(args.topic)
        try:
            shot.take(args.frames, args.timeout)
        finally:
            shot.destroy_node()
        write_image(scratch, pixels := shot.average.as_delivered())
    form = f"{pixels.shape[1]}x{pixels.shape[0]}, {8 * pixels.itemsize}-bit pixels up to {pixels.max()}"
    print(f"Wrote {file}: {form}{f', for --bayer {shot.bayer}' if shot.bayer else ''}.", flush=True)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ros2 run synlf_ros capture", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, nargs="+", required=True, metavar="FILE", help="PNG or TIFF; several each wait for Enter")
    add("--topic", default="image_raw", help="the driver's images, raw or PNG (default: %(default)s)")
    add("--frames", type=int, default=1, metavar="N", help="average this many frames for each file (default: 1)")
    add("--delay", type=float, metavar="SECONDS", help="wait this long before each file, and not for Enter")
    add("--timeout", type=float, default=10, metavar="SECONDS", help="the longest wait for a frame (default: 10)")
    args = parser.parse_args()
    if lossy := [file for file in args.out if file.suffix.lower() not in LOSSLESS]:
        parser.error(f"{lossy[0]}: a capture must be lossless. End the name with .png or .tiff.")
    if len({file.resolve() for file in args.out}) < len(args.out):
        parser.error("a file is named twice, so a capture would be lost. Give each its own name.")
    if not 1 <= args.frames <= MAX_FRAMES:
        parser.error(f"give --frames from 1 to {MAX_FRAMES}.")
    if not (0 < args.timeout <= MAX_WAIT_S and 0 <= (args.delay or 0) <= MAX_WAIT_S):
        parser.error(f"give --timeout and --delay in seconds, from 0 to {MAX_WAIT_S}.")
    try:
        args.topic = expand_topic_name(args.topic.removesuffix("/compressed"), "capture", "/")
    except (NameValidationException, ValueError):
        parser.error(f"--topic {args.topic!r} is no topic's name. See `ros2 topic list`.")
    return args
