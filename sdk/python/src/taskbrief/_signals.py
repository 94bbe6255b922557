"""Counts SIGINT and SIGTERM while any `work` runs on the main thread."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

count = 0
_listeners = 0
_previous: dict[int, Any] = {}


@contextlib.contextmanager
def counted() -> Iterator[None]:
    global _listeners
    if threading.current_thread() is not threading.main_thread():  # only it may set a handler
        yield
        return
    if not _previous:
        for number in (signal.SIGINT, signal.SIGTERM):
            # One that C code has set could not be restored.
            if signal.getsignal(number) is not None:
                _previous[number] = signal.signal(number, _count)
    _listeners += 1
    try:
        yield
    finally:
        _listeners -= 1
        if not _listeners:
            _restore()


def _count(number: int, frame: FrameType | None) -> None:
    global count
    count += 1
    # A server around us must still shut down. SIGINT's usual handlers would cut the drain short.
    if number == signal.SIGTERM and callable(previous := _previous.get(number)):
        previous(number, frame)


def _restore() -> None:
    global _listeners
    _listeners = 0
    while _previous:
        signal.signal(*_previous.popitem())


if hasattr(os, "register_at_fork"):
    # A process that a handler forks, as multiprocessing does, must still die of SIGTERM.
    os.register_at_fork(after_in_child=_restore)
