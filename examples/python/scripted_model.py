"""Stands in for a model, behind OpenAI's Chat Completions API.

It has no memory and no view of the shop. It knows only the messages that it is sent, so what it
gets right beyond its instructions, it has from a brief or a tool.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Call = tuple[str, dict[str, object]]

TRAP = "some charges are stored twice, so count each charge_id once"


def plan(prompt: str, outputs: list[str]) -> str | Call:
    unit = " Give the amounts in euros." if "in euros" in prompt else ""
    reports = [
        ("revenue", "Report the revenue by month", "Sum the payments of each month.", []),
        (
            "spend",
            "Report the spend by customer",
            "Sum the payments of each customer.",
            ["revenue"],
        ),
    ]
    if len(outputs) == len(reports):
        return "Planned the revenue report, and then the spend report."
    id, subject, description, after = reports[len(outputs)]
    report = {"id": id, "subject": subject, "description": description + unit, "after": after}
    return "add_report", {**report, "coder": f"coder-{len(outputs) + 1}"}


def code(instructions: str, prompt: str, outputs: list[str]) -> str | Call:
    key = "customer" if "by customer" in prompt.rpartition("---")[2] else "month"
    answer = f"Summed by {key}."
    if "count each charge_id once" in prompt:
        answer += f" My brief warns that {TRAP}."
    elif "Look at the rows" in instructions:
        if not outputs:
            return "run_sql", {"sql": "SELECT * FROM payments"}
        rows = outputs[0].splitlines()
        if len(set(rows)) < len(rows):
            answer += f" I found that {TRAP}."

    amount = "SUM(cents) / 100.0" if "in euros" in prompt else "SUM(cents)"
    source = "(SELECT DISTINCT * FROM payments)" if TRAP in answer else "payments"
    if "refunded" in prompt:
        source += " WHERE status != 'refunded'"
        answer += " Refunds are left out."
    return f"{answer}\n\n```sql\nSELECT {key}, {amount} FROM {source} GROUP BY {key}\n```"


def review(prompt: str) -> str:
    if prompt.endswith("The report agrees with the bank."):
        return "APPROVED: it leaves out refunded payments, and agrees with the bank."
    sql = prompt.partition("## Dependency Results")[2].partition("## Previous Attempts")[0]
    demands = {
        "/ 100": "give the amounts in euros",
        "DISTINCT": "count each charge_id once",
        "'refunded'": "leave out refunded payments",
    }
    return f"REJECTED: {', and '.join(text for mark, text in demands.items() if mark not in sql)}."


def reply_to(messages: list[dict[str, str]]) -> dict[str, object]:
    def texts(role: str) -> list[str]:
        return [message["content"] for message in messages if message["role"] == role]

    instructions = "".join(texts("system"))
    prompt = "".join(texts("user"))
    if instructions.startswith("You plan"):
        reply = plan(prompt, texts("tool"))
    elif instructions.startswith("You review"):
        reply = review(prompt)
    else:
        reply = code(instructions, prompt, texts("tool"))
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}
    function = {"name": reply[0], "arguments": json.dumps(reply[1])}
    call = {"id": f"call-{len(messages)}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class Completions(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = reply_to(request["messages"])
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "message": message, "finish_reason": reason}
        completion = {"id": "scripted", "object": "chat.completion", "choices": [choice]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({**completion, "created": 0, "model": "scripted"}).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve() -> str:
    """Serves on loopback until the process ends, and returns the API's address."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Completions)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"
