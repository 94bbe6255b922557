"""Event loops on threads of their own.

All requests run on one of them. So a client serves any thread and any event loop, the blocking
client needs no code of its own, and no handler can hold up a heartbeat by blocking its loop.
"""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class _ThreadEach(ThreadPoolExecutor):
    """Looks up host names also after the main thread has ended, when a pool refuses all work."""

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*args, **kwargs))
                except BaseException as error:  # noqa: BLE001 - the future's owner gets it
                    future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future


class LoopThread:
    """Starts at its first use, and again in a forked process, which has none of our threads."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._loop.set_default_executor(_ThreadEach())
                threading.Thread(target=self._loop.run_forever, name=self.name, daemon=True).start()
            return self._loop

    def start(self, call: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(call, self.loop)

    async def run(self, call: Coroutine[Any, Any, T]) -> T:
        if asyncio.get_running_loop() is self._loop:
            return await call
        return await asyncio.wrap_future(self.start(call))

    def run_blocking(self, call: Coroutine[Any, Any, T]) -> T:
        future = self.start(call)
        try:
            return wait_for(future)
        finally:
            future.cancel()


def wait_for(future: Future[T]) -> T:
    """Waits in short steps, since a thread gets `Cancelled` only between two of them."""
    done = threading.Lock()  # unlike an Event, it is whole wherever an exception strikes
    done.acquire()
    future.add_done_callback(lambda _: done.release())
    while not done.acquire(timeout=0.1):
        pass
    return future.result()


REQUESTS = LoopThread("taskbrief-requests")
HANDLERS = LoopThread("taskbrief-handlers")
"""Runs the async handlers of a blocking client."""
