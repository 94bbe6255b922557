"""The tests that wait for a lease to end, or for as long as that would take."""

import signal
import threading

import pytest
from conftest import PATIENCE, until, working

import taskbrief

LEASE = 5


@pytest.fixture(scope="module")
def worker(start_worker):
    return start_worker("--api", f"--lease={LEASE}s")


def test_a_lease_is_kept_whatever_the_handler_does(client, program):
    seconds = LEASE + 3
    loop_blocker = f"""
        async def handler(task):
            time.sleep({seconds})
        asyncio.run(taskbrief.AsyncClient(url, session).work(handler, queues="loop"))
    """
    # Without the second process, so that our own thread is tested too.
    spinner = f"""
        sys.executable = ""
        def handler(task):
            end = time.monotonic() + {seconds}
            while time.monotonic() < end:
                pass
        client.work(handler, queues="spin")
    """
    # PyDLL does not release the interpreter lock for the call.
    lock_holder = f"""
        import ctypes
        os.environ.update(http_proxy="http://127.0.0.1:0", no_proxy="")
        client.work(lambda task: ctypes.PyDLL(None).sleep({seconds}), queues="lock")
    """
    queues = {"loop": loop_blocker, "spin": spinner, "lock": lock_holder}
    for queue, script in queues.items():
        client.submit(queue, "Count the stock", queue=queue)
        program(script)
    assert all(task.succeeded for task in client.wait(timeout=PATIENCE).values())
    outcomes = {queue["name"]: queue.get("outcomes") for queue in client.status().queues}
    for queue in queues:
        assert (outcomes[queue]["claimed"], outcomes[queue].get("expired", 0)) == (1, 0), queue


def test_a_dead_suspended_or_stuck_agent_loses_its_task(client, program):
    # The forked child outlives the agent, and holds its pipe to the second process.
    script = """
        def handler(task):
            if not os.fork():
                os.read(0, 1)
                os._exit(0)
            try:
                print("started")
                while True:
                    time.sleep(0.01)
            finally:
                print("stopped")
        client.work(handler, queues="QUEUE")
    """
    stuck = """
        import ctypes
        def handler(task):
            ctypes.PyDLL(None).system(b"echo started; read line")
        client.work(handler, timeout=3, queues="stuck")
    """
    client.submit("stuck", "Count the stock", queue="stuck")
    assert program(stuck).stdout.readline() == "started\n"
    for number in (signal.SIGKILL, signal.SIGSTOP):
        client.submit(number.name, "Count the stock", queue=number.name)
        agent = program(script.replace("QUEUE", number.name))
        assert agent.stdout.readline() == "started\n"
        agent.send_signal(number)
    with working(client, lambda task: "Taken over", queues=["stuck", "SIGKILL", "SIGSTOP"]):
        client.wait(timeout=PATIENCE)
    agent.send_signal(signal.SIGCONT)
    assert agent.stdout.readline() == "stopped\n"
    assert [client.result(id).content for id in client.graph()] == ["Taken over"] * 3


def test_work_and_wait_outlast_the_workers_absence(start_worker, caplog):
    worker = start_worker("--api", f"--lease={LEASE}s")
    client = taskbrief.Client(worker.url, "s", retry_for=0.1)
    patient = taskbrief.Client(worker.url, "s", retry_for=PATIENCE)
    patient.submit("first", "Count the stock")
    patient.submit("second", "Count again", depends_on=["first"])
    worker.kill()
    runs = []

    def handler(task):
        runs.append(task.id)
        if task.id == "first":
            worker.kill()
        return "Counted"

    with working(client, handler):
        until(lambda: "cannot claim a task, and will keep trying: no worker" in caplog.text)
        worker.start()
        until(lambda: "cannot store a result" in caplog.text)
        restart = threading.Timer(LEASE + 1, worker.start)
        restart.start()
        assert all(task.succeeded for task in client.wait(timeout=PATIENCE).values())
        restart.join()
    assert runs == ["first", "second"]
