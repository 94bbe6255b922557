"""What does not fit one message: a long document, a large result, or a brief that was cut."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ._errors import Error, NotFound
from ._http import log
from ._json import as_text, encode, shorten
from .replies import Document, Task

if TYPE_CHECKING:
    from ._client import AsyncClient

T = TypeVar("T")
Body = dict[str, Any]

PART_CHARACTERS = 150_000  # at six bytes each, a part still fits a message of 1 MiB
QUESTION_CHARACTERS = 16_000


async def store_result(
    client: AsyncClient,
    task_id: str,
    output: object,
    body: Body,
    send: Callable[[Body], Awaitable[T]],
) -> T:
    """Sends a result. Of one that is too large it sends the ends, and stores the whole."""
    texts = {"output": as_text(output), "error": as_text(body.get("error") or None)}
    length = max(map(len, texts.values()))
    note = ""
    while True:
        kept = {name: shorten(text, length) for name, text in texts.items()}
        try:
            return await send({**body, **kept, "output": kept["output"] + note})
        except Error as error:
            if error.code != "too_large":
                raise
            if length < 1000:
                size = len(encode(body.get("value")))
                raise Error(
                    f"the result does not fit a message, with a value of {size} bytes: keep "
                    "large data elsewhere, and return where it is",
                    error.code,
                    error.status,
                ) from None
        length = min(length // 2, 2 * PART_CHARACTERS)
        if not note and len(texts["output"]) > length:
            note = await _store_output(client, task_id, texts["output"])


async def _store_output(client: AsyncClient, task_id: str, output: str) -> str:
    """Returns the line that tells the result's readers where the whole is."""
    id = f"{task_id[:200]}/output"
    title = f"Output of {task_id}"
    try:
        await client.remember(output, id=id, kind="tool_result", title=title, task_id=task_id)
    except Error as refusal:
        if refusal.status != 403:
            raise
        log.warning("only the ends of the output of %r are stored: %s", task_id, refusal)
        return "\n[The whole output could not be stored.]"
    return f'\n[The whole output is the tool_result "{id}".]'


async def complete(client: AsyncClient, task: Task) -> Task:
    """Adds the parts of a brief that did not fit its message."""
    brief = task.brief
    session = client.in_session(task.session_id)
    for id in task.depends_on if "inputs" in brief.omitted else brief.unread:
        try:
            value = (await session.result(id)).value
        except NotFound:
            continue
        if value is not None:
            brief["inputs"] = {**brief.inputs, id: value}
    if "context" in brief.omitted:
        short_brief = Task(await session._ask("enrich", _short_form(task))).brief
        brief["context"] = _join_sections(short_brief.context, *_own_documents(task))
    if "prompt" in brief.omitted:
        statement = f"## Task\n\n{task.subject}\n\n{task.description}".strip()
        brief["prompt"] = _join_sections(brief.context, statement)
    return Task(task, brief=brief)


def _short_form(task: Task) -> Body:
    """Returns a task whose brief fits a message."""
    options = task._field("auto_search")
    if isinstance(options, dict):
        options = {**options, "sections": False, "explain": False, "token_budget": None}
    return {
        "id": task.id,
        "subject": shorten(task.subject, QUESTION_CHARACTERS),
        "description": shorten(task.description, QUESTION_CHARACTERS),
        "depends_on": task.depends_on,
        "attempt": task.attempt,
        "scopes": task.scopes,
        "auto_search": options,
    }


def _own_documents(task: Task) -> Iterable[str]:
    context = task._field("context")
    for document in context if isinstance(context, list) else [context]:
        if isinstance(document, dict):
            title = " ".join(as_text(document.get("title")).split())
            yield (f"## {title}\n\n" if title else "") + as_text(document.get("content"))
        else:
            yield as_text(document)


def _join_sections(*sections: str) -> str:
    return "\n\n---\n\n".join(filter(None, sections))


def split(document: Body) -> list[Body]:
    """Returns the parts of a document. The first has no number, so it replaces an older one."""
    content = document["content"]
    if not content:
        return [document]
    parts = [
        {**document, "content": content[start : start + PART_CHARACTERS], "part": number or None}
        for number, start in enumerate(range(0, len(content), PART_CHARACTERS))
    ]
    for part in parts[:-1]:
        part.pop("hash", None)  # it vouches for the whole
        part.pop("messages", None)
    return parts


def join(parts: Sequence[Document]) -> Document:
    whole = Document(parts[-1], content="".join(part.content for part in parts))
    if messages := [message for part in parts for message in part.messages]:
        whole["messages"] = messages
    whole.pop("part", None)
    whole.pop("parts", None)
    return whole
