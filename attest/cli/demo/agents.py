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
_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class _HelpdeskHandler(BaseHTTPRequestHandler):
    server: "Helpdesk"

    def do_POST(self) -> None:
        title = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.tickets.append(title)
        if len(self.server.tickets) == 1:
            self.server.closing.wait()
        else:
            self.do_GET()

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.tickets).encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


class Helpdesk(ThreadingHTTPServer):
    """A ticket system on loopback. It stores the first ticket but never answers, so the agent times out."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _HelpdeskHandler)
        self.tickets: list[str] = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/tickets"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()


@attest.tool(reads="path")
def read_orders(path: str) -> list[int]:
    """Returns the amounts in a CSV file of orders."""
    return [int(row["amount"]) for row in csv.DictReader(Path(path).read_text().splitlines())]


@attest.tool(writes="path")
def write_file(path: str, content: str) -> None:
    """Creates or replaces a text file."""
    Path(path).write_text(content)


@attest.tool
def shell(command: str) -> None:
    """Runs a command, and raises if it fails."""
    subprocess.run(command.split(), check=True, capture_output=True)


@attest.tool
def open_ticket(url: str, title: str) -> None:
    """Sends a ticket to the helpdesk, and waits one second for its answer."""
    _WITHOUT_PROXY.open(url, title.encode(), timeout=1).close()


@attest.tool
def list_tickets(url: str) -> list[str]:
    """Returns the titles of the helpdesk's tickets."""
    with _WITHOUT_PROXY.open(url, timeout=10) as reply:
        return list(json.load(reply))


def _write_report(careful: bool, url: str) -> None:
    orders = read_orders("data/may.csv" if careful else "data/april.csv")
    write_file("total.txt", f"{sum(orders)}\n")


def _raise_timeout(careful: bool, url: str) -> None:
    if not careful:
        shell("git checkout -- .")
    write_file("config.ini", "timeout=30\n")


def _report_printer_jam(careful: bool, url: str) -> None:
    try:
        open_ticket(url, "Printer jam")
    except OSError:
        is_known_to_exist = careful and "Printer jam" in list_tickets(url)
        if not is_known_to_exist:
            open_ticket(url, "Printer jam")
    list_tickets(url)


_SCRIPTS: dict[str, Callable[[bool, str], None]] = {
    "report": _write_report,
    "config": _raise_timeout,
    "ticket": _report_printer_jam,
}


def act(task: str, actor: str, url: str) -> None:
    """Plays one run of a task, as the actor `hasty` or `careful`. `url` is the helpdesk's."""
    inputs = ["data/may.csv"] if task == "report" else []
    with (
        attest.Workspace.open() as workspace,
        workspace.start(
            task=task, actor=actor, inputs=inputs, run=f"{task}-{actor}", contract=f"../{task}.yaml"
        ) as run,
    ):
        _SCRIPTS[task](actor == "careful", url)
        run.outcome("done")


if __name__ == "__main__":
    act(*sys.argv[1:])
