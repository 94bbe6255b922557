"""The client for code that is not async."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from . import _work
from ._client import DEFAULT_URL, AsyncClient
from ._handler import Handler
from ._loops import HANDLERS, REQUESTS
from .fields import WorkOptions

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Client, P], T]:
    @functools.wraps(method)
    def call(self: Client, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return REQUESTS.run_blocking(method(self._async, *args, **kwargs))

    return call


class Client:
    """Calls a worker that was started with `--api`, from any thread. See `AsyncClient`."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        session: str | None = None,
        *,
        token: str | None = None,
        retry_for: float | None = None,
    ) -> None:
        self._async = AsyncClient(url, session, token=token, retry_for=retry_for)

    @property
    def session(self) -> str | None:
        return self._async.session

    def in_session(self, session: str) -> Self:
        """Returns a client for another session, which shares this one's connections."""
        other = copy.copy(self)
        other._async = self._async.in_session(session)
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def work(self, handler: Handler, **options: Unpack[WorkOptions]) -> None:
        """Claims tasks and calls the handler with each. See `AsyncClient.work`."""
        _work.Pool(self._async, handler, HANDLERS.loop, options).run_blocking()

    close = _blocking(AsyncClient.close)
    remember = _blocking(AsyncClient.remember)
    submit = _blocking(AsyncClient.submit)
    report = _blocking(AsyncClient.report)
    forget = _blocking(AsyncClient.forget)
    forget_all = _blocking(AsyncClient.forget_all)
    cancel = _blocking(AsyncClient.cancel)
    rework = _blocking(AsyncClient.rework)
    enrich = _blocking(AsyncClient.enrich)
    ready = _blocking(AsyncClient.ready)
    search = _blocking(AsyncClient.search)
    learnings = _blocking(AsyncClient.learnings)
    get = _blocking(AsyncClient.get)
    result = _blocking(AsyncClient.result)
    documents = _blocking(AsyncClient.documents)
    status = _blocking(AsyncClient.status)
    graph = _blocking(AsyncClient.graph)
    submit_graph = _blocking(AsyncClient.submit_graph)
    wait = _blocking(AsyncClient.wait)
    claim = _blocking(AsyncClient.claim)
    heartbeat = _blocking(AsyncClient.heartbeat)
    finish = _blocking(AsyncClient.finish)
    release = _blocking(AsyncClient.release)
