"""Calls a user's handler, plain or async, and stops it."""

from __future__ import annotations

import asyncio
import contextvars
import ctypes
import inspect
import threading
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from ._errors import Cancelled
from .fields import ResultFields, check
from .replies import Task

if TYPE_CHECKING:
    from typing_extensions import Unpack

Handler = Callable[[Task], object]


class Result:
    """What a handler returns to give more than an output, such as a `value` or an `error`."""

    def __init__(self, output: object = None, **fields: Unpack[ResultFields]) -> None:
        check(fields, ResultFields)
        self.output = output
        self.fields = fields


class Call:
    """One call of a handler. It is made on a thread, and what is async moves to `loop` from there.

    So a plain function that returns a coroutine, such as a lambda, works as an async one does.
    """

    def __init__(self, task: Task, loop: asyncio.AbstractEventLoop, interrupt: bool) -> None:
        self.task = task
        self.is_stopped = False
        self.returned: object = None
        self.raised: BaseException | None = None
        self._ended: asyncio.Future[None] | None = None
        self._loop = loop
        self._may_interrupt = interrupt
        self._lock = threading.Lock()
        self._interrupt: Callable[[], object] | None = None

    @property
    def is_running(self) -> bool:
        return self._ended is not None and not self._ended.done()

    def start(self, handler: Handler) -> None:
        ended = asyncio.get_running_loop().create_future()
        context = contextvars.copy_context()
        context.run(CURRENT.set, self)
        # A daemon, so that one which cannot be stopped does not keep the process alive.
        threading.Thread(target=context.run, args=(self._run, handler, ended), daemon=True).start()
        self._ended = ended

    async def wait(self, timeout: float | None) -> None:
        if self._ended:
            await asyncio.wait([self._ended], timeout=timeout)

    def stop(self) -> None:
        with self._lock:
            if self.is_stopped:
                return
            self.is_stopped = True
            if self._interrupt:
                self._interrupt()

    def _run(self, handler: Handler, ended: asyncio.Future[None]) -> None:
        try:
            self._call(handler)
            if inspect.isawaitable(self.returned):
                asyncio.run_coroutine_threadsafe(self._await(self.returned), self._loop).result()
        except BaseException as error:  # noqa: BLE001 - the task fails with it
            self.raised = error
        if self.raised and inspect.iscoroutine(self.returned):
            self.returned.close()  # it was stopped before it began
        ended.get_loop().call_soon_threadsafe(ended.set_result, None)

    def _call(self, handler: Handler) -> None:
        thread = ctypes.c_ulong(threading.get_ident())

        def interrupt() -> None:
            if self._may_interrupt:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Cancelled))

        try:
            self._stop_with(interrupt)
            self.returned = handler(self.task)
        finally:
            self._stop_with(None)

    async def _await(self, awaitable: Awaitable[object]) -> None:
        running = asyncio.current_task()
        assert running
        try:
            self._stop_with(lambda: self._loop.call_soon_threadsafe(running.cancel))
            self.returned = await awaitable
        except BaseException as error:  # noqa: BLE001 - SystemExit would otherwise end the loop
            self.raised = error
        finally:
            with self._lock:
                self._interrupt = None

    def _stop_with(self, interrupt: Callable[[], object] | None) -> None:
        with self._lock:
            self._interrupt = interrupt
            if self.is_stopped:
                raise Cancelled


CURRENT = contextvars.ContextVar[Call | None]("taskbrief_call", default=None)


def is_cancelled() -> bool:
    """Tells a handler whether it is to stop, also where it cannot be interrupted."""
    call = CURRENT.get()
    return call is not None and call.is_stopped
