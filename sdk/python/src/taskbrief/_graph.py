"""Checks a graph before any of it is sent, and says what a graph is waiting for."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from ._errors import Error
from .replies import Task, TaskState

Existing = Literal["refuse", "keep", "rerun"]


def in_order(tasks: Iterable[Mapping[str, Any]]) -> list[Task]:
    """Returns the tasks, each after those that it depends on."""
    by_id: dict[str, Task] = {}
    for task in map(Task, tasks):
        if not task.id.strip() or not (task.subject + task.description).strip():
            message = f"task {len(by_id) + 1} needs an id, and a subject or a description"
            raise Error(message, "missing_field")
        if task.id in by_id:
            raise Error(f"two tasks have the id {task.id!r}: rename one", "invalid_graph")
        by_id[task.id] = task
    sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter({id: [] for id in by_id})
    for task in by_id.values():
        sorter.add(task.id, *task.depends_on)
    try:
        return [by_id[id] for id in sorter.static_order() if id in by_id]
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise Error(f"these tasks wait for each other: {cycle}", "invalid_graph") from None


def to_publish(
    tasks: Sequence[Task], states: Mapping[str, TaskState], existing: Existing
) -> list[Task]:
    """Returns what a session that has these states is to be sent of the tasks."""
    if existing not in ("refuse", "keep", "rerun"):
        raise ValueError(f"existing is 'refuse', 'keep' or 'rerun', not {existing!r}")
    known = {task.id for task in tasks} | states.keys()
    chosen = []
    for task in tasks:
        for dependency in task.depends_on:
            if dependency not in known:
                message = f"{task.id!r} depends on {dependency!r}, which is no task: add it"
                raise Error(message, "invalid_graph")
        last_attempt = max(states[task.id].attempt, 1) if task.id in states else 0
        if task.attempt > last_attempt:
            chosen.append(task)
        elif existing == "rerun":
            # Only a higher attempt makes its dependents wait for the new result.
            chosen.append(Task(task, attempt=last_attempt + 1))
        elif existing == "refuse":
            raise Error(
                f"the session has the task {task.id!r} already: pass existing='keep' to go on "
                "with such tasks as they are, or existing='rerun' to run them again",
                "task_exists",
            )
    return chosen


def describe(states: Sequence[TaskState]) -> str:
    """Names the first tasks that have not ended, with those that hold up the others first."""
    pending = sorted((task for task in states if not task.ended), key=lambda t: bool(t.waits_for))
    return "; ".join(map(_describe, pending[:5])) + ("; and more" if len(pending) > 5 else "")


def _describe(task: TaskState) -> str:
    if task.waits_for:
        return f"{task.id!r} waits for {', '.join(map(repr, task.waits_for[:5]))}"
    if task.agent:
        return f"{task.id!r} is running on {task.agent}"
    if task.state == "retrying":
        return f"{task.id!r} has failed, and is to be tried again"
    return f"{task.id!r} is ready: check that an agent works on the queue {task.queue!r}"
