"""Runs a real agent program beside the scripted model, cut off from the network and from the developer's settings."""

import contextlib
import json
import os
import pickle
import re
import select
import subprocess
import sys
import tempfile
import termios
import time
from dataclasses import dataclass
from pathlib import Path

import services

from live import wires
from live.agent_programs import PROGRAMS

_MODULES = services.TOOLS / "agents/node_modules"
# Root is treated differently: Codex's own sandbox cannot start for root inside the supervisor's.
_AS_A_USER = ("unshare", "--user", "--map-user=1000", "--map-group=1000")
# This only ends a session that hangs.
_SESSION_SECONDS = 600


@dataclass
class Session:
    """A session that has ended: its status, all that it printed, and each request for a step that the model got."""

    code: int
    output: str
    requests: list

    @property
    def told(self):
        """All that the model and its subagents were told, apart from the program's standing instructions."""
        return "\n".join(wires.told(request) for request in self.requests)

    def told_at(self, number):
        """All that one request had been told so far."""
        return wires.told(self.requests[number])


class Terminal:
    """The user's side of a terminal in which `process` runs."""

    def __init__(self, process, device):
        self.process, self._device, self._received = process, device, b""
        self._deadline = time.monotonic() + _SESSION_SECONDS

    @property
    def shown(self):
        """All that was written, without escape codes or spaces, since a program may move the cursor in their place."""
        return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]|\s", "", self._received.decode(errors="replace"))

    def type(self, keys):
        self._device.write(keys.encode())

    def wait_for(self, text):
        """Reads until the text has been shown."""
        while text.replace(" ", "") not in self.shown:
            assert self._read(), f"{text!r} was not shown: {self.shown}"

    def wait_for_end(self):
        """Reads all that is left, and returns the command's status."""
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        seconds_left = self._deadline - time.monotonic()
        assert seconds_left > 0 and select.select([self._device], [], [], seconds_left)[0], f"it hangs: {self.shown}"
        try:
            self._received += self._device.read(1 << 16)
        except OSError:  # The program has closed its side.
            return False
        return True


class LiveAgent:
    """One real program, set up in `home`, which is a test's own. Skips the test where the program cannot be run."""

    def __init__(self, name, home):
        self.program, self.home = PROGRAMS[name], home
        self.namespaces = _namespaces()
        executable = min(_MODULES.glob(self.program.executable), default=None)
        if executable is None:
            services.lacking(f"{name} is not installed")
        commands = home / "bin"
        commands.mkdir(parents=True, exist_ok=True)
        (commands / self.program.command).symlink_to(executable.resolve())
        for file, text in self.program.home_files.items():
            (home / file).parent.mkdir(parents=True, exist_ok=True)
            (home / file).write_text(text)
        folders = [commands, Path(sys.executable).parent, Path(services.program("node")).parent, "/usr/bin", "/bin"]
        self.environment = {"HOME": str(home), "PATH": os.pathsep.join(map(str, folders)), "LANG": "C.UTF-8"}
        self.environment |= self.program.variables

    @property
    def headless(self):
        """The command line that has the program do one task."""
        return [self.program.command, *self.program.headless]

    def play(self, script, directory, command=None, **variables):
        """Plays a script in `directory`. `command` takes the place of `headless`, to add flags or a wrapper to it."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process, record = self._start(script, directory, command or self.headless, variables, streams)
        with process:
            try:
                output, _ = process.communicate(timeout=_SESSION_SECONDS)
            finally:
                process.kill()
        return Session(process.returncode, output.decode(errors="replace"), _requests(record))

    @contextlib.contextmanager
    def in_terminal(self, script, directory, command):
        """Plays a script with a terminal as the command's own, and yields that."""
        ours, theirs = os.openpty()
        termios.tcsetwinsize(theirs, (50, 200))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        command = ["setsid", "--ctty", "--wait", *command]
        process, _ = self._start(script, directory, command, {"TERM": "xterm-256color"}, streams)
        os.close(theirs)
        with process, open(ours, "r+b", buffering=0) as device:
            try:
                yield Terminal(process, device)
            finally:
                process.kill()

    def _start(self, script, directory, command, variables, streams):
        folder = Path(tempfile.mkdtemp(prefix="session-", dir=self.home.parent))
        plan = {
            "program": self.program,
            "script": script,
            "directory": directory,
            "command": [*_AS_A_USER, *map(str, command)],
            "environment": self.environment | {"PWD": str(directory)} | variables,
            "record": folder / "requests.jsonl",
        }
        plan["record"].touch()
        (folder / "plan").write_bytes(pickle.dumps(plan))
        model = [sys.executable, "-m", "live.model", folder / "plan"]
        support = Path(__file__).parents[1]
        return subprocess.Popen([*self.namespaces, *model], cwd=support, env={}, **streams), plan["record"]


def _namespaces():
    """Returns the command that runs another with no network but loopback, and leaves none of its processes behind."""
    command = [services.program("unshare"), "--net", "--pid", "--kill-child", "--mount-proc"]
    if os.getuid() != 0:
        command.append("--map-root-user")
    if subprocess.run([*command, *_AS_A_USER, "true"], capture_output=True).returncode:
        services.lacking("unshare cannot make namespaces here")
    return command


def _requests(record):
    return [json.loads(line) for line in record.read_text().splitlines()]
