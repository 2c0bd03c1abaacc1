"""The depth node's record of its recent frames, and the diagnosis that follows from it."""

import time
from collections import Counter, deque
from statistics import fmean
from threading import Lock
from typing import NamedTuple

from synlf_core.health import Health as SelfCheck
from synlf_ros.reporting import ERROR, OK, WARN, Status

RECENT_FRAMES = 10
FAULT_SHOWN_S = 2.0  # long enough for one bad frame among good ones to be seen
COUNTS = ("received", "processed", "dropped", "refused", "unwanted")
LEVELS = {"ok": OK, "warn": WARN, "error": ERROR}


class Inputs(NamedTuple):
    """What the ROS graph says of the node's inputs."""

    topic: str
    best_effort: bool
    frame_advice: str
    calibration_advice: str
    on_demand: bool = False


class Health:
    def __init__(self, counts_losses: bool) -> None:
        """`counts_losses` is whether the middleware is known to number its messages. Each frame then tells."""
        self.calibration: dict[str, str] = {}
        self.calibration_fault = self.device_warning = ""
        self._lock = Lock()
        self._counts = Counter(dict.fromkeys(COUNTS, 0))
        self._lost = 0 if counts_losses else None
        self._recent_losses: deque[int] = deque(maxlen=RECENT_FRAMES)
        self._recent: deque[tuple[float, dict[str, float]]] = deque(maxlen=RECENT_FRAMES)
        self._input_at = time.monotonic()
        self._last_outcome, self._fault, self._fault_at = "", "", -FAULT_SHOWN_S
        self._warning = ""
        self._check, self._withheld = SelfCheck(), 0
        self._alarm, self._alarm_at = SelfCheck(), -FAULT_SHOWN_S

    def calibrated(self, names: dict[str, str]) -> None:
        """What frames said about the calibration before no longer holds."""
        with self._lock:
            self._check = self._alarm = SelfCheck()
            self.calibration, self.calibration_fault = names, ""

    def received(self, lost: int | None, dropped_another: bool) -> None:
        with self._lock:
            self._counts.update(received=1, dropped=int(dropped_another))
            self._lost = None if lost is None else (self._lost or 0) + lost
            self._recent_losses.append(lost or 0)
            self._input_at = time.monotonic()

    def processed(self, figures: dict[str, float], warning: str) -> None:
        with self._lock:
            self._finish("processed")
            self._recent.append((time.monotonic(), figures))
            self._warning = warning

    def checked(self, check: SelfCheck) -> bool:
        """True if the level that is shown has risen."""
        with self._lock:
            now = time.monotonic()
            level, shown = LEVELS[check.level], LEVELS[self._shown_check(now).level]
            self._check, self._withheld = check, self._withheld + check.withheld
            if level >= shown:
                self._alarm, self._alarm_at = check, now
            return level > shown

    def averaged(self) -> None:
        """A frame that went into a capture, and has no depth of its own."""
        with self._lock:
            self._finish("processed")

    def refused(self, fault: str) -> None:
        with self._lock:
            self._finish("refused")
            self._fault, self._fault_at = fault, time.monotonic()

    def unwanted(self) -> None:
        with self._lock:
            self._finish("unwanted")

    def status(self, inputs: Inputs, stale_after_s: float) -> Status:
        with self._lock:
            now = time.monotonic()
            values = {
                "rate_hz": self._rate_hz(now),
                "input_age_s": now - self._input_at,
                **self._mean_figures(),
                **self._shown_check(now).figures,
                "withheld_frames": self._withheld,
                "frames_lost": "unknown" if self._lost is None else self._lost,
                **{f"frames_{outcome}": count for outcome, count in self._counts.items()},
                "last_refusal": self._fault,
                **self.calibration,
            }
            level, message = self._diagnose(now, inputs, stale_after_s)
            if self.device_warning:
                level, message = max(level, WARN), f"{message} {self.device_warning}"
            return Status(level, message, values)

    def _finish(self, outcome: str) -> None:
        self._counts[outcome] += 1
        self._last_outcome = outcome

    def _shown_check(self, now: float) -> SelfCheck:
        return self._alarm if now - self._alarm_at < FAULT_SHOWN_S else self._check

    def _mean_figures(self) -> dict[str, float]:
        names = self._recent[-1][1] if self._recent else ()
        return {name: fmean(figures[name] for _, figures in self._recent if name in figures) for name in names}

    def _rate_hz(self, now: float) -> float:
        """Falls towards 0 once a frame is overdue."""
        if len(self._recent) < 2:
            return 0.0
        first, last, intervals = self._recent[0][0], self._recent[-1][0], len(self._recent) - 1
        return 1 / max((last - first) / intervals, now - last)

    def _diagnose(self, now: float, inputs: Inputs, stale_after_s: float) -> tuple[bytes, str]:
        if self.calibration_fault:
            return ERROR, self.calibration_fault
        if not self.calibration:
            return WARN, f"Waiting for a calibration. {inputs.calibration_advice}"
        if now - self._fault_at < FAULT_SHOWN_S:
            return ERROR, self._fault
        check = self._shown_check(now)
        if check.level == "error":
            return ERROR, check.message
        if now - self._input_at > stale_after_s:
            return (
                WARN,
                f"Stale input: no frame on {inputs.topic} for {now - self._input_at:.0f} s. {inputs.frame_advice}",
            )
        if self._last_outcome == "refused":
            return ERROR, self._fault
        if inputs.best_effort and sum(self._recent_losses) >= RECENT_FRAMES:
            return WARN, f"Half or more of the frames on {inputs.topic} are lost. {inputs.frame_advice}"
        if check.level == "warn" or self._warning:
            return WARN, f"{check.message} {self._warning}".strip()
        state = "Idle: no output has a subscriber." if self._last_outcome == "unwanted" else "Running."
        return OK, f"{'On demand: computing for captures only.' if inputs.on_demand else state} {check.message}".strip()
