"""The hand-over from a node's callbacks to its worker."""

from threading import Condition
from typing import Any


class Mailbox:
    """Holds the newest item of each kind, so that neither memory nor delay can build up."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._items: dict[str, Any] = {}

    def put(self, kind: str, item: Any) -> bool:
        """True if that displaced an item that was never taken."""
        with self._changed:
            displaced = kind in self._items
            self._items[kind] = item
            self._changed.notify()
        return displaced

    def take(self, *kinds: str) -> tuple[str, Any]:
        """Waits for any of `kinds`. The earlier named goes first."""
        with self._changed:
            self._changed.wait_for(lambda: self._items.keys() & kinds)
            kind = next(kind for kind in kinds if kind in self._items)
            return kind, self._items.pop(kind)
