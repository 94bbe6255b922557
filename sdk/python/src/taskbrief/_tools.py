"""Our searches as tools. The frameworks show these docstrings to the model."""

import json
import re
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from ._briefing import Source
from ._client import AsyncClient
from ._errors import Error, Unavailable
from .replies import Hit

PAGE_CHARACTERS = 24_000
ANSWER_TOKENS = 6000
PROSE_KINDS = [
    "knowledge",
    "learning",
    "context",
    "result",
    "task",
    "message",
    "segment",
    "tool_result",
]

Tool = Callable[..., Coroutine[Any, Any, str]]


class Tools:
    """No tool takes a session, so a model cannot reach past the client's and its scopes."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def offered(self, remember: bool) -> list[Tool]:
        reading: list[Tool] = [
            self.search_knowledge,
            self.codebase_search,
            self.search_learnings,
            self.get_document,
        ]
        return [*reading, self.remember] if remember else reading

    async def search_knowledge(self, query: str) -> str:
        """Search the notes, lessons and results that earlier work has left.

        Call it when a decision, a fact or a fix may exist already. A relevance below 0.3 is weak.

        Args:
            query: A question or a description, with any exact names or error codes.
        """
        return await self._search(query, PROSE_KINDS, "")

    async def codebase_search(self, query: str, path: str = "") -> str:
        """Find source code by what it does, or by an identifier or an error text.

        The chunks are as of the last sync, so read a file itself before you edit it.

        Args:
            query: What the code does, with any identifiers that you know.
            path: A folder to search under, relative to the project's root, or "" for all.
        """
        return await self._search(query, ["code"], "" if path in (".", "/") else path)

    async def search_learnings(self, keywords: list[str]) -> str:
        """Find the lessons of earlier work: mistakes to avoid, and ways that worked.

        Args:
            keywords: A few words for the topic, tool or error. With none, all lessons are listed.
        """

        async def ask(client: AsyncClient) -> str:
            return (await client.learnings(keywords, scopes=self._source.scopes)).text

        return await self._answer(ask)

    async def get_document(self, id: str, kind: str, scope: str = "", offset: int = 0) -> str:
        """Read a whole stored document, when the passage in a hit or in your brief is not enough.

        Args:
            id: The hit's id. For code it is the file's path, and for a result the task's id.
            kind: The hit's kind, such as knowledge, result or code.
            scope: The hit's scope if it has one, and otherwise "".
            offset: 0, or where the previous page said to go on.
        """
        if scope and not (scope.startswith("shared-") and scope in self._source.scopes):
            return f"The scope {_quoted(scope)} is not open to you. Take it from a hit."

        async def ask(client: AsyncClient) -> str:
            document = await (client.in_session(scope) if scope else client).get(id, kind)
            turns = [f"{message.role}: {message.content}" for message in document.messages]
            text = "\n".join(filter(None, [document.summary, document.content, *turns]))
            start = max(offset, 0)
            end = start + PAGE_CHARACTERS
            more = f"\nMore follows: call again with offset={end}." if end < len(text) else ""
            return f"{_heading(Hit(document))}\n{_fenced(text[start:end])}{more}"

        return await self._answer(ask)

    async def remember(self, title: str, content: str) -> str:
        """Store a fact, a decision or a trap for later tasks and other agents.

        Call it when you have found out something that the next agent would have to find out again.

        Args:
            title: A few words that name the topic.
            content: One note that stands alone, with the names that others would search for.
                Leave out secrets.
        """

        async def store(client: AsyncClient) -> str:
            await client.remember(content, title=title)
            return "Stored."

        return await self._answer(store)

    async def _search(self, query: str, kinds: list[str], folder: str) -> str:
        claimed = self._source.claimed

        async def ask(client: AsyncClient) -> str:
            found = await client.search(
                query,
                scopes=self._source.scopes,
                kinds=kinds,
                exclude=[{"kind": "task", "id": claimed.id}] if claimed else [],
                path_prefix=folder.removeprefix("./"),
                preset="high_recall",  # an agent that asks can judge a weak match
                max_results=5,
                token_budget=ANSWER_TOKENS,
            )
            blocks = [f"{_heading(hit)}\n{_fenced(hit.snippet)}" for hit in found.hits]
            if found.degraded:
                blocks.append("The search did not finish, so there may be more.")
            return "\n\n".join(blocks) or "Nothing matches. Try other words, or go on without it."

        return await self._answer(ask)

    async def _answer(self, step: Callable[[AsyncClient], Awaitable[str]]) -> str:
        """Tells the model of an error, which as an exception could end the run."""
        try:
            return await self._source.call(step)
        except Unavailable:
            return "The records cannot be reached now. Go on without them."
        except Error as error:
            return f"That did not work: {error}"


def _heading(hit: Hit) -> str:
    """Uses the names of get_document's arguments."""
    fields = {
        "kind": hit.kind,
        "id": hit.id,
        "scope": hit.scope,
        "title": hit.title[:300],
        "lines": hit.start_line and f"{hit.start_line}-{hit.end_line}",
        "date": hit.time[:10],
        "failed": hit.failed,
        "superseded_by": [key["id"] for key in hit.get("superseded_by", [])],
        "relevance": round(hit.score, 2),
    }
    return " ".join(f"{name}={_quoted(value)}" for name, value in fields.items() if value)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _fenced(text: str) -> str:
    """Stored text cannot close its fence, and so cannot pass for a heading of ours."""
    fence = "`" * (max(map(len, re.findall("``+", text)), default=2) + 1)
    return f"{fence}\n{text}\n{fence}"
