"""A small second process that also sends the heartbeats.

One long call into C, such as a regular expression's, can hold the interpreter lock, and with it
every thread of its process. The task's lease would end, and another agent would run it too. This
file is also that process's program, so it uses only the standard library.
"""

import contextlib
import json
import logging
import math
import os
import signal
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


class Standby:
    def __init__(self, headers: dict[str, str], is_local: bool) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        # In a frozen or embedding program, sys.executable is that program.
        if Path(sys.executable or "").name.lower().startswith("python"):
            with contextlib.suppress(OSError):
                command = [sys.executable, "-I", "-S", __file__]
                self._process = subprocess.Popen(
                    command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE
                )
        self._has_warned = False
        self._send(headers, is_local)
        if self._process and self._process.stdout:
            self._process.stdout.readline()  # no task is claimed before it has started

    @contextlib.contextmanager
    def keeping(self, url: str, lease_seconds: float, timeout: float | None) -> Iterator[None]:
        """Posts to `url` until `timeout`: a call that never returns must not keep its task."""
        self._send(url, lease_seconds, math.inf if timeout is None else timeout)
        try:
            yield
        finally:
            self._send(url, 0, 0)

    def close(self) -> None:
        self._has_warned = True
        if self._process:
            with self._process:
                self._process.kill()

    def _send(self, *message: object) -> None:
        with contextlib.suppress(OSError, ValueError):  # the process has ended
            if self._process and self._process.stdin:
                self._process.stdin.write(json.dumps(message).encode() + b"\n")
                return
        if not self._has_warned:
            logging.getLogger("taskbrief").warning(
                "no second process sends heartbeats: a handler that holds the interpreter lock "
                "for longer than the worker's --lease will lose its task"
            )
        self._has_warned = True


def _main() -> None:
    # These may go to the whole process group, and the leases must last through the drain.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    parent = os.getppid()
    headers, is_local = json.loads(sys.stdin.readline())
    opener = urllib.request.OpenerDirector()  # it follows no redirect
    opener.add_handler(urllib.request.ProxyHandler({} if is_local else None))
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    leases: dict[str, tuple[float, float]] = {}  # the length, and until when to keep it

    def listen() -> None:
        for url, seconds, timeout in map(json.loads, sys.stdin):
            if timeout:
                leases[url] = (seconds, time.monotonic() + timeout)
            else:
                leases.pop(url, None)
        os._exit(0)

    def beat(url: str) -> None:
        # The parent's own heartbeats see and report what goes wrong.
        with contextlib.suppress(Exception):
            opener.open(urllib.request.Request(url, b"{}", headers), timeout=5).close()

    threading.Thread(target=listen, daemon=True).start()
    print("started", flush=True)
    senders = ThreadPoolExecutor(16)
    last_round = time.monotonic()
    # The pipe alone would not tell of the parent's death if it has forked.
    while os.getppid() == parent:
        time.sleep(0.1)
        now = time.monotonic()
        held = {url: seconds for url, (seconds, end) in leases.copy().items() if now < end}
        if held and now - last_round > min(held.values()) / 4:
            last_round = now
            if not _is_suspended(parent):
                list(senders.map(beat, held))
    os._exit(0)


def _is_suspended(process: int) -> bool:
    try:
        return Path(f"/proc/{process}/stat").read_bytes().rpartition(b") ")[2].startswith(b"T")
    except OSError:  # only Linux tells
        return False


if __name__ == "__main__":
    _main()
