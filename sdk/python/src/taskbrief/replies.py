"""What the calls return: a worker's JSON, as dicts whose known fields are also typed attributes.

An attribute whose field the worker left out is empty. A field that is not named here, such as one
of your own or one of a later release, is read as in any dict.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, get_args, get_origin, get_type_hints


class Reply(dict[str, Any]):
    if not TYPE_CHECKING:  # or a type checker would accept any attribute

        def __getattr__(self, name: str) -> Any:
            types = _types_of(type(self))
            if name in types:
                return _convert(self._field(name), types[name])
            if name in self:
                return self[name]
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")

    def _field(self, name: str) -> Any:
        return self.get(name)


_types_of = functools.cache(get_type_hints)


def _convert(value: Any, wanted: Any) -> Any:
    if wanted is Any:
        return value
    if get_origin(wanted) is list:
        items = value if isinstance(value, list) else [value]
        return [_convert(item, get_args(wanted)[0]) for item in items if item not in (None, "")]
    try:
        return wanted() if value is None else wanted(value)
    except (TypeError, ValueError):  # a task comes back with the fields that a worker ignored
        return wanted()


class Remark(Reply):
    """A warning: something went wrong, and did not stop the call."""

    code: str
    message: str


class Receipt(Reply):
    seq: int
    duplicate: bool
    warnings: list[Remark]


class Finished(Reply):
    seq: int
    final: bool
    warnings: list[Remark]


class Forgotten(Reply):
    seq: int
    briefed: list[str]
    briefed_omitted: int
    erased: int
    not_erased: list[Remark]


class Hit(Reply):
    id: str
    kind: str
    title: str
    score: float
    via: str
    time: str
    seq: int
    failed: bool
    agent: str
    files: list[str]
    supersedes: list[str]
    path: str
    start_line: int
    end_line: int
    name: str
    truncated: bool
    scope: str
    snippet: str
    points: int


class Place(Reply):
    """A declaration in which the work is likely to be."""

    path: str
    name: str
    parent: str
    start_line: int
    end_line: int
    score: float
    scope: str


class Brief(Reply):
    seq: int
    context: str
    prompt: str
    keywords: list[str]
    hits: list[Hit]
    places: list[Place]
    pinned: list[Hit]
    restored: list[Hit]
    results: list[Hit]
    notice: str
    inputs: dict[str, Any]
    missing: list[str]
    unread: list[str]
    blocked: list[str]
    omitted: list[str]
    tokens: int
    degraded: bool
    warnings: list[Remark]


class Task(Reply):
    """A task as it was published, with its brief."""

    id: str
    session_id: str
    subject: str
    description: str
    role: str
    depends_on: list[str]
    attempt: int
    queue: str
    scopes: list[str]
    tags: list[str]
    brief: Brief

    @property
    def prompt(self) -> str:
        """The role instruction, the context and the task, ready for a model."""
        return self.brief.prompt

    @property
    def inputs(self) -> dict[str, Any]:
        """The `value` of each dependency that has one, by its id."""
        return self.brief.inputs

    def _field(self, name: str) -> Any:
        if name in self:
            return self[name]
        # Its publisher may have written `dependsOn`, and fields come back as they were written.
        spellings = (value for key, value in self.items() if _letters(key) == _letters(name))
        return next(spellings, {"attempt": 1, "queue": "default"}.get(name))


def _letters(key: str) -> str:
    return "".join(filter(str.isalnum, key.lower()))


class Claim(Reply):
    claim: str
    lease_seconds: float
    traceparent: str
    task: Task


class TaskState(Reply):
    id: str
    subject: str
    state: str
    attempt: int
    depends_on: list[str]
    queue: str
    agent: str
    since: str
    waits_for: list[str]
    until: str
    blocked: list[str]
    seq: int
    result_seq: int

    @property
    def ended(self) -> bool:
        # A success that is published again keeps its state until it is claimed, but has a queue.
        return self.state in ("succeeded", "failed", "skipped", "rejected") and not self.queue

    @property
    def succeeded(self) -> bool:
        return self.ended and self.state == "succeeded"


class Message(Reply):
    role: str
    content: str


class Document(Reply):
    id: str
    kind: str
    title: str
    content: str
    time: str
    tags: list[str]
    seq: int
    summary: str
    messages: list[Message]
    status: str
    failed: bool
    attempt: int
    files: list[str]
    value: Any


class Listed(Reply):
    id: str
    kind: str
    title: str
    time: str
    tags: list[str]
    seq: int
    failed: bool
    hash: str


class Found(Reply):
    hits: list[Hit]
    degraded: bool
    warnings: list[Remark]


class Learnings(Reply):
    text: str
    hits: list[Hit]
    warnings: list[Remark]


class Status(Reply):
    workers: list[Reply]
    backlog: int
    waiting: int
    queues: list[Reply]
    running: list[Reply]
    sessions: list[Reply]
