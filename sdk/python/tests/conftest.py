"""The tests run against real workers. $BIN names a folder with a built one; else it is built."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import textwrap
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import taskbrief

ROOT = Path(__file__).parents[3]
PATIENCE = 60

os.environ.update(
    LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", OPENAI_AGENTS_DISABLE_TRACING="1"
)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


@pytest.fixture(autouse=True)
def take_no_slow_brief_for_an_expired_one(monkeypatch):
    monkeypatch.setattr("taskbrief._client.BRIEF_SECONDS", PATIENCE)


class Worker:
    """It keeps its address and its data through a restart."""

    def __init__(self, program, folder, flags):
        self.url = "http://127.0.0.1:0"
        self.log = folder / "log"
        self.command = [program, "--data", folder / "data", "--listen", "127.0.0.1:0", *flags]
        self.command += ["--log-format=json", "--sync=interval", "--deadline=1m"]
        self.start()

    def start(self):
        environment = {k: v for k, v in os.environ.items() if not k.startswith("TASKBRIEF_")}
        command = [*self.command, "--http", self.url.removeprefix("http://")]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=environment)

        def ready_line():
            assert self.process.poll() is None, self.log.read_text()
            lines = self.log.read_text().splitlines()
            return next((x for x in lines if '"msg":"ready"' in x and x.endswith("}")), None)

        self.url = json.loads(until(ready_line))["http"]

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def start_worker(tmp_path_factory):
    folder = os.environ.get("BIN")
    if not folder:
        folder = tmp_path_factory.mktemp("bin")
        subprocess.run(["go", "build", "-o", folder, "./cmd/worker"], cwd=ROOT, check=True)
    workers = []

    def start(*flags):
        workers.append(Worker(Path(folder, "worker"), tmp_path_factory.mktemp("worker"), flags))
        return workers[-1]

    yield start
    for worker in workers:
        worker.kill()


@pytest.fixture(scope="session")
def worker(start_worker):
    """No lease of this one ends, however slow the machine. test_leases.py has one of its own."""
    return start_worker("--api", "--lease=10m", "--retry-delay=50ms")


@pytest.fixture
def client(worker):
    with taskbrief.Client(worker.url, session=uuid.uuid4().hex) as client:
        yield client


@pytest.fixture
def nobody():
    """An address of ours at which connections are refused."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def silent():
    """An address of ours that takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}"


@contextlib.contextmanager
def working(client, handler, **options):
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(client.work, handler, stop=stop, **options)
        try:
            yield stop
        finally:
            stop.set()
        work.result()


@pytest.fixture
def program(worker, client):
    """Starts a script that has `client`, in a process group of its own."""
    processes = []

    def start(script, **options):
        opening = "import asyncio, os, sys, time, taskbrief\n"
        opening += f"url, session = {worker.url!r}, {client.session!r}\n"
        opening += "client = taskbrief.Client(url, session)\n"
        command = [sys.executable, "-u", "-c", opening + textwrap.dedent(script)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(command, start_new_session=True, **pipes, **options))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()
