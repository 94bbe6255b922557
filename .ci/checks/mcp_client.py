"""Calls every tool of `publisher mcp` as an agent tool would, with both of the client's handshakes."""

import asyncio
import os
import subprocess
import tempfile
from pathlib import Path

from mcp import Client, StdioServerParameters

PUBLISHER = str(Path(os.environ["BIN"], "publisher"))
NATS = os.environ["TASKBRIEF_NATS"]


def publish(*args):
    subprocess.run([PUBLISHER, *args], check=True, stdout=subprocess.DEVNULL)


def connect(mode):
    args = ["mcp", "--session", "shop", "--scopes", "shared-api"]
    server = StdioServerParameters(command=PUBLISHER, args=args, env={"TASKBRIEF_NATS": NATS})
    return Client(server, mode=mode, read_timeout_seconds=90)


async def expect(client, tool, arguments, *wanted, fails=False):
    result = await client.call_tool(tool, arguments)
    text = result.content[0].text
    assert bool(result.is_error) == fails and all(w in text for w in wanted), f"{tool} {arguments}: {text}"


async def use_every_tool(mode):
    async with connect(mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert set(tools) == {"brief_task", "search_learnings", "codebase_search", "search_knowledge", "get_document", "remember"}
        for name, tool in tools.items():
            assert name in client.instructions, f"the instructions leave out {name}"
            assert bool(tool.annotations.read_only_hint) == (name != "remember")

        lesson = f"Wait for the queue to drain ({mode})."
        await expect(client, "remember", {"kind": "learning", "title": "Flaky checkout", "content": lesson}, "Stored")
        await expect(client, "search_learnings", {"keywords": ["flaky"]}, lesson)
        await expect(client, "codebase_search", {"query": "refund an order"}, 'id="refund.py" lines=1-2', "def refund_order")
        await expect(client, "get_document", {"id": "refund.py"}, "return order.total")
        await expect(client, "search_knowledge", {"query": "cursor paging"}, 'scope="shared-api"', "opaque cursor")

        await expect(client, "search_knowledge", {"query": "salary bands"}, "Nothing relevant")
        await expect(client, "get_document", {"id": "salaries"}, "no document", fails=True)
        await expect(client, "get_document", {"id": "salaries", "scope": "people"}, "not one of", fails=True)
        await expect(client, "search_knowledge", {}, "query", fails=True)


with tempfile.TemporaryDirectory() as tree:
    Path(tree, "refund.py").write_text("def refund_order(order):\n    return order.total\n")
    publish("sync", "--session", "shop", tree)
publish("knowledge", "--session", "shared-api", "--title", "Paging", "Every list is paged with an opaque cursor.")
publish("knowledge", "--session", "people", "--id", "salaries", "Salary bands for next year.")

asyncio.run(use_every_tool("auto"))
asyncio.run(use_every_tool("legacy"))
print("the Python MCP client used every tool")
