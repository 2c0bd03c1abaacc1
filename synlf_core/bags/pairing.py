"""Finds the message on one topic that belongs with a frame on another."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from synlf_core.bags.reader import BagReader
from synlf_core.errors import SynLFError
from synlf_core.messages.typestore import stamp_ns


def sound_messages(bag: BagReader, topic: str, from_ns: int | None = None) -> Iterator[tuple[int, Any]]:
    """Each with its time of recording. A damaged message leaves its frame unpaired."""
    for record in bag.records([topic], from_ns):
        with suppress(SynLFError):
            yield record.recorded_ns, record.message()


class StampIndex:
    """Holds only the topic's times, so its messages may be recorded any while before or after their frames.

    It needs a reader of its own.
    """

    def __init__(self, bag: BagReader, topic: str) -> None:
        self._bag, self.topic = bag, topic
        times = [(stamp_ns(message), recorded_ns) for recorded_ns, message in sound_messages(bag, topic)]
        self._stamps_ns, self._recorded_ns = np.array(times, np.int64).reshape(-1, 2).T
        self._stream: Iterator[tuple[int, Any]] = iter(())
        self._last: tuple[tuple[int, int] | None, Any] = None, None

    def nearest(self, frame_stamp_ns: int, frame_recorded_ns: int, max_gap_ns: float) -> Any | None:
        gaps_ns = np.abs(self._stamps_ns - frame_stamp_ns)
        if not (gaps_ns <= max_gap_ns).any():
            return None
        equals = np.flatnonzero(gaps_ns == gaps_ns.min())  # stamps repeat where time jumped back
        index = equals[np.abs(self._recorded_ns[equals] - frame_recorded_ns).argmin()]
        wanted = int(self._recorded_ns[index]), int(self._stamps_ns[index])
        if wanted != self._last[0]:
            self._last = wanted, self._read(*wanted)
        return self._last[1]

    def in_force(self, frame_stamp_ns: int, frame_recorded_ns: int) -> Any | None:
        """The last that is stamped no later than the frame, or else the first: a setting may be published only once."""
        earlier_ns = self._stamps_ns[self._stamps_ns <= frame_stamp_ns]
        return self.nearest(int(earlier_ns.max()) if earlier_ns.size else frame_stamp_ns, frame_recorded_ns, np.inf)

    def _read(self, wanted_recorded_ns: int, wanted_stamp_ns: int) -> Any:
        """Reads on if it can, because starting anew takes a pass over a bag that has no index."""
        for recorded_ns, message in self._stream:
            if (recorded_ns, stamp_ns(message)) == (wanted_recorded_ns, wanted_stamp_ns):
                return message
            if recorded_ns > wanted_recorded_ns:
                break
        self._stream = sound_messages(self._bag, self.topic, wanted_recorded_ns)
        return next(m for at_ns, m in self._stream if (at_ns, stamp_ns(m)) == (wanted_recorded_ns, wanted_stamp_ns))
