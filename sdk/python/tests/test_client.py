import asyncio
import copy
import dataclasses
import inspect
import json
import logging
import pickle
from datetime import date, datetime, timedelta, timezone

import pytest
from conftest import PATIENCE, ROOT

import taskbrief
from taskbrief import fields, replies


def ids(items):
    return [item.id for item in items]


def test_every_event_and_query(client):
    client.remember("Nightly backups go to the walrus bucket", id="where", title="Backups")
    client.remember("Test a restore, not the backup", id="restore.md", kind="learning")
    assert "walrus" in client.enrich("Check the nightly backups").prompt
    assert client.graph() == {}

    seq = client.submit("check", "Check the nightly backups", extra={"ticket": 2**70}).seq
    task = client.ready("check", timeout=PATIENCE)
    assert (task.brief.seq, task["ticket"], task.attempt) == (seq, 2**70, 1)
    assert "where" in ids(task.brief.hits)

    client.report("check", "All three restore", value={"restored": 3}, files=["backup.sh"])
    result = client.result("check")
    assert (result.content, result.value) == ("All three restore", {"restored": 3})
    assert (result.files, result.failed) == (["backup.sh"], False)
    assert client.graph()["check"].succeeded
    assert "walrus" in client.search("walrus bucket", kinds=["knowledge"]).hits[0].snippet
    assert ids(client.learnings(["restore"]).hits) == ["restore.md"]
    assert ids(client.documents(kinds=["knowledge"])) == ["where"]
    assert client.session in ids(client.status().sessions)

    assert client.forget("where", erase=True).briefed == ["check"]
    with pytest.raises(taskbrief.NotFound):
        client.get("where")
    client.forget_all()
    assert client.documents() == []


def test_both_clients_have_the_same_methods():
    def methods(kind):
        public = (name for name in vars(kind) if name[0] != "_" and name != "session")
        return {name: str(inspect.signature(getattr(kind, name))) for name in public}

    assert methods(taskbrief.Client) == methods(taskbrief.AsyncClient)


def test_an_async_client_serves_one_loop_after_another(worker, client):
    other = taskbrief.AsyncClient(worker.url, client.session)

    async def store_many():
        await asyncio.gather(*(other.remember(f"Note {n}", id=f"n{n}") for n in range(20)))

    asyncio.run(store_many())
    assert len(asyncio.run(other.documents())) == 20
    asyncio.run(other.close())


def test_a_forked_process_can_use_its_parents_client(client, program):
    script = """
        import multiprocessing
        client.remember("From the parent", id="before")
        child = multiprocessing.get_context("fork").Process(target=client.remember, args=["Child"])
        child.start()
        child.join()
        client.remember("From the parent again", id="after")
    """
    assert program(script).wait(PATIENCE) == 0
    assert len(client.documents()) == 3


def test_a_thread_that_outlives_the_main_one_can_use_a_host_name(client, program):
    script = """
        import threading
        def late():
            threading.main_thread().join()
            taskbrief.Client(url.replace("127.0.0.1", "localhost"), session).remember("Late")
        threading.Thread(target=late).start()
    """
    program(script).wait(PATIENCE)
    assert len(client.documents()) == 1


@pytest.mark.parametrize("text", ["a/b", "/a//", "//", "50%", "%2F", "a?b=c#d", "가게", "a+b&c;\\"])
def test_text_in_a_path_stays_text(client, text):
    other = client.in_session(text)
    other.submit(text, "Count the stock")
    task = other.ready(text, timeout=PATIENCE)
    assert (task.id, task.session_id) == (text, text)
    claim = other.claim(wait=20)
    other.finish(claim, "Counted")
    assert other.result(text).content == "Counted"


@pytest.mark.parametrize("session", ["..", ".", "/", "a/../b", "a b", "a\n", "x" * 129])
def test_a_session_that_cannot_be_one_is_refused(client, session):
    with pytest.raises(taskbrief.Error) as refusal:
        client.in_session(session).remember("A note")
    assert refusal.value.code == "invalid_session"


def test_pythons_own_values_become_json(client):
    @dataclasses.dataclass
    class Plan:
        steps: tuple
        due: date

    moment = datetime(2026, 5, 4, 9, 30, tzinfo=timezone.utc)
    client.report("t", {"name": "é\udcff"}, value=Plan((1, 2), moment.date()), time=moment)
    result = client.result("t")
    assert json.loads(result.content) == {"name": "é\ufffd"}
    assert result.value == {"steps": [1, 2], "due": "2026-05-04"}
    assert result.time == "2026-05-04T09:30:00Z"
    client.remember("Just now", id="new")
    assert ids(client.documents(since=timedelta(hours=1), kinds={"knowledge"})) == ["new"]


def test_a_misspelt_argument_is_refused_and_an_ignored_one_is_logged(client, caplog):
    with pytest.raises(TypeError, match="'depend_on'.*depends_on"):
        client.submit("t", "Ship", depend_on=["build"])
    client.remember("A note", expires="some day")
    assert "expires" in caplog.text


@pytest.mark.parametrize("megabytes", [2, 9])
def test_a_long_document_comes_back_whole(client, megabytes):
    text = "".join(f"Line {n} é{' ' * 1000}.\n" for n in range(megabytes * 1000)).strip()
    client.remember(text, id="long", title="Long")
    document = client.get("long")
    assert (document.title, len(document.content), document.content == text) == (
        "Long",
        len(text),
        True,
    )


def test_lists_are_read_to_their_last_page(worker, client):
    async def store():
        async with taskbrief.AsyncClient(worker.url, client.session) as other:
            for start in range(0, 1010, 10):
                await asyncio.gather(*(other.report(f"t{start + n}", "Done") for n in range(10)))

    asyncio.run(store())
    assert len(client.documents()) == 1010
    assert len(client.wait(f"t{n}" for n in range(1005))) == 1005


def test_a_brief_that_did_not_fit_its_message_is_completed(client):
    client.remember("Nightly backups go to the walrus bucket", title="Backups")
    values = {name: name * 600_000 for name in "ab"}
    for name, value in values.items():
        client.report(name, f"Made {name}", value=value)
    own = {"title": "Log", "content": "A line of the log.\n" * 35_000}
    client.submit("t", "Check the nightly backups", depends_on=["a", "b"], context=[own])
    task = client.claim(wait=20).task
    assert task.brief.omitted[:3] == ["inputs", "prompt", "context"]
    assert task.inputs == values
    for part in ("walrus", "Made a", "## Log", own["content"], "Check the nightly backups"):
        assert part in task.prompt


def test_a_claim_by_hand(client):
    client.submit("t", "Count the stock", queue="stock")
    assert client.claim() is None
    first = client.claim(queues=["stock"], agent="me", wait=20)
    client.heartbeat(first)
    assert client.graph()["t"].agent == "me"
    client.release(first)
    with pytest.raises(taskbrief.ClaimEnded) as ended:
        client.finish(first, "Late")
    assert ended.value.code == "lost"
    assert client.finish(client.claim(queues="stock", wait=20), "Counted").final


def test_a_claims_token_is_not_logged(client, caplog):
    caplog.set_level(logging.INFO)
    client.submit("t", "Count the stock")
    claim = client.claim(wait=20)
    client.heartbeat(claim)
    assert claim.claim not in caplog.text


def test_unknown_fields_pass_and_other_spellings_are_read():
    brief = {"prompt": "p", "later": [{"path": "a.go"}], "hits": [{"id": "h", "new": 1}]}
    task = taskbrief.Task({"ID": 7, "dependsOn": "a", "attempt": "2", "tags": {}, "brief": brief})
    assert (task.id, task.depends_on, task.attempt, task.queue) == ("7", ["a"], 2, "default")
    assert (task.brief["later"], task.brief.hits[0]["new"]) == ([{"path": "a.go"}], 1)
    assert (task.inputs, task.brief.blocked, task.description) == ({}, [], "")
    assert pickle.loads(pickle.dumps(task)).prompt == copy.deepcopy(task).prompt == "p"
    assert json.loads(json.dumps(task)) == task
    assert not hasattr(task, "promt")


@pytest.mark.parametrize(
    ("kind", "schema", "path"),
    [
        (replies.Task, "task.ready", []),
        (replies.Brief, "task.ready", ["brief"]),
        (replies.Hit, "task.ready", ["brief", "hits"]),
        (replies.Place, "task.ready", ["brief", "places"]),
        (replies.Forgotten, "task.forgotten", []),
        (replies.Claim, "brief.claim.reply", []),
        (replies.Finished, "brief.result.reply", []),
        (replies.TaskState, "brief.graph.reply", ["tasks"]),
        (replies.Document, "brief.get.reply", []),
        (replies.Listed, "brief.list.reply", ["documents"]),
        (replies.Found, "brief.search.reply", []),
        (replies.Learnings, "brief.learnings.reply", []),
        (replies.Status, "brief.status.reply", []),
        (fields.TaskFields, "task.created", []),
        (fields.KnowledgeFields, "task.knowledge", []),
        (fields.ReportFields, "task.result", []),
        (fields.SearchOptions, "brief.search", []),
        (fields.ListOptions, "brief.list", []),
        (fields.ClaimOptions, "brief.claim", []),
    ],
)
def test_every_typed_field_is_in_its_schema(kind, schema, path):
    described = json.loads((ROOT / "docs" / "schemas" / f"{schema}.json").read_text())
    for name in path:
        described = described["properties"][name]
        described = described.get("items", described)
    assert set(kind.__annotations__) - {"extra"} <= set(described["properties"])
