import re

import pytest
from conftest import PATIENCE, until, working

import taskbrief

GRAPH = [
    {"id": "ship", "subject": "Publish the release", "depends_on": ["test", "build"]},
    {"id": "test", "subject": "Run the tests", "depends_on": "build"},
    {"id": "build", "subject": "Build version 2"},
]


def states(tasks):
    return {id: task.state for id, task in tasks.items()}


def test_a_graph_runs_in_order_and_passes_values_on(client):
    seen = []

    def handler(task):
        seen.append((task.id, task.inputs))
        return taskbrief.Result("Done", value=task.attempt)

    with working(client, handler, concurrency=3):
        ended = client.wait(client.submit_graph(GRAPH), timeout=PATIENCE)
        assert [task.succeeded for task in ended.values()] == [True] * 3
        assert seen == [("build", {}), ("test", {"build": 1}), ("ship", {"build": 1, "test": 1})]

        with pytest.raises(taskbrief.Error, match="'build' already.*existing="):
            client.submit_graph(GRAPH)
        client.wait(client.submit_graph(GRAPH, existing="keep"), timeout=PATIENCE)
        assert len(seen) == 3
        client.wait(client.submit_graph(GRAPH, existing="rerun"), timeout=PATIENCE)
        assert seen[4:] == [("test", {"build": 2}), ("ship", {"build": 2, "test": 2})]


def test_a_failure_skips_its_dependents(client):
    client.submit_graph(GRAPH)
    with working(client, lambda task: 1 / (task.id == "build")):
        ended = client.wait(timeout=PATIENCE)
    assert states(ended) == {"build": "succeeded", "test": "failed", "ship": "skipped"}


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"id": "docs"}, "task 4 needs an id, and a subject"),
        ({"id": "test", "subject": "Again"}, "two tasks have the id 'test'"),
        ({"id": "docs", "subject": "Write", "depends_on": ["biuld"]}, "'docs' depends on 'biuld'"),
        ({"id": "docs", "subject": "Write", "depends_on": ["docs"]}, "docs -> docs"),
    ],
)
def test_nothing_of_a_bad_graph_is_sent(client, last, message):
    with pytest.raises(taskbrief.Error, match=message):
        client.submit_graph([*GRAPH, last])
    assert client.graph() == {}


def test_a_wait_that_runs_out_says_why(client):
    client.submit_graph(GRAPH)
    reason = "'build' is ready.*queue 'default'.*'test' waits for 'build'"

    def says_why():
        with pytest.raises(TimeoutError) as late:
            client.wait(timeout=0.5)
        return re.search(reason, str(late.value))

    until(says_why)
    with pytest.raises(taskbrief.NotFound, match="no task 'biuld'"):
        client.wait("biuld")


def test_a_waiting_tasks_brief_is_fetched_later(client):
    seq = client.submit("test", "Run the tests", depends_on=["build"]).seq
    with pytest.raises(taskbrief.WaitTimeout):
        client.ready("test", timeout=0.2)
    client.report("build", "Built", value="v2.tar")
    task = client.ready("test", timeout=PATIENCE)
    assert (task.brief.seq, task.inputs) == (seq, {"build": "v2.tar"})


def test_a_task_whose_brief_has_expired_gets_a_new_one(start_worker, monkeypatch):
    monkeypatch.setattr("taskbrief._client.BRIEF_SECONDS", 0)
    client = taskbrief.Client(start_worker("--api", "--output-ttl=1s").url, "s")
    client.submit("t", "Check the nightly backups")
    until(lambda: client.status().backlog == 0)
    client.remember("Nightly backups go to the walrus bucket")
    until(lambda: "walrus" in client.ready("t", timeout=PATIENCE).prompt)


def test_cancelling_leaves_a_success_alone(client):
    client.submit_graph(GRAPH)
    client.finish(client.claim(wait=20), "Built")
    assert not client.cancel("build")
    assert client.cancel("test", "The release is off")
    assert not client.cancel("test")
    ended = client.wait(timeout=PATIENCE)
    assert states(ended) == {"build": "succeeded", "test": "failed", "ship": "skipped"}
    assert client.result("test").content == "The release is off"
    with pytest.raises(taskbrief.NotFound):
        client.cancel("biuld")


def test_a_review_sends_work_back_and_waits_for_the_new_result(client):
    client.submit("code", "Write the report", extra={"ticket": 42})
    client.submit("review", "Review the report", depends_on=["code"], max_attempts=2)
    with pytest.raises(taskbrief.Error, match="wait for it"):
        client.rework("code", "Too early")
    seen = []

    def handler(task):
        seen.append(task)
        if task.id == "code":
            return f"Version {task.attempt}"
        if "Version 2" not in task.prompt:
            client.rework("code", "It counts refunds")
            return taskbrief.Result(error="Rejected")
        return "Approved"

    with working(client, handler, concurrency=2):
        assert client.wait("review", timeout=PATIENCE)["review"].succeeded
    assert [task.id for task in seen] == ["code", "review", "code", "review"]
    assert seen[2]["ticket"] == 42
    assert "Version 1" in seen[2].prompt and "It counts refunds" in seen[2].prompt
