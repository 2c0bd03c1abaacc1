"""The life of a node's process: one message for bad input, and exit status 0 on Ctrl-C.

Nothing slow is imported at the top, since Ctrl-C gives a traceback until `run` has begun.
"""

import importlib
import os
import signal
import sys
from typing import NoReturn

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run(name: str) -> NoReturn:
    """Spin the node that `synlf_ros.<name>.create` makes."""
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))  # the imports take seconds, and leave nothing to put away
    from synlf_core.errors import is_out_of_memory
    from synlf_core.io.process import tune_process
    from synlf_ros.faults import OUT_OF_MEMORY

    try:
        tune_process()
        create = importlib.import_module(f"synlf_ros.{name}").create
        from synlf_ros.spinning import spin

        # rclpy's own handlers would close the context under a frame in progress.
        received: list[int] = []
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda number, _: received.append(number))
        status = spin(name, create, stopped=lambda: bool(received))
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        print(f"[FATAL] [{name}]: {OUT_OF_MEMORY}", file=sys.stderr)
        status = 1
    # Python's own exit would abort around a frame that is still in torch, and a second Ctrl-C would kill it.
    sys.stdout.flush()
    os._exit(status)
