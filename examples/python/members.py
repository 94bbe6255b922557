"""The team's four agents. `python members.py NAME URL SESSION` runs one until it gets a signal."""

import asyncio
import os
import re
import sys

import agents
import taskbrief
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from openai import AsyncOpenAI
from taskbrief import langchain, openai_agents

import shop

PLANNER = (
    "You plan reports. Call add_report once for each, and put every requirement that you know of "
    "into its description. The first is for coder-1. The second is for coder-2, and comes after "
    "the first. Then say what you planned."
)
CODER = (
    "You write a report as one SQLite query on payments(charge_id, customer, month, cents, status),"
    " with the amount as its last column. Try it with run_sql. Answer with one line, which names "
    "any trap in the data that you know of, and then the query in an sql fence."
)
CAREFUL = " Look at the rows before you write anything."
REVIEWER = (
    "You review a report. It must agree with the bank, which holds each charge once, in euros, and "
    "no refunded ones. Answer APPROVED or REJECTED, and then say why, so that the coder can act."
)

name, url, session = sys.argv[1:]
client = taskbrief.Client(url, session)
model = os.environ["TEAM_MODEL"]
agents.set_tracing_disabled(True)


def say(task: taskbrief.Task, text: str) -> None:
    print(f"{name}: {task.id}, attempt {task.attempt}: {text.splitlines()[0]}", flush=True)


def ask_langchain(instructions: str, tools: list, task: taskbrief.Task) -> str:
    agent = create_agent(
        ChatOpenAI(model=model),
        [*tools, *langchain.tools(client)],
        system_prompt=instructions,
        middleware=[langchain.BriefMiddleware(client)],
    )
    return agent.invoke({"messages": [("user", request_of(task))]})["messages"][-1].text


async def ask_openai(instructions: str, tools: list, request: str) -> str:
    async with AsyncOpenAI() as provider:
        agent = agents.Agent(
            name=name,
            instructions=instructions,
            model=agents.OpenAIChatCompletionsModel(model, provider),
            tools=[*map(agents.function_tool, tools), *openai_agents.tools(client)],
        )
        return (await openai_agents.BriefedRunner(client).run(agent, request)).final_output


def request_of(task: taskbrief.Task) -> str:
    """Only the task's own words: the adapters add the brief."""
    if os.environ.get("TEAM_SHOW_BRIEFS"):
        print(f"\n======== {task.id} ========\n{task.prompt}\n", flush=True)
    return f"{task.subject}\n\n{task.description}"


def plan(task: taskbrief.Task) -> str:
    graph = []

    def add_report(id: str, subject: str, description: str, coder: str, after: list[str]) -> str:
        """Have coder-1 or coder-2 write a report, once those in `after` have been approved."""
        if coder not in ("coder-1", "coder-2"):
            return "The coder is coder-1 or coder-2."
        report = {"id": id, "subject": subject, "description": description, "queue": coder}
        review = {"id": f"review-{id}", "subject": f"Review: {subject}", "queue": "reviewer"}
        graph.append({**report, "depends_on": [f"review-{other}" for other in after]})
        graph.append({**review, "depends_on": [id]})
        return "Added."

    answer = ask_langchain(PLANNER, [add_report], task)
    say(task, answer)
    # Should this task run a second time, the reports of the first go on.
    client.submit_graph([{**t, "auto_search": task["auto_search"]} for t in graph], existing="keep")
    return answer


def hand_in(task: taskbrief.Task, answer: str) -> taskbrief.Result:
    say(task, answer)
    sql = re.search(r"```sql\s(.*?)```", answer, re.DOTALL)
    if not sql:
        return taskbrief.Result(answer, error="The answer has no query in an sql fence.")
    return taskbrief.Result(answer, value=sql[1])


def code_carefully(task: taskbrief.Task) -> taskbrief.Result:
    return hand_in(task, ask_langchain(CODER + CAREFUL, [shop.run_sql], task))


async def code_quickly(task: taskbrief.Task) -> taskbrief.Result:
    return hand_in(task, await ask_openai(CODER, [shop.run_sql], request_of(task)))


async def review(task: taskbrief.Task) -> taskbrief.Result:
    [(report, sql)] = task.inputs.items()
    verdict = await ask_openai(REVIEWER, [], f"{request_of(task)}{shop.audit(sql)}")
    say(task, verdict)
    if verdict.lstrip("*# ").startswith("APPROVED"):
        return taskbrief.Result(verdict)
    # The review fails, so it is tried again, and its next attempt waits for the new report.
    await asyncio.to_thread(client.rework, report, verdict)
    return taskbrief.Result(error=verdict)


handlers = {"planner": plan, "coder-1": code_carefully, "coder-2": code_quickly, "reviewer": review}
client.work(handlers[name], agent=name, queues=[name], max_attempts=3)
