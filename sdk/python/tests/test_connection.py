import contextlib
import http.client
import http.server
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import PATIENCE, until, working

import taskbrief

TOKEN = "a-token-for-these-tests"


@contextlib.contextmanager
def serving(answer):
    """Serves `answer(request, body)`, which returns a status and a body, or None to hang up."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            if reply := answer(self, self.rfile.read(int(self.headers["Content-Length"]))):
                self.send_response(reply[0])
                self.end_headers()
                self.wfile.write(reply[1])

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_without_a_worker_the_error_says_to_start_one(nobody):
    with pytest.raises(taskbrief.Unavailable, match=f"{nobody}.*`worker --api`"):
        taskbrief.Client(nobody, "s", retry_for=0.2).remember("A note")


def test_without_the_api_the_error_says_to_turn_it_on(start_worker):
    client = taskbrief.Client(start_worker().url, "s")
    for call in (lambda: client.remember("A note"), lambda: client.work(print)):
        with pytest.raises(taskbrief.Error, match="start the worker with --api"):
            call()


def test_a_token(start_worker):
    url = start_worker("--api", "--api-token", TOKEN).url
    assert taskbrief.Client(url, "s", token=TOKEN + "\n").remember("A note").seq == 1
    stranger = taskbrief.Client(url, "s", token="not-the-token")
    for call in (stranger.status, lambda: stranger.work(print)):
        with pytest.raises(taskbrief.Error, match="--api-token.*token=") as refusal:
            call()
        assert (refusal.value.status, refusal.value.code) == (401, "unauthorized")


def test_a_token_that_only_claims_still_ends_its_tasks(start_worker):
    worker = start_worker("--api", "--api-token", TOKEN)
    command = [worker.command[0], "token", "--api-token", TOKEN, "--session=s", "--allow=claim"]
    agent = taskbrief.Client(worker.url, token=subprocess.check_output(command, text=True))
    owner = taskbrief.Client(worker.url, "s", token=TOKEN)
    for id in "ab":
        owner.report(id, value=id * 600_000)
    owner.submit("large-inputs", "Join them", depends_on=["a", "b"])
    owner.submit("large-output", "Print the log")
    with working(agent, lambda task: "A line.\n" * 200_000):
        ended = owner.wait(timeout=PATIENCE)
    assert (ended["large-inputs"].state, ended["large-output"].state) == ("failed", "succeeded")
    assert "left out cannot be read" in owner.result("large-inputs").content
    assert owner.result("large-output").content.endswith("could not be stored.]")


@pytest.mark.parametrize("url", ["127.0.0.1:8090", "nats://127.0.0.1:4222", "", "http://a:b:c"])
def test_what_is_no_http_address_is_refused(url):
    with pytest.raises(ValueError, match="--http"):
        taskbrief.Client(url)


def test_a_call_without_its_session_says_so(nobody):
    with pytest.raises(ValueError, match="session="):
        taskbrief.Client(nobody).search("backups")
    with pytest.raises(ValueError, match="session is empty"):
        taskbrief.Client(nobody, "").work(print)


def test_another_server_is_not_taken_for_ours():
    with (
        serving(lambda *_: (200, b"<h1>Welcome</h1>")) as url,
        pytest.raises(taskbrief.Error, match="Welcome.*not taskbrief's API"),
    ):
        taskbrief.Client(url, "s").remember("A note")


def pass_on(worker, request, body):
    with contextlib.closing(http.client.HTTPConnection(worker.url[7:])) as upstream:
        upstream.request("POST", request.path, body, dict(request.headers))
        reply = upstream.getresponse()
        return reply.status, reply.read()


def test_a_proxys_own_refusals_lose_no_result(worker, client):
    output = "A line.\n" * 200_000
    without_route = ["result"]

    def proxy(request, body):
        if without_route and request.path.endswith("result"):
            without_route.clear()
            return 404, b"404 page not found"
        if len(body) > 2**20:
            return 413, b"<h1>Request Entity Too Large</h1>"
        return pass_on(worker, request, body)

    client.submit("t", "Print the log")
    with serving(proxy) as url:
        behind = taskbrief.Client(url, client.session)
        assert behind.finish(behind.claim(wait=20), output).final
    assert client.graph()["t"].succeeded
    is_whole = client.get("t/output", "tool_result").content.strip() == output.strip()
    assert is_whole


def test_a_handler_is_stopped_once_its_token_has_expired(worker, client):
    started, stopped = threading.Event(), threading.Event()

    def proxy(request, body):
        if started.is_set():
            return 401, b'{"code": "token_expired", "detail": "the token has expired"}'
        return pass_on(worker, request, body)

    def handler(task):
        try:
            started.set()
            until(lambda: False)
        except taskbrief.Cancelled:
            stopped.set()

    client.submit("t", "Count the stock")
    with serving(proxy) as url, pytest.raises(taskbrief.Error, match="has expired"):
        taskbrief.Client(url, client.session).work(handler)
    assert stopped.is_set()


def test_an_event_whose_reply_is_lost_is_stored_once(worker, client):
    faults = [(502, b"Bad Gateway"), None]

    def relay(request, body):
        reply = pass_on(worker, request, body)
        return faults.pop() if faults else reply

    with serving(relay) as url:
        flaky = taskbrief.Client(url, client.session, retry_for=PATIENCE)
        assert flaky.remember("Hello", kind="message").duplicate
        assert not flaky.remember("Hello", kind="message").duplicate
    assert len(client.documents()) == 2


def test_a_call_outlasts_a_restart(start_worker):
    worker = start_worker("--api")
    client = taskbrief.Client(worker.url, "s")
    client.remember("Before")
    worker.kill()
    with ThreadPoolExecutor(1) as thread:
        storing = thread.submit(client.remember, "During")
        worker.start()
        assert storing.result().seq == 2


def test_only_another_machine_is_reached_through_a_proxy(worker, client, monkeypatch):
    proxied = []

    def proxy(request, _):
        proxied.append(request.path)
        return 202, b'{"seq": 1}'

    with serving(proxy) as url:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        for host in ("127.0.0.1", "localhost", "LocalHost"):
            taskbrief.Client(worker.url.replace("127.0.0.1", host), client.session).remember(host)
        taskbrief.Client("http://briefs.invalid/behind/", "s").remember("A note")
    assert proxied == ["http://briefs.invalid/behind/v1/sessions/s/knowledge"]
    assert len(client.documents()) == 3
