"""Two shards in a namespace, behind a token, with a stand-in for Ollama. All of it is on free loopback ports."""

import json
import os
import random
import re
import secrets
import signal
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

NAMESPACE = "acme"
PATIENCE_S = 60
SYNONYMS = {"login": "authentication", "fails": "error"}


def vector_of(text):
    """A bag of words, to which the synonyms are alike."""
    vector = [0.0] * 256
    for word in re.findall(r"\w{4,}", text.lower()) or [text]:
        source = random.Random(SYNONYMS.get(word, word))
        vector = [value + source.uniform(-1, 1) for value in vector]
    return vector


class Embedder(BaseHTTPRequestHandler):
    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        self.send_response(401 if self.server.failing else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"embeddings": [vector_of(text) for text in texts]}).encode())

    def log_message(self, *_):
        pass


class Fleet:
    """The first worker serves the pages, and the second has the sessions shop, launch and stuck."""

    FIRSTS_SESSION = "busy"

    def __enter__(self):
        self.token, self.workers = secrets.token_hex(16), []
        self.embedder = ThreadingHTTPServer(("127.0.0.1", 0), Embedder)
        self.embedder.failing = False
        threading.Thread(target=self.embedder.serve_forever, daemon=True).start()
        try:
            self.first, ready = self.start("1/2", "--listen", "127.0.0.1:0", "--sync", "interval")
            self.second, _ = self.start("2/2", "--nats", ready["nats"])
            self.url = ready["http"]
            self.connect(int(ready["nats"].rpartition(":")[2]))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for worker in reversed(self.workers):
            self.stop(worker)

    def start(self, shard, *flags):
        folder = Path(os.environ["SCRATCH"], f"shard-{shard[0]}")
        log = folder.with_suffix(".log")
        settings = {
            "INSPECTOR_TOKEN": self.token,
            "NAMESPACE": NAMESPACE,
            "SHARD": shard,
            "DATA": str(folder),
            "HTTP": "127.0.0.1:0",
            "DEADLINE": "1m",
            "LEASE": "1h",
            "LOG_LEVEL": "debug",
            "LOG_FORMAT": "json",
            "EMBEDDER": "ollama",
            "EMBEDDER_MODEL": "words",
            "EMBEDDER_URL": f"http://127.0.0.1:{self.embedder.server_port}",
        }
        with log.open("w") as output:
            worker = subprocess.Popen([Path(os.environ["BIN"], "worker"), *flags], stderr=output, env={f"TASKBRIEF_{name}": value for name, value in settings.items()})
        self.workers.append(worker)
        deadline = time.monotonic() + PATIENCE_S
        while worker.poll() is None and time.monotonic() < deadline:
            if ready := re.search(r'^(.*"msg":"ready".*)\n', log.read_text(), re.MULTILINE):
                return worker, json.loads(ready[1])
            time.sleep(0.05)
        raise AssertionError(f"the worker did not start: {log.read_text()}")

    def stop(self, worker):
        worker.send_signal(signal.SIGCONT)
        worker.terminate()
        worker.wait()

    def logs(self):
        return "".join(log.read_text() for log in Path(os.environ["SCRATCH"]).glob("shard-*.log"))

    def connect(self, port):
        """Speaks NATS itself, since the publisher would refuse an invalid input, and takes a process for each."""
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.lines = self.socket.makefile("rb")
        self.socket.sendall(f'CONNECT {{"verbose":false}}\r\nSUB stored 1\r\nSUB {NAMESPACE}.task.ready.* 2\r\nSUB {NAMESPACE}.task.forgotten.* 3\r\n'.encode())

    def receive(self, wanted):
        while words := self.lines.readline().split():
            if words[0] == b"PING":
                self.socket.sendall(b"PONG\r\n")
            elif words[0] == b"MSG" and wanted(message := json.loads(self.lines.read(int(words[-1]) + 2))):
                return message
        raise AssertionError("the server closed the connection")

    def send(self, kind, session, body, reply=""):
        subject, data = f"{NAMESPACE}.task.{kind}.{session}".rstrip("."), json.dumps(body)
        self.socket.sendall(f"PUB {subject} {reply} {len(data)}\r\n{data}\r\n".encode())

    def publish(self, kind, session, /, **body):
        self.send(kind, session, body, "stored")
        self.receive(lambda message: "stream" in message)

    def forget(self, session, /, **body):
        self.send("forget", session, body)
        self.receive(lambda message: "briefed" in message and message["session_id"] == session)

    def purge(self, session):
        """Does what --purge-after does, without the wait."""
        data = json.dumps({"filter": f"{NAMESPACE}.task.*.{session}"})
        self.socket.sendall(f"PUB $JS.API.STREAM.PURGE.TASKS_{NAMESPACE} stored {len(data)}\r\n{data}\r\n".encode())
        self.receive(lambda message: "purged" in message)

    def claim(self, **request):
        data = json.dumps(request)
        self.socket.sendall(f"PUB {NAMESPACE}.brief.claim stored {len(data)}\r\n{data}\r\n".encode())
        return self.receive(lambda message: "claim" in message)

    def brief(self, session, /, **task):
        self.send("created", session, task)
        return self.receive(lambda message: message.get("id") == task["id"])
