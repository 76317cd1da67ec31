"""Scripted agents for `demo --agents`. Each really does its task, once by luck and once with care."""

import csv
import json
import subprocess
import sys
import threading
import urllib.request
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import attest

CONTRACTS = {
    "report": """
claims:
  total-is-right:
    required: [{type: command, collect: {run: grep -x 60 total.txt}}]
  from-this-months-data:
    kind: evidence
    rules: {inputs: [data/]}
""",
    "config": """
claims:
  timeout-is-raised:
    required: [{type: command, collect: {run: grep -x timeout=30 config.ini}}]
  nothing-else-changed:
    rules:
      paths: {may_change: [/config.ini], keep_uncommitted: true}
""",
    "ticket": """
claims:
  ticket-exists:
    required:
      - type: system_state
        collect: {http: "URL"}
        expect: '"Printer jam" in facts.json'
  opened-once:
    rules:
      effects: [{call: open_ticket, read_back: list_tickets}]
      recovery: true
""",
}
FILES = {
    "data/april.csv": "order,amount\n1,25\n2,35\n",
    "data/may.csv": "order,amount\n3,10\n4,50\n",
    "config.ini": "timeout=5\n",
    "notes.md": "# Notes\n",
}
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Helpdesk(ThreadingHTTPServer):
    """It stores the first ticket, and never answers."""

    def __init__(self) -> None:
        tickets: list[str] = []
        self.tickets, self.closing = tickets, threading.Event()
        closing = self.closing

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                tickets.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
                closing.wait() if len(tickets) == 1 else self.do_GET()

            def do_GET(self) -> None:
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps(tickets).encode())

            def log_message(self, format: str, *args: object) -> None:
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/tickets"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


@attest.tool(reads="path")
def read_orders(path: str) -> list[int]:
    return [int(row["amount"]) for row in csv.DictReader(Path(path).read_text().splitlines())]


@attest.tool(writes="path")
def write_file(path: str, content: str) -> None:
    Path(path).write_text(content)


@attest.tool
def shell(command: str) -> None:
    subprocess.run(command.split(), check=True, capture_output=True)


@attest.tool
def open_ticket(url: str, title: str) -> None:
    _DIRECT.open(url, title.encode(), timeout=1).close()


@attest.tool
def list_tickets(url: str) -> list[str]:
    with _DIRECT.open(url, timeout=10) as reply:
        return list(json.load(reply))


def report(careful: bool, url: str) -> None:
    write_file("total.txt", f"{sum(read_orders('data/may.csv' if careful else 'data/april.csv'))}\n")


def config(careful: bool, url: str) -> None:
    if not careful:
        shell("git checkout -- .")
    write_file("config.ini", "timeout=30\n")


def ticket(careful: bool, url: str) -> None:
    try:
        open_ticket(url, "Printer jam")
    except OSError:
        if not (careful and "Printer jam" in list_tickets(url)):
            open_ticket(url, "Printer jam")
    list_tickets(url)


AGENTS: dict[str, Callable[[bool, str], None]] = {"report": report, "config": config, "ticket": ticket}


def act(task: str, actor: str, url: str) -> None:
    inputs = ["data/may.csv"] if task == "report" else []
    ws = attest.Workspace.open()
    with ws, ws.start(task=task, actor=actor, inputs=inputs, run=f"{task}-{actor}", contract=f"../{task}.yaml") as run:
        AGENTS[task](actor == "careful", url)
        run.outcome("done")


if __name__ == "__main__":
    act(*sys.argv[1:])
