"""Briefs for agents on the OpenAI Agents SDK.

Runner = BriefedRunner(client)
"""

import copy
import dataclasses
import inspect
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any

try:
    import agents
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}: install the extra, as in pip install './sdk/python[openai-agents]'"
    ) from error
from agents.run import CallModelData, ModelInputData

from ._blocking import Client
from ._briefing import TIMEOUT_SECONDS, Briefing, Source
from ._client import AsyncClient
from ._loops import REQUESTS
from ._tools import Tools
from .fields import SearchOptions

__all__ = ["BriefedRunner", "tools"]

Input = str | list[agents.TResponseInputItem] | agents.RunState[Any]


class BriefedRunner:
    """Stands in for `agents.Runner`: briefs the user's newest message, and stores the answer.

    Only the model sees the brief: it is not in the run's items or its session. This is no hook,
    because the hooks get an answer before the output guardrails have passed it.
    """

    def __init__(
        self,
        client: Client | AsyncClient,
        *,
        scopes: Sequence[str] = (),
        auto_search: SearchOptions | None = None,
        timeout: float = TIMEOUT_SECONDS,
    ) -> None:
        self._briefing = Briefing(Source(client, scopes, timeout), auto_search)

    async def run(
        self, starting_agent: agents.Agent[Any], input: Input, **options: Any
    ) -> agents.RunResult:
        result = await agents.Runner.run(starting_agent, input, **self._with_brief(options))
        await self._store(result)
        return result

    def run_sync(
        self, starting_agent: agents.Agent[Any], input: Input, **options: Any
    ) -> agents.RunResult:
        result = agents.Runner.run_sync(starting_agent, input, **self._with_brief(options))
        REQUESTS.run_blocking(self._store(result))
        return result

    def run_streamed(
        self, starting_agent: agents.Agent[Any], input: Input, **options: Any
    ) -> agents.RunResultStreaming:
        """The answer is stored once `stream_events` has been read to its end."""
        result = agents.Runner.run_streamed(starting_agent, input, **self._with_brief(options))
        events = result.stream_events

        async def stream_events() -> AsyncIterator[agents.StreamEvent]:
            async with aclosing(events()) as stream:  # type: ignore[type-var]
                async for event in stream:
                    yield event
            result.stream_events = events  # type: ignore[method-assign]
            await self._store(result)

        result.stream_events = stream_events  # type: ignore[method-assign]
        return result

    def _with_brief(self, options: dict[str, Any]) -> dict[str, Any]:
        config = options.get("run_config") or {}
        if isinstance(config, dict):
            config = agents.RunConfig(**config)
        own_filter = config.call_model_input_filter

        async def add_brief(data: CallModelData[Any]) -> ModelInputData:
            filtered = own_filter(data) if own_filter else data.model_data
            given = await filtered if inspect.isawaitable(filtered) else filtered
            items = list(given.input)
            at, request = _find_request(items)
            if at < 0:  # a conversation that the provider keeps has the request and its brief
                return given
            if brief := await self._briefing.brief(request, is_new_run=at == len(items) - 1):
                items.insert(at, {"role": "user", "content": brief})
            return dataclasses.replace(given, input=items)

        config = copy.copy(config)
        config.call_model_input_filter = add_brief
        return {**options, "run_config": config}

    async def _store(self, result: agents.RunResult | agents.RunResultStreaming) -> None:
        _, request = _find_request(agents.ItemHelpers.input_to_new_input_list(result.input))
        await self._briefing.store(request, result.final_output)  # None while it awaits approval


def tools(
    client: Client | AsyncClient,
    *,
    scopes: Sequence[str] = (),
    remember: bool = False,
    timeout: float = TIMEOUT_SECONDS,
) -> list[agents.Tool]:
    """Returns the searches as tools, and with `remember` also one that stores a note."""
    offered = Tools(Source(client, scopes, timeout)).offered(remember)
    return [agents.function_tool(tool) for tool in offered]


def _find_request(items: Sequence[Any]) -> tuple[int, str]:
    """Returns the place and the text of the user's newest message, or -1."""
    for at, item in reversed(list(enumerate(items))):
        if item.get("role") == "user":
            content = item["content"]
            if isinstance(content, str):
                return at, content
            return at, "\n".join(part["text"] for part in content if "text" in part)
    return -1, ""
