"""The optional keyword arguments of the calls. Most are the fields of the same names in events."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Literal, Protocol, TypedDict

Keys = Sequence[str | Mapping[str, str]]
"""Ids of documents, or `{"kind": ..., "id": ...}`."""


class Filters(TypedDict, total=False):
    kinds: Sequence[str]
    tags: Sequence[str]
    exclude_tags: Sequence[str]
    since: str | date | timedelta
    until: str | date | timedelta


class SearchOptions(Filters, total=False):
    enabled: bool
    max_results: int
    min_score: float
    preset: Literal["default", "high_precision", "high_recall"]
    token_budget: int
    path_prefix: str
    exact: bool
    exclude: Keys
    restore: Sequence[str]
    explain: bool
    why_not: Keys
    sections: bool


class ListOptions(Filters, total=False):
    ids: Sequence[str]
    source: str


class TaskFields(TypedDict, total=False):
    role: str
    context: str | Sequence[str | Mapping[str, str]]
    depends_on: Sequence[str]
    wait_for_dependencies: bool | str | timedelta
    attempt: int
    queue: str
    max_attempts: int
    recent: Sequence[str]
    scopes: Sequence[str]
    remember: bool
    tags: Sequence[str]
    auto_search: SearchOptions | bool
    extra: Mapping[str, Any]
    """Fields of your own, which come back with the task."""


class DocumentFields(TypedDict, total=False):
    time: str | date
    tags: Sequence[str]
    supersedes: Keys
    pinned: bool
    expires: str | date


class KnowledgeFields(DocumentFields, total=False):
    id: str
    kind: Literal["knowledge", "context", "learning", "message", "segment", "tool_result", "code"]
    title: str
    part: int
    source: str
    hash: str
    thread: str
    role: str
    messages: Sequence[Mapping[str, Any]]
    summary: str
    tool: str
    task_id: str


class ResultFields(DocumentFields, total=False):
    status: str
    error: object
    value: object
    files: Sequence[str]
    final: bool


class ReportFields(ResultFields, total=False):
    attempt: int
    subject: str
    description: str


class ClaimOptions(TypedDict, total=False):
    queues: Sequence[str]
    """Tried in order. Default: `["default"]`."""
    agent: str
    """The name that briefs and the graph show. Default: the host and the process id."""
    max_attempts: int
    """For a task that sets none. Default: 1."""
    only_new: bool
    """A queue that does not exist yet passes over the tasks that are ready already."""


class Flag(Protocol):
    """An `Event` of `threading`, `asyncio` or `multiprocessing`."""

    def is_set(self) -> bool: ...


class WorkOptions(ClaimOptions, total=False):
    concurrency: int
    """How many handlers run at once. Default: 1."""
    timeout: float | None
    """The seconds after which a handler is stopped, and its task fails. Default: 3600."""
    drain: float
    """The seconds that running handlers get to finish, once work is to end. Default: 25."""
    stop: Flag
    """Ends the work when it is set, in place of SIGINT and SIGTERM."""
    interrupt: bool
    """Whether a plain handler is stopped with `Cancelled`, or only told. Default: True."""


def check(given: Mapping[str, object], known: type) -> None:
    """Refuses a misspelt keyword, which a worker would pass over."""
    for name in given:
        if name not in known.__annotations__:
            raise TypeError(f"unknown argument {name!r}: use {', '.join(known.__annotations__)}")
