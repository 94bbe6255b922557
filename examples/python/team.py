"""Has a planner, two coders and a reviewer write two reports. Start `worker --api` first."""

import argparse
import os
import subprocess
import sys
import uuid
from pathlib import Path

import taskbrief

import scripted_model
import shop

MEMBERS = ("planner", "coder-1", "coder-2", "reviewer")


def environment_for(options: argparse.Namespace) -> dict[str, str]:
    environment = {**os.environ, "TEAM_MODEL": options.model or "scripted"}
    if options.show_briefs:
        environment["TEAM_SHOW_BRIEFS"] = "1"
    if not options.model:
        address = scripted_model.serve()
        environment.update(OPENAI_BASE_URL=address, OPENAI_API_BASE=address, OPENAI_API_KEY="none")
        environment.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")
        environment["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy', '')}"
    return environment


def wait_for_tasks(
    client: taskbrief.Client, members: list[subprocess.Popen[bytes]]
) -> dict[str, taskbrief.TaskState]:
    while all(member.poll() is None for member in members):
        try:
            return client.wait(timeout=2)
        except taskbrief.WaitTimeout:
            continue
    sys.exit("An agent has stopped: see its error above.")


def main(options: argparse.Namespace) -> None:
    session = f"team-{uuid.uuid4().hex[:8]}"
    client = taskbrief.Client(options.url, session)
    client.remember("The board wants the amounts of its reports in euros.", title="Board reports")
    client.submit(
        "plan",
        "Plan the reports for the board",
        "The board wants to see the revenue by month, and the spend by customer.",
        queue="planner",
        auto_search=not options.no_search,
    )

    environment = environment_for(options)
    command = [sys.executable, str(Path(__file__).with_name("members.py"))]
    members = [
        subprocess.Popen([*command, name, options.url, session], env=environment)
        for name in MEMBERS
    ]
    try:
        tasks = wait_for_tasks(client, members)
    finally:
        for member in members:
            member.terminate()
        for member in members:
            member.wait()

    for id, task in tasks.items():
        if not task.succeeded:
            sys.exit(f"{id} did not succeed: {client.result(id).content}")
        if sql := client.result(id).value:
            print(f"\n{task.subject}\n{shop.run_sql(sql)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8090", help="the worker's address")
    parser.add_argument(
        "--model",
        default=os.environ.get("TEAM_MODEL"),
        help="a real model, at OPENAI_BASE_URL and with OPENAI_API_KEY; default: a scripted one",
    )
    parser.add_argument("--no-search", action="store_true", help="see what goes wrong without it")
    parser.add_argument("--show-briefs", action="store_true", help="print each task's prompt")
    try:
        main(parser.parse_args())
    except taskbrief.Error as error:
        sys.exit(str(error))
