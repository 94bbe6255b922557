"""Claims tasks, keeps their leases while a handler runs, and stores how they ended."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import TYPE_CHECKING, cast

from . import _large, _signals
from ._errors import ClaimEnded, Error, Release
from ._handler import Call, Handler, Result
from ._http import insist, log, segment
from ._loops import REQUESTS, wait_for
from ._standby import Standby
from .fields import ClaimOptions, WorkOptions, check
from .replies import Claim, Task

if TYPE_CHECKING:
    from ._client import AsyncClient

CLAIM_WAIT_SECONDS = 20
HEARTBEAT_SECONDS = 2  # at most, since the reply tells of a cancellation
CLEAN_UP_SECONDS = 2  # for a stopped handler to end, and again to send how its task ended


class Pool:
    """One call of `work`. All but the handlers runs on the requests' loop."""

    def __init__(
        self,
        client: AsyncClient,
        handler: Handler,
        handler_loop: asyncio.AbstractEventLoop,
        options: WorkOptions,
    ) -> None:
        check(options, WorkOptions)
        if not callable(handler):
            raise TypeError("the handler is not callable: give a function that takes a task")
        self._client = client
        self._handler = handler
        self._handler_loop = handler_loop
        self._concurrency = options.get("concurrency", 1)
        if self._concurrency < 1:
            raise ValueError("concurrency must be at least 1")
        # What is no number must fail now, and not once a task is running.
        timeout = options.get("timeout", 3600)
        self._timeout = None if timeout is None else float(timeout)
        self._drain = float(options.get("drain", 25))
        self._stop = options.get("stop")
        self._interrupt = options.get("interrupt", True)
        self._claim_options = cast(
            ClaimOptions, {k: v for k, v in options.items() if k in ClaimOptions.__annotations__}
        )
        self._signals_before = _signals.count
        self._is_abandoned = False
        self._runs: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        with self._started() as future:
            serving = asyncio.wrap_future(future)
            try:
                await asyncio.shield(serving)
            finally:
                self._is_abandoned = True
                await asyncio.wait([serving])

    def run_blocking(self) -> None:
        with self._started() as future:
            try:
                wait_for(future)
            finally:
                self._is_abandoned = True
                future.exception()

    @contextlib.contextmanager
    def _started(self) -> Iterator[Future[None]]:
        connection = self._client._connection
        with (
            _signals.counted() if self._stop is None else contextlib.nullcontext(),
            contextlib.closing(Standby(connection.headers, connection.is_local)) as standby,
        ):
            yield REQUESTS.start(self._serve(standby))

    def _is_ending(self) -> bool:
        if self._stop is not None:
            return self._is_abandoned or self._stop.is_set()
        return self._is_abandoned or _signals.count > self._signals_before

    def _is_hurried(self) -> bool:
        return self._is_abandoned or _signals.count > self._signals_before + 1

    async def _serve(self, standby: Standby) -> None:
        claiming = asyncio.create_task(self._keep_claiming(standby))
        await _until(lambda: claiming.done() or self._is_ending())
        claiming.cancel()
        if self._runs and not self._is_hurried():
            log.warning(
                "waiting up to %g s for the running tasks: %d", self._drain, len(self._runs)
            )
        deadline = time.monotonic() + self._drain
        await _until(lambda: not self._runs or self._is_hurried() or time.monotonic() > deadline)
        for run in self._runs:
            run.cancel()
        await asyncio.wait([claiming, *self._runs])
        if not claiming.cancelled():
            claiming.result()  # raises the refusal that ended it

    async def _keep_claiming(self, standby: Standby) -> None:
        while not self._is_ending():
            if len(self._runs) >= self._concurrency:
                await asyncio.wait(self._runs, return_when=asyncio.FIRST_COMPLETED)
                continue
            asked = time.monotonic()
            claim = await insist(
                "claim a task", lambda: self._client._claim(CLAIM_WAIT_SECONDS, self._claim_options)
            )
            if claim:
                run = asyncio.create_task(self._run(claim, asked, standby))
                self._runs.add(run)
                run.add_done_callback(self._runs.discard)

    async def _run(self, claim: Claim, asked: float, standby: Standby) -> None:
        call = Call(claim.task, self._handler_loop, self._interrupt)
        url = f"{self._client._connection.url}/v1/claims/{segment(claim.claim)}/heartbeat"
        heartbeats = asyncio.create_task(self._keep_lease(claim, call))
        try:
            with standby.keeping(url, claim.lease_seconds, self._timeout):
                await self._see_through(claim, asked, call)
        except ClaimEnded as ended:
            log.warning("%s has no result from us: %s", _name(claim.task), ended)
        except Exception:  # noqa: BLE001 - the other tasks go on
            log.exception("%s is left until its lease ends", _name(claim.task))
        finally:
            heartbeats.cancel()
        if call.is_running:
            log.warning("the handler of %s keeps its place until it ends", _name(claim.task))
            await call.wait(None)

    async def _see_through(self, claim: Claim, asked: float, call: Call) -> None:
        outcome = None
        try:
            # This process may have stood still while the claim's reply lay unread.
            if time.monotonic() - asked > claim.lease_seconds / 2:
                await insist("confirm a claim", lambda: self._client.heartbeat(claim))
            outcome = await self._call_handler(call)
            await self._end_claim(claim, outcome)
        except asyncio.CancelledError:
            await self._end_quickly(claim, call, outcome)
            raise

    async def _call_handler(self, call: Call) -> Result | Release:
        try:
            call.task = await insist(
                "read a brief", lambda: _large.complete(self._client, call.task)
            )
        except Error as refusal:
            return Result(error=f"what its brief left out cannot be read: {refusal}")
        call.start(self._handler)
        await call.wait(self._timeout)
        if call.is_running and not call.is_stopped:
            call.stop()
            await call.wait(CLEAN_UP_SECONDS)
            log.warning("%s ran out of time", _name(call.task))
            return Result(error=f"the handler was stopped at its timeout of {self._timeout:g} s")
        if call.is_stopped:
            raise ClaimEnded("its handler was stopped")
        if inspect.isgenerator(call.returned) or inspect.isasyncgen(call.returned):
            return Result(error="the handler returned a generator, which nothing runs: read it")
        if call.raised is None:
            return call.returned if isinstance(call.returned, Result) else Result(call.returned)
        if isinstance(call.raised, Release):
            return call.raised
        log.error("the handler of %s failed", _name(call.task), exc_info=call.raised)
        if self._is_ending():  # the signal may have killed a program that the handler had started
            return Release(0)
        return Result(error=_describe(call.raised))

    async def _end_claim(self, claim: Claim, outcome: Result | Release) -> None:
        """What can never be sent becomes a failure, or the task would only run again."""
        refusal = await self._send(claim, outcome)
        if refusal is None:
            return
        error = f"the {type(outcome).__name__.lower()} cannot be stored: {refusal}"
        log.error("%s failed: %s", _name(claim.task), error)
        if isinstance(outcome, Result):
            refusal = await self._send(claim, Result(outcome.output, error=error))
        if refusal is not None:
            await insist("store a result", lambda: self._client.finish(claim, error=error))

    async def _send(self, claim: Claim, outcome: Result | Release) -> Exception | None:
        """Returns what refused it, if anything did."""
        client = self._client
        try:
            if isinstance(outcome, Release):
                await insist("release a task", lambda: client.release(claim, outcome.delay))
            else:
                await insist(
                    "store a result", lambda: client.finish(claim, outcome.output, **outcome.fields)
                )
        except ClaimEnded:
            raise
        except Exception as refusal:  # noqa: BLE001 - also what the result's own objects raise
            return refusal
        return None

    async def _keep_lease(self, claim: Claim, call: Call) -> None:
        """An outage stops nothing: a worker that returns gives every claim a whole lease."""
        client = self._client._without_retries()
        while True:
            await asyncio.sleep(min(claim.lease_seconds / 3, HEARTBEAT_SECONDS))
            try:
                await client.heartbeat(claim)
            except Error as error:
                # Once the token has expired, the lease ends, and another agent gets the task.
                if isinstance(error, ClaimEnded) or error.status == 401:
                    if call.is_running:
                        log.warning("stopping %s: %s", _name(claim.task), error)
                    call.stop()
                    return
                log.debug("no heartbeat for %s: %s", _name(claim.task), error)

    async def _end_quickly(
        self, claim: Claim, call: Call, outcome: Result | Release | None
    ) -> None:
        """Hands a task back, unless its handler has ended: that one must not run again."""
        if outcome is None:
            log.warning("handing %s back, as the work ends", _name(claim.task))
            call.stop()
            await call.wait(CLEAN_UP_SECONDS)
            outcome = Release(0)
        try:
            await asyncio.wait_for(self._end_claim(claim, outcome), CLEAN_UP_SECONDS)
        except ClaimEnded:
            pass
        except (Error, asyncio.TimeoutError):
            log.warning("no worker took %s back: it waits for its lease to end", _name(claim.task))


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():  # noqa: ASYNC110 - signals and other threads' events cannot wake a loop
        await asyncio.sleep(0.05)


def _name(task: Task) -> str:
    return f"task {task.id!r} of session {task.session_id!r}"


def _describe(error: BaseException) -> str:
    """Keeps the handler's frame and the innermost two, as a brief quotes it. The log has all."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    described = traceback.TracebackException(type(error), error, frames)
    del described.stack[1:-2]
    return "".join(described.format(chain=False))
