"""Runs a graph of three tasks, and retries the one that fails. Start a worker first."""

import asyncio
import json
import os
import uuid
from dataclasses import dataclass
from typing import Any

import nats
from nats.js import JetStreamContext

Event = dict[str, Any]

MAX_ATTEMPTS = 3

# Each task comes after those it depends on: the worker does not wait for dependencies.
GRAPH: list[Event] = [
    {"id": "schema", "subject": "Design the orders table"},
    {"id": "import", "subject": "Import last year's orders", "depends_on": ["schema"]},
    {"id": "report", "subject": "Write the revenue report", "depends_on": ["schema", "import"]},
]
NOTE = {"title": "Revenue report", "content": "A revenue report must leave out refunds."}


class AgentError(Exception):
    """The agent could not do its task."""


def run_agent(task_id: str, prompt: str) -> str:
    """Stands in for a model. It knows only what its prompt tells it."""
    if task_id == "schema":
        return "Created orders(id, total, status)"
    if task_id == "import":
        if "decimal comma" in prompt:
            return "Imported 1200 orders"
        raise AgentError("row 17 has a decimal comma")
    if "1200 orders" in prompt and "leave out refunds" in prompt:
        return "Summed 1200 orders, less refunds"
    raise AgentError("the prompt lacks the orders or the rules")


@dataclass
class Session:
    js: JetStreamContext
    id: str
    events: JetStreamContext.PushSubscription

    async def publish(self, kind: str, event: Event) -> int:
        """Returns the event's sequence. From then on, every brief can hold it."""
        ack = await self.js.publish(f"task.{kind}.{self.id}", json.dumps(event).encode())
        return ack.seq

    async def brief(self, task: Event) -> Event:
        seq = await self.publish("created", task)
        while True:
            message = await self.events.next_msg(timeout=60)
            event: Event = json.loads(message.data)
            if message.subject.startswith("task.rejected."):
                raise RuntimeError(event["message"])
            if message.subject.startswith("task.ready.") and event["brief"]["seq"] == seq:
                brief: Event = event["brief"]
                return brief


async def run_task(session: Session, task: Event) -> None:
    for attempt in range(1, MAX_ATTEMPTS + 1):
        brief = await session.brief({**task, "attempt": attempt})
        try:
            status, field, text = "success", "output", run_agent(task["id"], brief["prompt"])
        except AgentError as error:
            status, field, text = "failure", "error", str(error)
        result = {"task_id": task["id"], "attempt": attempt, "status": status, field: text}
        await session.publish("result", result)
        print(f"{task['id']}, attempt {attempt}: {status}: {text}")
        if status == "success":
            return
    raise RuntimeError(f"task {task['id']} failed {MAX_ATTEMPTS} times")


async def main() -> None:
    url = os.environ.get("TASKBRIEF_NATS", "nats://127.0.0.1:4222")
    async with await nats.connect(url) as connection:
        js = connection.jetstream()
        session_id = f"python-{uuid.uuid4()}"
        # A consumer, unlike a plain subscription, misses nothing across a reconnect.
        events = await js.subscribe(f"task.*.{session_id}", ordered_consumer=True)
        session = Session(js, session_id, events)

        await session.publish("knowledge", NOTE)
        for task in GRAPH:
            await run_task(session, task)


if __name__ == "__main__":
    asyncio.run(main())
