"""Sends one request, with its retries, and turns a refusal into an error."""

import asyncio
import ipaddress
import logging
import random
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2

from ._errors import ClaimEnded, Error, NotFound, Unavailable
from ._json import encode
from ._loops import REQUESTS

T = TypeVar("T")

MAX_BODY_BYTES = 8 << 20
REPLY_SECONDS = 20  # a worker gives up on a request after 15
RETRY_SECONDS = 30
FIRST_CONTACT_SECONDS = 3  # a worker that has never answered has most likely not been started
KEY_SECONDS = 90  # a worker knows an idempotency key for two minutes
PASSING_STATUSES = (408, 429, 502, 503, 504)

log = logging.getLogger("taskbrief")
# At INFO it would log every heartbeat, with the claim's token.
logging.getLogger("httpx2").addFilter(lambda record: record.threadName != REQUESTS.name)


class Connection:
    def __init__(self, url: str, token: str | None) -> None:
        try:
            address = httpx2.URL(url)
        except httpx2.InvalidURL:
            address = httpx2.URL()
        if address.userinfo:
            raise ValueError("the URL has a user or a password: give the API's token as token=")
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError(f"{url!r} is not a worker's --http address, as http://127.0.0.1:8090")
        self.url = str(address).rstrip("/")
        self.is_local = _is_local(address.host)
        self.headers = {"Content-Type": "application/json"}
        if token:
            if not (token.isascii() and token.strip().isprintable()):
                raise ValueError("the token has a character that a header cannot hold")
            self.headers["Authorization"] = f"Bearer {token.strip()}"
        self._has_answered = False
        self._http: httpx2.AsyncClient | None = None
        self._http_loop: asyncio.AbstractEventLoop | None = None

    async def request(
        self,
        path: str,
        body: Mapping[str, Any] | None,
        *,
        retry_for: float | None,
        is_event: bool = False,
        timeout: float = REPLY_SECONDS,
    ) -> dict[str, Any]:
        """Posts the body, or gets the path if there is none. An event is stored once at most."""
        content = None if body is None else encode(body)
        # A worker hangs up on such a body, which would look like an outage.
        if content and len(content) > MAX_BODY_BYTES:
            message = f"a request holds {MAX_BODY_BYTES >> 20} MiB at most: use remember()"
            raise Error(message, "too_large", 413)
        headers = dict(self.headers)
        if retry_for is None:
            retry_for = RETRY_SECONDS if self._has_answered else FIRST_CONTACT_SECONDS
        if is_event:
            headers["Idempotency-Key"] = uuid.uuid4().hex
            retry_for = min(retry_for, KEY_SECONDS)

        deadline = time.monotonic() + retry_for
        pause = 0.05
        while True:
            try:
                return await REQUESTS.run(self._send(path, content, headers, timeout))
            except Unavailable:
                if time.monotonic() + pause > deadline:
                    raise
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, 1)

    async def close(self) -> None:
        http = self._http
        self._http = None
        if http and self._http_loop is REQUESTS.loop:
            await REQUESTS.run(http.aclose())

    async def _send(
        self, path: str, content: bytes | None, headers: dict[str, str], timeout: float
    ) -> dict[str, Any]:
        try:
            response = await self._pool().request(
                "GET" if content is None else "POST",
                f"{self.url}/v1/{path}",
                content=content,
                headers=headers,
                timeout=httpx2.Timeout(timeout, connect=min(timeout, 5)),
            )
        except httpx2.RequestError as error:
            raise Unavailable(
                f"no worker answers at {self.url} ({str(error) or type(error).__name__}): "
                "start one with `worker --api`, or give its --http address",
                "unreachable",
            ) from None
        return self._read(response)

    def _pool(self) -> httpx2.AsyncClient:
        # After a fork the loop is another, and the parent's sockets must be left alone.
        if self._http is None or self._http_loop is not REQUESTS.loop:
            # With a transport of its own, httpx ignores the proxy variables.
            transport = httpx2.AsyncHTTPTransport() if self.is_local else None
            self._http = httpx2.AsyncClient(transport=transport)
            self._http_loop = REQUESTS.loop
        return self._http

    def _read(self, response: httpx2.Response) -> dict[str, Any]:
        status = response.status_code
        try:
            reply = {} if status == 204 else response.json()
        except ValueError:
            reply = None
        if not isinstance(reply, dict) or not (response.is_success or "code" in reply):
            if status == 413:
                raise Error(f"a proxy at {self.url} takes no body of this size", "too_large", 413)
            # Some proxies have no route while the worker behind them restarts.
            is_passing = status in PASSING_STATUSES or (status == 404 and self._has_answered)
            kind = Unavailable if is_passing else Error
            raise kind(
                f"{self.url} answered {status} {response.text.strip()[:200]!r}, which is not "
                "taskbrief's API: give the --http address of a `worker --api`",
                "no_api",
                status,
            )
        self._has_answered = True
        if response.is_success:
            return reply
        raise _error_of(status, reply["code"], reply.get("detail", response.reason_phrase))


def _error_of(status: int, code: str, detail: str) -> Error:
    if status in PASSING_STATUSES:
        return Unavailable(detail, code, status)
    if code == "not_found":
        return NotFound(detail, code, status)
    if code in ("cancelled", "lost", "invalid_claim"):
        return ClaimEnded(detail, code, status)
    if status == 401:
        detail += "; in Python, give it to the client as token="
    return Error(detail, code, status)


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def segment(text: str) -> str:
    """Escapes a text for a path. Its dots too, since `..` would lead to another route."""
    return quote(text, safe="").replace(".", "%2E")


async def insist(what: str, step: Callable[[], Awaitable[T]]) -> T:
    """Repeats a step through any outage, until it succeeds or is refused."""
    has_warned = False
    while True:
        try:
            return await step()
        except Error as error:
            if not isinstance(error, Unavailable) and error.status < 500:
                raise
            if not has_warned:
                log.warning("cannot %s, and will keep trying: %s", what, error)
            has_warned = True
        await asyncio.sleep(0.5)
