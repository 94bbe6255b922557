"""Briefs for agents on LangChain and LangGraph.

agent = create_agent(model, middleware=[BriefMiddleware(client)])
model = briefed(model, client)  # for a graph of your own
"""

import functools
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

try:
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}: install the extra, as in pip install './sdk/python[langchain]'"
    ) from error
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, convert_to_messages
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool, StructuredTool

from ._blocking import Client
from ._briefing import TIMEOUT_SECONDS, Briefing, Source
from ._client import AsyncClient
from ._loops import REQUESTS
from ._tools import Tool, Tools
from .fields import SearchOptions

__all__ = ["BriefMiddleware", "briefed", "tools"]


class BriefMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """Puts a brief before the user's newest message, and stores the run's answer.

    Only the model sees the brief: it is not in the agent's state or its checkpoints.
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

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        messages = REQUESTS.run_blocking(_with_brief(self._briefing, request.messages))
        return handler(request.override(messages=messages))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        messages = await _with_brief(self._briefing, request.messages)
        return await handler(request.override(messages=messages))

    def after_agent(self, state: AgentState[Any], runtime: object) -> None:
        REQUESTS.run_blocking(self.aafter_agent(state, runtime))

    async def aafter_agent(self, state: AgentState[Any], runtime: object) -> None:
        messages = state["messages"]
        if messages and not isinstance(messages[-1], HumanMessage):
            answer = state.get("structured_response") or messages[-1].text
            await self._briefing.store(_request_of(messages), answer)


def briefed(
    model: Runnable[LanguageModelInput, Any],
    client: Client | AsyncClient,
    *,
    scopes: Sequence[str] = (),
    auto_search: SearchOptions | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> Runnable[LanguageModelInput, Any]:
    """Does for a chat model what the middleware does for an agent. Bind its tools first.

    A reply that calls no tool is stored as the answer.
    """
    briefing = Briefing(Source(client, scopes, timeout), auto_search)

    async def store(messages: list[AnyMessage], reply: object) -> None:
        if not isinstance(reply, AIMessage):  # a structured answer
            await briefing.store(_request_of(messages), reply)
        elif not reply.tool_calls:
            await briefing.store(_request_of(messages), reply.text)

    def invoke(input: LanguageModelInput, config: RunnableConfig, **kwargs: Any) -> Any:
        messages = _messages_of(input)
        with_brief = REQUESTS.run_blocking(_with_brief(briefing, messages))
        reply = model.invoke(with_brief, config, **kwargs)
        REQUESTS.run_blocking(store(messages, reply))
        return reply

    async def ainvoke(input: LanguageModelInput, config: RunnableConfig, **kwargs: Any) -> Any:
        messages = _messages_of(input)
        reply = await model.ainvoke(await _with_brief(briefing, messages), config, **kwargs)
        await store(messages, reply)
        return reply

    return RunnableLambda(invoke, ainvoke, name="briefed")


def tools(
    client: Client | AsyncClient,
    *,
    scopes: Sequence[str] = (),
    remember: bool = False,
    timeout: float = TIMEOUT_SECONDS,
) -> list[BaseTool]:
    """Returns the searches as tools, and with `remember` also one that stores a note."""
    return [_as_tool(tool) for tool in Tools(Source(client, scopes, timeout)).offered(remember)]


def _as_tool(tool: Tool) -> BaseTool:
    @functools.wraps(tool)
    def blocking(*args: Any, **kwargs: Any) -> str:
        return REQUESTS.run_blocking(tool(*args, **kwargs))

    return StructuredTool.from_function(blocking, tool, parse_docstring=True)


def _messages_of(input: LanguageModelInput) -> list[Any]:
    if isinstance(input, PromptValue):
        return input.to_messages()
    return convert_to_messages([input] if isinstance(input, str) else input)


def _request_of(messages: Sequence[AnyMessage]) -> str:
    return next((m.text for m in reversed(messages) if isinstance(m, HumanMessage)), "")


async def _with_brief(briefing: Briefing, messages: list[AnyMessage]) -> list[AnyMessage]:
    """Joins the brief to the request, since some models refuse two user messages in a row."""
    for at, message in reversed(list(enumerate(messages))):
        if not isinstance(message, HumanMessage):
            continue
        brief = await briefing.brief(message.text, is_new_run=at == len(messages) - 1)
        if not brief:
            break
        own = message.content
        content = brief + own if isinstance(own, str) else [{"type": "text", "text": brief}, *own]
        return [
            *messages[:at],
            message.model_copy(update={"content": content}),
            *messages[at + 1 :],
        ]
    return messages
