"""A temporary folder in which the demo runs real commands, apart from the user's own keys and git settings."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from msgspec import Struct

from attest.cli import output


class DemoStep(Struct, frozen=True):
    """One command of the demo, with the exit status that its scene expects and the one that it gave."""

    scene: str
    command: str
    expected: int
    exit_code: int


class UnexpectedExit(Exception):
    """A command did not end as the story says, so the rest of it cannot be played."""


class Stage:
    """Runs commands in `cwd` with the variables `env`, and keeps their `steps`. Unless `quiet`, it prints them."""

    def __init__(self, home: Path, quiet: bool) -> None:
        self.steps: list[DemoStep] = []
        self.cwd = home / "shop"
        self.cwd.mkdir()
        self.env = _own_environment(home)
        self._quiet = quiet
        self._scenes: list[str] = []

    def scene(self, text: str) -> None:
        """Begins the next numbered scene."""
        self._scenes.append(text)
        if not self._quiet:
            output.say()
            output.say(f"{len(self._scenes)}. {text}")

    def write(self, name: str, text: str) -> None:
        """Writes a text file, by its path from `cwd`."""
        (self.cwd / name).write_text(text, encoding="utf-8")

    def git(self, *arguments: str) -> None:
        """Runs git under a made-up identity, and shows nothing of it."""
        identity = ("-c", "user.name=attest demo", "-c", "user.email=demo@example.invalid")
        subprocess.run(["git", *identity, *arguments], cwd=self.cwd, env=self.env, check=True, capture_output=True)

    def attest(self, line: str, expected: int = 0, *, show: bool = True) -> str:
        """Runs one attest command and returns its output. Raises UnexpectedExit unless it exits with `expected`."""
        command = [sys.executable, "-m", "attest", *shlex.split(line)]
        process = subprocess.run(command, cwd=self.cwd, env=self.env, capture_output=True, encoding="utf-8")
        status = process.returncode
        self.steps.append(DemoStep(self._scenes[-1], f"attest {line}", expected, status))
        if not self._quiet:
            output.say(f"   $ attest {line}")
            if show or status != expected:
                for printed in process.stdout.splitlines():
                    output.say(f"   | {printed}", status=output.status_among(printed.split()[:2]))
            if show:
                output.say(f"   exit {status}")
        if status != expected:
            output.notice(f"error: the demo expected exit {expected}, not {status}: {process.stderr.strip()}")
            raise UnexpectedExit
        return process.stdout


def _own_environment(home: Path) -> dict[str, str]:
    """Returns variables under which keys go to `home`, git reads no settings, and `python` is this interpreter."""
    programs = home / "bin"
    programs.mkdir()
    python = programs / "python"
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ATTEST_", "GIT_"))}
    return inherited | {
        "PATH": os.pathsep.join((str(programs), os.environ.get("PATH", os.defpath))),
        "ATTEST_KEYS": str(home / "keys"),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
    }
