"""Every call, written once. The blocking client is made from this one."""

from __future__ import annotations

import asyncio
import copy
import hashlib
import os
import socket
import time
import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

from . import _graph, _large, _work
from ._errors import Error, NotFound, WaitTimeout
from ._handler import Handler
from ._http import REPLY_SECONDS, Connection, insist, log, segment
from ._json import encode
from .fields import (
    ClaimOptions,
    KnowledgeFields,
    ListOptions,
    ReportFields,
    ResultFields,
    SearchOptions,
    TaskFields,
    WorkOptions,
    check,
)
from .replies import (
    Claim,
    Document,
    Finished,
    Forgotten,
    Found,
    Learnings,
    Listed,
    Receipt,
    Status,
    Task,
    TaskState,
)

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

T = TypeVar("T")
Body = dict[str, Any]

DEFAULT_URL = "http://127.0.0.1:8090"
MAX_IDS = 1000  # for more, the whole graph is read
BRIEF_SECONDS = 3  # a task that still has no stored brief is taken to have lost it to expiry
ANSWER_SECONDS = 30  # the longest that a worker holds a request for an answer


class AsyncClient:
    """Calls a worker that was started with `--api`, from any event loop.

    `token` is the API's token, if it has one. A call that finds no worker is tried again for
    `retry_for` seconds: by default 30, or 3 until a worker has answered.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        session: str | None = None,
        *,
        token: str | None = None,
        retry_for: float | None = None,
    ) -> None:
        self.session = session
        self._retry_for = retry_for
        self._connection = Connection(url, token)

    def in_session(self, session: str) -> Self:
        """Returns a client for another session, which shares this one's connections."""
        other = copy.copy(self)
        other.session = session
        return other

    async def close(self) -> None:
        await self._connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    # Events

    async def remember(self, content: str = "", **fields: Unpack[KnowledgeFields]) -> Receipt:
        """Stores a note, or a document of another `kind`, of any length."""
        check(fields, KnowledgeFields)
        body: Body = {**fields, "content": content}
        try:
            return await self._store("knowledge", body)
        except Error as error:
            if error.code != "too_large" or "part" in fields:
                raise
        body.setdefault("id", hashlib.sha256(encode(body)).hexdigest()[:32])
        first, *parts = _large.split(body)
        receipt = await self._store("knowledge", first)
        for part in parts:
            receipt = await self._store("knowledge", part)
        return receipt

    async def submit(
        self, id: str, subject: str = "", description: str = "", **fields: Unpack[TaskFields]
    ) -> Receipt:
        """Stores a task. It waits for those in `depends_on`, unless it is told not to."""
        return await self._submit(_task_of(id, subject, description, fields))

    async def report(
        self, task_id: str, output: object = None, **fields: Unpack[ReportFields]
    ) -> Receipt:
        """Stores how a task ended that was not claimed. With an `error`, it is a failure."""
        check(fields, ReportFields)
        body = {**fields, "task_id": task_id}
        return await _large.store_result(
            self, task_id, output, body, lambda b: self._store("results", b)
        )

    async def forget(self, id: str, *, kind: str | None = None, erase: bool = False) -> Forgotten:
        """Removes a document, and waits until that is done. `erase` also removes its bytes."""
        return await self._forget({"id": id, "kind": kind, "erase": erase})

    async def forget_all(self, *, erase: bool = False) -> Forgotten:
        """Removes the whole session, as `forget` does a document."""
        return await self._forget({"all": True, "erase": erase})

    async def cancel(self, id: str, reason: str = "") -> bool:
        """Stops a task, and skips those that wait for it. Returns False if it had ended."""
        sent = None
        for _ in range(10):
            state = await self._state_of(id)
            if state.ended:
                return state.result_seq == sent
            # Tied to this run, the cancellation cannot replace a result that comes just before it.
            body = {"task_id": id, "status": "cancelled", "error": reason}
            sent = (await self._store(f"results?run={state.seq}", body)).seq
        raise Error(f"{id!r} keeps being published again: stop its publisher first", "busy")

    async def rework(self, id: str, reason: str) -> Receipt:
        """Runs an ended task again, with its last output and the reason in its brief."""
        state = await self._state_of(id)
        if not state.ended and state.state != "retrying":
            raise Error(f"{id!r} is {state.state}: wait for it, or cancel it first", "not_ended")
        task = await self._read_task(id)
        task.pop("brief", None)
        attempt = max(state.attempt, 1)
        output = (await self.result(id)).content if state.result_seq else ""
        await self.report(
            id, output, status="sent back", error=reason, attempt=attempt, final=False
        )
        return await self._store("tasks", {**task, "attempt": attempt + 1})

    # Queries

    async def enrich(
        self,
        subject: str = "",
        description: str = "",
        *,
        id: str = "",
        **fields: Unpack[TaskFields],
    ) -> Task:
        """Returns a task with the brief that it would get now, and stores nothing."""
        body = _task_of(id or uuid.uuid4().hex, subject, description, fields)
        return await _large.complete(self, Task(await self._ask("enrich", body)))

    async def ready(self, id: str, *, timeout: float | None = None) -> Task:
        """Waits until a submitted task has its brief, and returns it. That claims nothing.

        If its brief has expired, it gets a new one.
        """
        due = time.monotonic() + BRIEF_SECONDS

        async def look() -> Task | str:
            nonlocal due
            state = await self._state_of(id)
            if state.state == "rejected":
                raise Error(f"a worker rejected {id!r}: `publisher rejected` says why", "rejected")
            if state.state == "waiting":
                due = time.monotonic() + BRIEF_SECONDS
                return _graph.describe([state])
            task = await self._read_task(id)
            if "brief" in task:
                return await _large.complete(self, task)
            if time.monotonic() > due:
                return await _large.complete(self, Task(await self._ask("enrich", task)))
            return f"{id!r} has no brief yet"

        return await _poll(look, timeout)

    async def search(
        self, query: str, *, scopes: Sequence[str] = (), **options: Unpack[SearchOptions]
    ) -> Found:
        """Finds documents, each with the passage that matches best."""
        check(options, SearchOptions)
        return Found(await self._ask("search", {**options, "query": query, "scopes": scopes}))

    async def learnings(
        self, keywords: Sequence[str] = (), *, scopes: Sequence[str] = ()
    ) -> Learnings:
        """Finds lessons by their keywords, or lists them all."""
        return Learnings(await self._ask("learnings", {"keywords": keywords, "scopes": scopes}))

    async def get(self, id: str, kind: str = "knowledge") -> Document:
        """Returns a whole document, with secrets redacted, or raises `NotFound`."""
        key = {"id": id, "kind": kind}
        for _ in range(10):
            parts = [Document(await self._ask("get", key))]
            for number in range(2, parts[0].get("parts", 1) + 1):
                parts.append(Document(await self._ask("get", {**key, "part": number})))
            if all(part.seq == parts[0].seq for part in parts):
                return _large.join(parts)
        raise Error(f"{id!r} keeps changing while it is read: try again later", "busy")

    async def result(self, id: str) -> Document:
        """Returns a task's result: its output and error as `content`, and its `value`."""
        return await self.get(id, "result")

    async def documents(self, **options: Unpack[ListOptions]) -> list[Listed]:
        """Lists what the session holds, without the texts."""
        check(options, ListOptions)
        return [Listed(item) for item in await self._ask_all("list", {**options}, "documents")]

    async def status(self) -> Status:
        """Describes the workers, the queues and all sessions."""
        status = Status(await self._request("status?limit=1000", None))
        while after := status.pop("next", None):
            page = await self._request(f"status?limit=1000&after={segment(after)}", None)
            status = Status(page, sessions=status["sessions"] + page["sessions"])
        return status

    # Graphs

    async def graph(self, ids: Iterable[str] | None = None) -> dict[str, TaskState]:
        """Returns how the session's tasks stand, or those of `ids` that it has."""
        wanted = None if ids is None else _distinct(ids)
        body = {"ids": wanted} if wanted and len(wanted) <= MAX_IDS else {}
        tasks = map(TaskState, await self._ask_all("graph", body, "tasks"))
        states = {task.id: task for task in tasks if task.state != "unknown"}
        return states if wanted is None else {id: states[id] for id in wanted if id in states}

    async def submit_graph(
        self, tasks: Iterable[Mapping[str, Any]], *, existing: _graph.Existing = "refuse"
    ) -> list[str]:
        """Checks tasks that depend on each other, stores them, and returns their ids.

        `existing` says what becomes of a task that the session has already: the graph is refused,
        the task is kept as it is, or it runs again.
        """
        ordered = _graph.in_order(tasks)
        encode(ordered)  # a task that is not JSON must not leave half of the graph stored
        named = [id for task in ordered for id in (task.id, *task.depends_on)]
        for task in _graph.to_publish(ordered, await self.graph(named), existing):
            await self._submit(task)
        return [task.id for task in ordered]

    async def wait(
        self, ids: Iterable[str] | None = None, *, timeout: float | None = None
    ) -> dict[str, TaskState]:
        """Waits until these tasks have ended, well or not, and returns how.

        Without `ids` it waits for all of the session's, also those that are added meanwhile.
        """
        wanted = None if ids is None else _distinct(ids)

        async def look() -> dict[str, TaskState] | str:
            states = await self.graph(wanted)
            for id in wanted or ():
                if id not in states:
                    raise self._no_such_task(id)
            return _graph.describe(list(states.values())) or states

        return await _poll(look, timeout)

    # Queues

    async def work(self, handler: Handler, **options: Unpack[WorkOptions]) -> None:
        """Claims tasks and calls the handler with each, until SIGINT or SIGTERM.

        The handler may be plain or async. It returns its output or a `Result`, and fails by
        raising. A client without a session takes the tasks of every session.
        """
        await _work.Pool(self, handler, asyncio.get_running_loop(), options).run()

    async def claim(self, *, wait: float = 0, **options: Unpack[ClaimOptions]) -> Claim | None:
        """Takes a task, if one comes within `wait` seconds. You then send its heartbeats."""
        claim = await self._claim(wait, options)
        if claim:
            claim["task"] = await _large.complete(self, claim.task)
        return claim

    async def heartbeat(self, claim: Claim) -> None:
        """Starts the lease again, or raises `ClaimEnded`."""
        await self._request(f"claims/{segment(claim.claim)}/heartbeat", {})

    async def finish(
        self, claim: Claim, output: object = None, **fields: Unpack[ResultFields]
    ) -> Finished:
        """Stores a claimed task's result, or raises `ClaimEnded`."""
        check(fields, ResultFields)

        async def send(body: Body) -> Finished:
            try:
                finished = await self._request(f"claims/{segment(claim.claim)}/result", body)
            except Error as error:
                if error.code == "too_large":
                    await self.heartbeat(claim)  # no document may follow a cancellation
                raise
            return Finished(_logged(finished))

        session = self.in_session(claim.task.session_id)
        return await _large.store_result(session, claim.task.id, output, {**fields}, send)

    async def release(self, claim: Claim, delay: float | timedelta = 0) -> None:
        """Gives a task back without using an attempt. It is handed out again after `delay`."""
        if isinstance(delay, timedelta):
            delay = delay.total_seconds()
        if isinstance(delay, int | float):
            delay = max(delay, 0)  # the time until a limit is reset may have passed
        await self._request(f"claims/{segment(claim.claim)}/release", {"delay": delay})

    # What the calls share

    def _without_retries(self) -> Self:
        other = copy.copy(self)
        other._retry_for = 0
        return other

    def _path(self, route: str) -> str:
        if not self.session:
            raise ValueError("this call needs a session: use Client(session=...) or in_session()")
        if self.session == "/":  # Go's router takes it for a trailing slash, however it is escaped
            raise Error("HTTP cannot name the session '/': use another id", "invalid_session")
        return f"sessions/{segment(self.session)}/{route}"

    async def _request(
        self, path: str, body: Body | None, *, is_event: bool = False, wait: float = 0
    ) -> Body:
        return await self._connection.request(
            path, body, retry_for=self._retry_for, is_event=is_event, timeout=wait + REPLY_SECONDS
        )

    async def _store(self, route: str, body: Body) -> Receipt:
        return Receipt(_logged(await self._request(self._path(route), body, is_event=True)))

    async def _ask(self, route: str, body: Body) -> Body:
        return await self._request(self._path(route), body)

    async def _ask_all(self, route: str, body: Body, field: str) -> list[Body]:
        page = await self._ask(route, body)
        items = list(page[field])
        while page.get("next"):
            page = await self._ask(route, {**body, "after": page["next"]})
            items += page[field]
        return items

    async def _submit(self, task: Task) -> Receipt:
        if task.depends_on and task._field("wait_for_dependencies") is None:
            task = Task(task, wait_for_dependencies=True)
        return await self._store("tasks", task)

    async def _forget(self, body: Body) -> Forgotten:
        path = self._path("forget?wait=true")
        report = Forgotten(await self._request(path, body, is_event=True, wait=ANSWER_SECONDS))
        for remark in report.not_erased:
            log.warning("not erased: %s", remark.message)
        return report

    async def _claim(self, wait: float, options: ClaimOptions) -> Claim | None:
        check(options, ClaimOptions)
        if self.session == "":  # as from a variable that is not set; a worker would read it as any
            raise ValueError("the session is empty: name one, or pass None for every session")
        agent = f"{socket.gethostname()}-{os.getpid()}"
        body = {"agent": agent, **options, "session": self.session, "wait": wait}
        return Claim(await self._request("claims", body, wait=wait)) or None

    async def _read_task(self, id: str) -> Task:
        return Task(await self._request(self._path(f"task?id={quote(id, safe='')}"), None))

    async def _state_of(self, id: str) -> TaskState:
        state = (await self.graph([id])).get(id)
        if not state or not state.seq:
            raise self._no_such_task(id)
        return state

    def _no_such_task(self, id: str) -> NotFound:
        message = f"the session {self.session!r} has no task {id!r}: check the id and the session"
        return NotFound(message, "not_found")


def _task_of(id: str, subject: str, description: str, fields: TaskFields) -> Task:
    check(fields, TaskFields)
    task = Task(fields.get("extra", {}), **fields, id=id)
    task.pop("extra", None)
    texts = {"subject": subject, "description": description}
    return Task(task, **{name: text for name, text in texts.items() if text})


def _distinct(ids: Iterable[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else list(dict.fromkeys(ids))


def _logged(receipt: Body) -> Body:
    for remark in Receipt(receipt).warnings:
        log.warning("%s", remark.message)
    return receipt


async def _poll(look: Callable[[], Awaitable[T | str]], timeout: float | None) -> T:
    """Repeats a look, also through an outage, for as long as it returns why it has no answer."""
    reason = "no worker has answered"

    async def repeat() -> T:
        nonlocal reason
        pause = 0.01
        while True:
            started = time.monotonic()
            answer = await insist("read the graph", look)
            if not isinstance(answer, str):
                return answer
            reason = answer
            # A large graph is read less often, to leave the worker its time.
            await asyncio.sleep(max(pause, min(4 * (time.monotonic() - started), 2)))
            pause = min(pause * 1.5, 0.5)

    try:
        return await asyncio.wait_for(repeat(), timeout)
    except asyncio.TimeoutError:
        raise WaitTimeout(f"after {timeout:g} s, {reason}", "wait_timeout") from None
