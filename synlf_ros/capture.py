"""The stop-and-look service. The executor takes requests and watches their time; the worker fills them."""

import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from synlf_core.lenslet.averaging import MAX_FRAMES, RawAverage
from synlf_ros.faults import printable
from synlf_ros.reporting import every
from synlf_ros.srv import Capture

DEFAULT_TIMEOUT_S, MAX_TIMEOUT_S = 10.0, 3600.0
MAX_REQUESTS = 8
MAX_LEAD_S = 1.0  # simulated time moves in steps, so a stamp may be a little ahead of it
FIELDS = {
    "depth/image": "depth",
    "depth/camera_info": "camera_info",
    "depth/confidence": "confidence",
    "image": "image",
    "points": "points",
}
"""The response's field for each topic."""
SAME_CLOCK = "Give the driver and this node the same clock, and the same use_sim_time."


class Look:
    """One request, until its answer."""

    def __init__(self, frames: int, asked_ns: int) -> None:
        self.frames, self.average = frames, RawAverage()
        self.hindrance = ""
        """Why the latest frame was of no use."""
        self.answer: futures.Future[Capture.Response] = futures.Future()
        self._asked_ns, self._last_ns, self._asked_at = asked_ns, asked_ns, time.monotonic()

    def admits(self, stamp_ns: int, now_ns: int, received_at: float) -> bool:
        """A driver whose clock is ahead would pass off frames from before the request."""
        if received_at < self._asked_at:
            return False
        if (lead_s := (stamp_ns - now_ns) / 1e9) > MAX_LEAD_S:
            self.hindrance = f"The last frame is stamped {lead_s:.3f} s in the future. {SAME_CLOCK}"
        elif stamp_ns <= self._asked_ns:
            age_s = (self._asked_ns - stamp_ns) / 1e9
            self.hindrance = f"The last frame is stamped {age_s:.3f} s before the request. {SAME_CLOCK}"
        elif stamp_ns <= self._last_ns:
            self.hindrance = "The last frame is stamped no later than the one before. Check the driver's stamps."
        else:
            self.hindrance, self._last_ns = "", stamp_ns
        return not self.hindrance

    @property
    def full(self) -> bool:
        return self.average.count >= self.frames

    def succeed(self, outputs: dict[str, Any], warning: str) -> None:
        fields = {field: outputs[topic] for topic, field in FIELDS.items()}
        self._settle(Capture.Response(success=True, message=printable(warning), **fields))

    def fail(self, reason: str) -> None:
        self._settle(_failure(reason))

    def _settle(self, response: Capture.Response) -> None:
        with suppress(futures.InvalidStateError):  # the worker and the time-out race, and the first wins
            self.answer.set_result(response)


class CaptureService:
    def __init__(self, node: Node, why_no_frames: Callable[[], str]) -> None:
        self._node, self._why_no_frames = node, why_no_frames
        self._looks: dict[Look, Future] = {}  # replaced whole, so that the worker may read it
        # rclpy's futures are not for other threads, so the worker only wakes the executor.
        self._settled = node.create_guard_condition(self._resume)
        node.create_service(Capture, "~/capture", self._serve, callback_group=ReentrantCallbackGroup())

    @property
    def waiting(self) -> list[Look]:
        return [look for look in self._looks if not look.answer.done()]

    async def _serve(self, request: Capture.Request, _: Capture.Response) -> Capture.Response:
        if request.frames > MAX_FRAMES:
            return _failure(f"frames is {request.frames}. Ask for {MAX_FRAMES} or fewer.")
        if not 0 <= request.timeout_s <= MAX_TIMEOUT_S:
            return _failure(f"timeout_s is {request.timeout_s:g}. Give up to {MAX_TIMEOUT_S:g}, or 0 for the default.")
        if len(self._looks) >= MAX_REQUESTS:
            return _failure(f"{MAX_REQUESTS} captures are waiting already. Ask again when one has been answered.")
        look, timeout_s = Look(request.frames or 1, self._node.get_clock().now().nanoseconds), request.timeout_s
        timeout_s = max(timeout_s or DEFAULT_TIMEOUT_S, 0.001)
        timer = every(self._node, timeout_s, lambda: self._time_out(look, timeout_s))
        look.answer.add_done_callback(lambda _: self._settled.trigger())
        self._looks = self._looks | {look: Future(executor=self._node.executor)}
        try:
            await self._looks[look]
            return look.answer.result()
        finally:
            self._looks = {other: resumed for other, resumed in self._looks.items() if other is not look}
            self._node.destroy_timer(timer)

    def _resume(self) -> None:
        for look, resumed in self._looks.items():
            if look.answer.done() and not resumed.done():
                resumed.set_result(None)

    def _time_out(self, look: Look, timeout_s: float) -> None:
        if look.full:
            cause = "The depth was still being computed. Raise timeout_s."
        elif look.average.count:
            cause = look.hindrance or "Raise timeout_s, or ask for fewer frames."
        else:
            cause = look.hindrance or self._why_no_frames()
        look.fail(f"Timed out after {timeout_s:g} s with {look.average.count} of {look.frames} frames. {cause}")


def _failure(reason: str) -> Capture.Response:
    return Capture.Response(success=False, message=printable(reason))
