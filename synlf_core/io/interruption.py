"""Ctrl-C at a moment of our choosing, so that nothing is half written."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

EXIT_INTERRUPTED = 130


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """An event that Ctrl-C, `kill` or a closed terminal sets, in place of ending the process."""
    stop = threading.Event()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        heeded = []
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in heeded}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
