"""Runs a graph of three tasks, and retries the one that fails. Start a worker first."""

import asyncio
import json
import os
import uuid
from typing import Any

import nats

Event = dict[str, Any]

MAX_ATTEMPTS = 3

# The worker holds each task back until its dependencies have succeeded, in any order.
GRAPH: list[Event] = [
    {"id": "report", "subject": "Write the revenue report", "depends_on": ["schema", "import"]},
    {"id": "import", "subject": "Import last year's orders", "depends_on": ["schema"]},
    {"id": "schema", "subject": "Design the orders table"},
]
NOTE = {"title": "Revenue report", "content": "A revenue report must leave out refunds."}


def run_agent(task_id: str, prompt: str) -> tuple[str, str]:
    """Stands in for a model, and returns a status and a text. It knows only its prompt."""
    if task_id == "schema":
        return "success", "Created orders(id, total, status)"
    if task_id == "import":
        if "decimal comma" in prompt:
            return "success", "Imported 1200 orders"
        return "failure", "row 17 has a decimal comma"
    if "1200 orders" in prompt and "leave out refunds" in prompt:
        return "success", "Summed 1200 orders, less refunds"
    return "failure", "the prompt lacks the orders or the rules"


async def main() -> None:
    url = os.environ.get("TASKBRIEF_NATS", "nats://127.0.0.1:4222")
    async with await nats.connect(url) as connection:
        js = connection.jetstream()
        session = f"python-{uuid.uuid4()}"
        # A consumer, unlike a plain subscription, misses nothing across a reconnect.
        ready = await js.subscribe(f"task.ready.{session}", ordered_consumer=True)

        async def publish(kind: str, event: Event) -> None:
            await js.publish(f"task.{kind}.{session}", json.dumps(event).encode())

        await publish("knowledge", NOTE)
        for task in GRAPH:
            await publish("created", {**task, "attempt": 1, "wait_for_dependencies": True})

        left = len(GRAPH)
        while left:
            task = json.loads((await ready.next_msg(timeout=60)).data)
            task_id, attempt = task["id"], task["attempt"]
            status, text = run_agent(task_id, task.pop("brief")["prompt"])
            print(f"{task_id}, attempt {attempt}: {status}: {text}")
            # A failure that is not final keeps the later tasks waiting.
            final = status == "success" or attempt == MAX_ATTEMPTS
            result = {"task_id": task_id, "status": status, "output": text, "final": final}
            await publish("result", result)
            if status == "success":
                left -= 1
            elif final:
                raise RuntimeError(f"task {task_id} failed {attempt} times")
            else:
                await publish("created", {**task, "attempt": attempt + 1})


if __name__ == "__main__":
    asyncio.run(main())
