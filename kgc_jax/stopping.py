"""Ending a job on SIGTERM or Ctrl-C, soon enough for a scheduler and with its work saved."""

import contextlib
import os
import signal
import socket
import threading
from collections.abc import Iterator
from types import SimpleNamespace

REQUEUE = 75
"""The exit status of a job that was stopped and can be resumed: EX_TEMPFAIL."""

GRACE_SECONDS = 27.0

_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_state = SimpleNamespace(asked=False, deferred=False)


class Stopped(BaseException):
    """`together` if all processes of the job raise it at the same point."""

    def __init__(self, together: bool) -> None:
        self.together = together


def asked() -> bool:
    return _state.asked


@contextlib.contextmanager
def listening() -> Iterator[None]:
    """In here a signal raises `Stopped` at once, unless that is `deferred`."""

    def handle(*_: object) -> None:
        repeated, _state.asked = _state.asked, True
        if not (repeated or _state.deferred):
            raise Stopped(together=False)

    before = {number: signal.signal(number, handle) for number in _SIGNALS}
    try:
        with _deadline():
            yield
    finally:
        _state.asked = False
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """In here a signal is only noted, and the code stops itself where its state is whole."""
    _state.deferred = True
    try:
        yield
    finally:
        _state.deferred = False


@contextlib.contextmanager
def _deadline() -> Iterator[None]:
    """Python runs no handler while XLA compiles or computes, so a thread ends a job that is slow to stop.
    That is as safe as SIGKILL: only the steps since the last checkpoint are lost."""
    ours, pythons = socket.socketpair()
    done = threading.Event()

    def watch() -> None:
        while (number := ours.recv(1)) and number[0] not in _SIGNALS:
            pass
        if not done.wait(GRACE_SECONDS):
            os.write(2, b"Stopped without time to save. The same command resumes from the last checkpoint.\n")
            os._exit(REQUEUE)

    pythons.setblocking(False)
    before = signal.set_wakeup_fd(pythons.fileno())
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        signal.set_wakeup_fd(before)
        pythons.close()
        watcher.join()
        ours.close()
