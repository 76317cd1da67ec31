"""A real server in its operator's workspace, and members who have their own keys and none of the log's."""

import contextlib
import json
import os
import shutil
import urllib.error
import urllib.request
from pathlib import Path

from project import Project, Result
from services import DIRECT


class Server:
    """A process of `attest serve` on a free port."""

    def __init__(self, operator, flags):
        self.operator, self.flags, self.port = operator, flags, 0
        self.errors = operator.path.parent / f"server-{os.urandom(4).hex()}.log"
        self.start()

    def start(self):
        """Starts it, or starts it again on the same port, and waits until it listens."""
        with self.errors.open("ab") as errors:
            self.process = self.operator.start(f"serve --json --port {self.port} {self.flags}", stderr=errors)
        line = self.process.stdout.readline()
        assert line.startswith(b'{"url"'), (line + self.process.stdout.read()).decode() + self.errors.read_text()
        self.url = json.loads(line)["url"]
        self.port = int(self.url.rpartition(":")[2])

    def kill(self):
        """Ends it with no warning."""
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def ask(self, path, body=None, token=None, **headers):
        """Sends a request, and returns its status, text and headers as `code`, `out` and `err`."""
        sent = {"Content-Type": "application/json", **({"Authorization": f"Bearer {token}"} if token else {})}
        sent |= {name.replace("_", "-"): value for name, value in headers.items()}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        try:
            reply = DIRECT.open(urllib.request.Request(self.url + path, data, sent), timeout=60)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            return Result(reply.status, reply.read().decode(errors="replace"), reply.headers)

    def refused(self, path, status, code, *more, **headers):
        """Sends a request that must be refused with this status and error code, and returns the message."""
        reply = self.ask(path, *more, **headers)
        assert (reply.code, reply.json["error"]["code"]) == (status, code), reply.out
        return reply.json["error"]["message"]


class Team(contextlib.ExitStack):
    """An operator's project, with the servers and members made from it. Leaving the block kills the servers."""

    def __init__(self, operator):
        super().__init__()
        self.operator, self.members = operator, 0

    def serve(self, flags=""):
        """Starts a server."""
        self.server = Server(self.operator, flags)
        self.callback(self.server.kill)
        return self.server

    def move_to(self, database, snapshots=None):
        """Moves the operator's log to PostgreSQL, and returns what `log migrate` printed."""
        flags = f"--store {database.url}" + (f" --snapshots {snapshots}" if snapshots else "")
        moved = self.operator.json(f"log migrate {flags}")
        self.operator.variables["ATTEST_STORE"] = database.url
        return moved

    def token(self, line):
        """Creates a token with these arguments, and returns it."""
        return self.operator.attest(f"token create {line}").out.strip()

    def member(self, token="", url=None):
        """Returns a member in a clone, and so of the same tree. The trust file is kept out of that tree."""
        self.members += 1
        home = self.operator.path.parent
        path, keys = home / f"member{self.members}", home / f"keys{self.members}"
        self.operator.git(f"clone -q . {path}")
        shutil.copytree(Path.home() / ".config/attest/keys", keys, ignore=shutil.ignore_patterns("logs"))
        member = Project(path, ATTEST_LOG=url or self.server.url, ATTEST_KEYS=str(keys), ATTEST_TOKEN=token)
        member.write("attest.trust.yaml", self.operator.attest("trust export").out)
        member.write(".git/info/exclude", "attest.trust.yaml\n")
        return member
