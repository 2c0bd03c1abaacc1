"""The depth node's record of its recent frames, and the diagnosis that follows from it."""

import time
from collections import Counter, deque
from statistics import fmean
from threading import Lock

from synlf_ros.reporting import ERROR, OK, WARN, Status

RECENT_FRAMES = 10
FAULT_SHOWN_S = 2.0  # long enough for one bad frame among good ones to be seen
COUNTS = ("lost", "received", "processed", "dropped", "refused", "unwanted")


class Health:
    def __init__(self) -> None:
        self.calibration: dict[str, str] = {}
        self.calibration_fault = ""
        self._lock = Lock()
        self._counts = Counter(dict.fromkeys(COUNTS, 0))
        self._recent: deque[tuple[float, dict[str, float]]] = deque(maxlen=RECENT_FRAMES)
        self._input_at = time.monotonic()
        self._last_outcome, self._fault, self._fault_at = "", "", -FAULT_SHOWN_S
        self._warning = ""

    def received(self, lost: int, dropped_another: bool) -> None:
        with self._lock:
            self._counts.update(lost=lost, received=1, dropped=int(dropped_another))
            self._input_at = time.monotonic()

    def processed(self, figures: dict[str, float], warning: str) -> None:
        with self._lock:
            self._finish("processed")
            self._recent.append((time.monotonic(), figures))
            self._warning = warning

    def refused(self, fault: str) -> None:
        with self._lock:
            self._finish("refused")
            self._fault, self._fault_at = fault, time.monotonic()

    def unwanted(self) -> None:
        with self._lock:
            self._finish("unwanted")

    def status(self, topic: str, stale_after_s: float) -> Status:
        with self._lock:
            now = time.monotonic()
            values = {
                "rate_hz": self._rate_hz(now),
                "input_age_s": now - self._input_at,
                **self._mean_figures(),
                **{f"frames_{outcome}": count for outcome, count in self._counts.items()},
                "last_refusal": self._fault,
                **self.calibration,
            }
            return Status(*self._diagnose(now, topic, stale_after_s), values)

    def _finish(self, outcome: str) -> None:
        self._counts[outcome] += 1
        self._last_outcome = outcome

    def _mean_figures(self) -> dict[str, float]:
        names = self._recent[-1][1] if self._recent else ()
        return {name: fmean(figures[name] for _, figures in self._recent if name in figures) for name in names}

    def _rate_hz(self, now: float) -> float:
        """Falls towards 0 once a frame is overdue."""
        if len(self._recent) < 2:
            return 0.0
        first, last, intervals = self._recent[0][0], self._recent[-1][0], len(self._recent) - 1
        return 1 / max((last - first) / intervals, now - last)

    def _diagnose(self, now: float, topic: str, stale_after_s: float) -> tuple[bytes, str]:
        if self.calibration_fault:
            return ERROR, self.calibration_fault
        if not self.calibration:
            return WARN, "Waiting for a calibration. Start calibration_node in this namespace."
        if now - self._fault_at < FAULT_SHOWN_S:
            return ERROR, self._fault
        if now - self._input_at > stale_after_s:
            return WARN, f"Stale input: no frame on {topic} for {now - self._input_at:.0f} s."
        if self._last_outcome == "refused":
            return ERROR, self._fault
        if self._warning:
            return WARN, self._warning
        return OK, "Idle: no output has a subscriber." if self._last_outcome == "unwanted" else "Running."
