"""Finds the message on one topic that belongs with a frame on another."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from synlf_core.bags.reader import BagReader, Record
from synlf_core.bags.types import stamp_ns
from synlf_core.errors import SynLFError


class StampIndex:
    """Holds only the topic's times, so its messages may be recorded any while before or after their frames.

    It needs a reader of its own.
    """

    def __init__(self, bag: BagReader, topic: str) -> None:
        self._bag, self.topic = bag, topic
        times = [(stamp_ns(message), recorded_ns) for recorded_ns, message in self._messages(bag.records([topic]))]
        self._stamps_ns, self._recorded_ns = np.array(times, np.int64).reshape(-1, 2).T
        self._stream: Iterator[tuple[int, Any]] = iter(())
        self._position_ns = np.inf

    def nearest(self, frame_stamp_ns: int, frame_recorded_ns: int, max_gap_ns: float) -> Any | None:
        gaps_ns = np.abs(self._stamps_ns - frame_stamp_ns)
        if not (gaps_ns <= max_gap_ns).any():
            return None
        equals = np.flatnonzero(gaps_ns == gaps_ns.min())  # stamps repeat where time jumped back
        index = equals[np.abs(self._recorded_ns[equals] - frame_recorded_ns).argmin()]
        wanted_ns = int(self._recorded_ns[index])
        if wanted_ns <= self._position_ns:
            self._stream = self._messages(self._bag.records([self.topic], wanted_ns))
        self._position_ns = wanted_ns
        return next(m for at_ns, m in self._stream if at_ns == wanted_ns and stamp_ns(m) == self._stamps_ns[index])

    @staticmethod
    def _messages(records: Iterator[Record]) -> Iterator[tuple[int, Any]]:
        for record in records:
            with suppress(SynLFError):  # a damaged message leaves its frame unpaired
                yield record.recorded_ns, record.message()
