import asyncio
import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta

import pytest
from conftest import PATIENCE, ROOT, until, working

import taskbrief


def run_one(client, handler, **options):
    client.submit("t", "Count the stock")
    with working(client, handler, **options):
        client.wait("t", timeout=PATIENCE)
    return client.result("t")


async def answer_later(task):
    await asyncio.sleep(0)
    return "Counted"


async def exit_later(task):
    sys.exit(3)


class Unprintable:
    def __str__(self):
        raise RuntimeError("no text")


def release_for_years(task):
    raise taskbrief.Release(time.time())


def test_the_readmes_five_lines(start_worker):
    url = start_worker("--api").url
    lines = re.search("```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert len(lines.splitlines()) == 5
    script = "run_my_agent = str\n" + lines.replace("http://127.0.0.1:8090", url)
    client = taskbrief.Client(url, "shop")
    with subprocess.Popen([sys.executable, "-c", script]) as agent:
        try:
            until(client.graph)
            client.wait(timeout=PATIENCE)
        finally:
            agent.terminate()
    assert agent.returncode == 0
    assert client.graph()["check"].succeeded


@pytest.mark.parametrize(
    ("handler", "content"),
    [
        (lambda task: "Counted", "Counted"),
        (lambda task: None, ""),
        (lambda task: b"Counted", "Counted"),
        (lambda task: {"bolts": 3}, '{"bolts":3}'),
        (lambda task: range(3), "range(0, 3)"),
        (answer_later, "Counted"),
        (lambda task: answer_later(task), "Counted"),
    ],
)
def test_what_a_handler_returns_is_the_output(client, handler, content):
    result = run_one(client, handler)
    assert (result.content, result.failed) == (content, False)


@pytest.mark.parametrize(
    ("handler", "error"),
    [
        (lambda task: 1 / 0, "ZeroDivisionError"),
        (lambda task: sys.exit(3), "SystemExit: 3"),
        (exit_later, "SystemExit: 3"),
        (lambda task: taskbrief.Result(error=ValueError("No stock")), "No stock"),
        (lambda task: taskbrief.Result(error=TimeoutError()), "TimeoutError"),
        (lambda task: (line for line in "ab"), "returned a generator"),
        (lambda task: Unprintable(), "cannot be stored: no text"),
        (release_for_years, "release cannot be stored"),
        (lambda task: taskbrief.Result("Counted", value=object()), "object is not JSON"),
        (lambda task: taskbrief.Result("Counted", value=float("nan")), "cannot be stored"),
        (lambda task: taskbrief.Result("Counted", value="x" * 2**21), "keep large data elsewhere"),
    ],
)
def test_what_goes_wrong_is_a_failure(client, handler, error):
    result = run_one(client, handler)
    assert result.failed
    assert error in result.content
    assert "_handler.py" not in result.content


def test_the_next_attempt_is_told_of_the_failure(client):
    def handler(task):
        if "row 17" not in task.prompt:
            raise ValueError(f"row {16 + 1} has a decimal comma")
        return f"Imported at attempt {task.attempt}"

    assert run_one(client, handler, max_attempts=3).content == "Imported at attempt 2"


def test_a_released_task_uses_no_attempt(client):
    limits = [taskbrief.Release(delay) for delay in (0.05, timedelta(milliseconds=50), -0.3)]

    def handler(task):
        if limits:
            raise limits.pop()
        return f"Attempt {task.attempt}"

    assert run_one(client, handler).content == "Attempt 1"


@pytest.mark.parametrize("megabytes", [1.4, 9])
def test_a_large_output_is_stored_whole(client, megabytes):
    text = "".join(f"Line {n}{' ' * 1000}.\n" for n in range(int(megabytes * 1000))).strip()
    result = run_one(client, lambda task: taskbrief.Result(text, value=7))
    assert (result.failed, result.value) == (False, 7)
    assert result.content.startswith(text[:5000]) and text[-5000:] in result.content
    assert 'tool_result "t/output"' in result.content
    is_whole = client.get("t/output", "tool_result").content == text
    assert is_whole


def test_nothing_is_stored_of_a_cancelled_tasks_large_output(client):
    client.submit("t", "Count the stock")
    claim = client.claim(wait=20)
    client.forget_all()
    with pytest.raises(taskbrief.ClaimEnded):
        client.finish(claim, "A line.\n" * 1_200_000)
    assert client.documents() == []


def test_concurrency_is_reached_and_not_passed(client):
    together = threading.Barrier(3, timeout=PATIENCE)
    running = []

    def handler(task):
        together.wait()
        running.append(sum(state.state == "running" for state in client.graph().values()))
        together.wait()

    for n in range(9):
        client.submit(f"t{n}", "Count the stock")
    with working(client, handler, concurrency=3):
        assert all(task.succeeded for task in client.wait(timeout=PATIENCE).values())
    assert running == [3] * 9


def test_a_client_without_a_session_takes_from_all(worker, client):
    other = client.in_session(client.session + "-other")
    for session in (client, other):
        session.submit("t", "Count the stock", queue=client.session)
    with working(taskbrief.Client(worker.url), lambda t: t.session_id, queues=[client.session]):
        for session in (client, other):
            session.wait(timeout=PATIENCE)
            assert session.result("t").content == session.session


def sleeps(client):
    while True:
        try:
            time.sleep(0.01)
        except Exception:  # noqa: BLE001, S110 - as a careless retry loop does
            pass


def waits_for_a_subtask(client):
    client.submit("subtask", "Nobody takes this", queue="none")
    client.wait("subtask")


@pytest.mark.parametrize("activity", [sleeps, waits_for_a_subtask])
def test_a_cancelled_thread_is_interrupted(client, activity):
    started, stopped = threading.Event(), threading.Event()

    def handler(task):
        if task.id == "t":
            try:
                started.set()
                activity(client)
            except taskbrief.Cancelled:
                stopped.set()
        return "Done"

    client.submit("t", "Count the stock")
    with working(client, handler):
        assert started.wait(PATIENCE)
        client.submit("next", "Count again")
        client.cancel("t")
        assert client.wait("next", timeout=PATIENCE)["next"].succeeded
    assert stopped.is_set()
    assert client.result("t").status == "cancelled"


def test_a_thread_may_ask_instead_of_being_interrupted(client):
    steps = []

    def handler(task):
        client.cancel("t")
        until(taskbrief.is_cancelled)
        time.sleep(0.01)
        steps.append("ended by itself")

    assert run_one(client, handler, interrupt=False).status == "cancelled"
    assert steps == ["ended by itself"]
    assert not taskbrief.is_cancelled()


def test_an_async_handler_runs_on_its_callers_loop_and_is_cancelled(worker, client):
    async def main():
        started, stopped, stop = asyncio.Event(), asyncio.Event(), asyncio.Event()
        loop = asyncio.get_running_loop()

        async def handler(task):
            assert asyncio.get_running_loop() is loop
            try:
                started.set()
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                stopped.set()
                raise

        async with taskbrief.AsyncClient(worker.url, client.session) as other:
            work = asyncio.create_task(other.work(handler, stop=stop))
            await other.submit("t", "Count the stock")
            await started.wait()
            await other.forget("t")
            await stopped.wait()

            started.clear()
            await other.submit("next", "Count again")
            await started.wait()
            work.cancel()
            await asyncio.wait([work])
            assert work.cancelled()

    asyncio.run(asyncio.wait_for(main(), PATIENCE))
    until(lambda: {id: task.state for id, task in client.graph().items()} == {"next": "ready"})


def test_a_handler_that_has_ended_keeps_its_result_when_work_is_cancelled(worker, client):
    other = taskbrief.AsyncClient(worker.url, client.session)
    finish = other.finish
    is_storing = threading.Event()

    async def hang_once(*args, **fields):
        if not is_storing.is_set():
            is_storing.set()
            await asyncio.Event().wait()
        return await finish(*args, **fields)

    async def main():
        work = asyncio.create_task(other.work(answer_later))
        await asyncio.to_thread(is_storing.wait, PATIENCE)
        work.cancel()
        await asyncio.wait([work])

    other.finish = hang_once
    client.submit("t", "Count the stock")
    asyncio.run(main())
    assert client.wait("t", timeout=PATIENCE)["t"].succeeded


@pytest.mark.parametrize("option", ["timeout", "drain"])
def test_a_time_that_is_no_number_is_refused_before_any_claim(nobody, option):
    with pytest.raises(TypeError, match="timedelta"):
        taskbrief.Client(nobody).work(print, **{option: timedelta(minutes=1)})


def test_a_stop_at_any_moment_leaves_no_place_taken(client):
    seed = 1
    moments = random.Random(seed)

    def handler(task):
        end = time.monotonic() + task["seconds"]
        while time.monotonic() < end:
            pass
        return answer_later(task)

    for n in range(60):
        client.submit(f"t{n}", "Count the stock", extra={"seconds": moments.uniform(0, 0.02)})
    with working(client, handler, timeout=0.01, concurrency=2):
        assert len(client.wait(timeout=PATIENCE)) == 60, f"seed {seed}"


def test_a_handler_that_hangs_fails_its_task(client):
    result = run_one(client, lambda task: sleeps(client), timeout=0.1)
    assert result.failed and "timeout of 0.1 s" in result.content


READS_A_LINE = """
    import logging
    logging.basicConfig(stream=sys.stdout, format="%(message)s")
    def handler(task):
        print("started")
        return eval(os.read(0, 100))
"""


@pytest.mark.parametrize(
    ("number", "work"),
    [
        (signal.SIGTERM, "client.work(handler)"),
        (signal.SIGINT, "client.work(handler)"),
        (signal.SIGINT, "asyncio.run(taskbrief.AsyncClient(url, session).work(handler))"),
    ],
)
def test_a_signal_lets_running_tasks_finish_and_takes_no_more(client, program, number, work):
    for id in ("first", "second"):
        client.submit(id, "Count the stock")
    agent = program(f"{READS_A_LINE}    {work}")
    assert agent.stdout.readline() == "started\n"
    os.killpg(agent.pid, number)
    assert "waiting up to 25 s" in agent.stdout.readline()
    assert agent.communicate("'Counted'", PATIENCE) == ("", None)
    assert agent.returncode == 0
    assert [task.state for task in client.graph().values()] == ["succeeded", "ready"]


@pytest.mark.parametrize("end", ["second signal", "drain", "failure"])
def test_what_does_not_finish_in_the_drain_goes_back(client, program, end):
    client.submit("t", "Count the stock")
    agent = program(
        f"{READS_A_LINE}    client.work(handler, drain={0.1 if end == 'drain' else 99})"
    )
    assert agent.stdout.readline() == "started\n"
    agent.terminate()
    assert "waiting up to" in agent.stdout.readline()
    if end == "second signal":
        agent.terminate()
    if end == "failure":
        print("1 / 0", file=agent.stdin, flush=True)
    assert agent.wait(PATIENCE) == 0
    task = client.claim(wait=20).task
    assert task.attempt == 1
    assert "lease" not in task.prompt


def test_signals_are_as_before_in_a_forked_child_and_after_the_work(client, program):
    script = """
        import multiprocessing, signal
        signal.signal(signal.SIGTERM, lambda *_: print("ours too"))
        before = signal.getsignal(signal.SIGINT)
        def check():
            print(signal.getsignal(signal.SIGINT) is before)
        def handler(task):
            child = multiprocessing.get_context("fork").Process(target=check)
            child.start()
            child.join()
            os.kill(os.getpid(), signal.SIGTERM)
        client.work(handler)
        check()
    """
    client.submit("t", "Count the stock")
    assert program(script).stdout.read() == "True\nours too\nTrue\n"
