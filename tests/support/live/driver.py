"""Runs a real agent program beside the scripted model, cut off from the network and from the developer's settings."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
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
