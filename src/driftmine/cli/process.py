"""What concerns the process and not one command: a quick start, Ctrl-C, and a quick exit."""

import gc
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED = 128 + signal.SIGINT

_GRACE = 1.0  # the seconds that Ctrl-C leaves for tidying up


def main() -> None:
    """Run the command that the process was started with, and exit."""
    # Imports make a great many objects and no garbage, and we do no linear algebra.
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    threading.Thread(target=_enforce_interrupt, args=_signal_sockets(), daemon=True).start()
    try:
        from driftmine.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = INTERRUPTED
    gc.freeze()  # or else Python would collect all of Numba on its way out
    sys.exit(status)


@contextmanager
def unwinding_if_ended(by: signal.Signals = signal.SIGTERM) -> Iterator[None]:
    """Let a signal raise `SystemExit`, so that temporary files are removed."""
    earlier = signal.signal(by, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(by, earlier)


def _signal_sockets() -> tuple[socket.socket, socket.socket]:
    """The first gets the number of each signal at once, even while Python cannot handle it."""
    signals, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.fileno())
    return signals, sender


def _enforce_interrupt(signals: socket.socket, sender: socket.socket) -> None:
    """End the process soon after Ctrl-C, which the compiler may delay or swallow.

    A command that sets a handler of its own decides for itself when to stop.
    """
    with signals, sender:
        while received := signals.recv(1):
            unhandled = signal.getsignal(signal.SIGINT) is signal.default_int_handler
            if received[0] == signal.SIGINT and unhandled:
                time.sleep(_GRACE)
                os._exit(INTERRUPTED)
