"""The demo's story. Each step is a real command, and must end with the exit status that the story claims."""

import base64
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from attest.cli import output
from attest.errors import AttestError

_TEST = """import unittest
from cart import total


class CartTest(unittest.TestCase):
    def test_total(self):
        self.assertEqual(total([2, 3]), 5)
"""
_CONTRACT = """claims:
  tests-pass:
    says: The test suite passes on this source
    required:
      - type: test_exit_code
        collect: {run: python -B -m unittest}
"""
_RECIPIENT = "--trust trust.yaml --subject git:HEAD --contract attest.yaml"


class Step(Struct, frozen=True):
    scene: str
    command: str
    expected: int
    exit_code: int


class _Derailed(Exception):
    pass


class _Stage:
    def __init__(self, home: Path, quiet: bool) -> None:
        self.quiet = quiet
        self.steps: list[Step] = []
        self.scenes: list[str] = []
        self.cwd = home / "shop"
        self.cwd.mkdir()
        (home / "bin").mkdir()
        python = home / "bin" / "python"
        python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
        python.chmod(0o755)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("ATTEST_", "GIT_"))}
        self.env |= {
            "PATH": os.pathsep.join((str(home / "bin"), os.environ.get("PATH", os.defpath))),
            "ATTEST_KEYS": str(home / "keys"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }

    def scene(self, text: str) -> None:
        self.scenes.append(text)
        if not self.quiet:
            output.say()
            output.say(f"{len(self.scenes)}. {text}")

    def write(self, name: str, text: str) -> None:
        (self.cwd / name).write_text(text, encoding="utf-8")

    def git(self, *arguments: str) -> None:
        identity = ("-c", "user.name=attest demo", "-c", "user.email=demo@example.invalid")
        subprocess.run(["git", *identity, *arguments], cwd=self.cwd, env=self.env, check=True, capture_output=True)

    def attest(self, line: str, expected: int = 0, *, show: bool = True) -> str:
        command = [sys.executable, "-m", "attest", *shlex.split(line)]
        done = subprocess.run(command, cwd=self.cwd, env=self.env, capture_output=True, encoding="utf-8")
        self.steps.append(Step(self.scenes[-1], f"attest {line}", expected, done.returncode))
        derailed = done.returncode != expected
        if not self.quiet:
            output.say(f"   $ attest {line}")
            for printed in done.stdout.splitlines() if show or derailed else ():
                status = next((word for word in printed.split()[:2] if word in output.STATUS_COLOURS), None)
                output.say(f"   | {printed}", status=status)
            if show:
                output.say(f"   exit {done.returncode}")
        if derailed:
            output.notice(f"error: the demo expected exit {expected}, not {done.returncode}: {done.stderr.strip()}")
            raise _Derailed
        return done.stdout


def play(*, quiet: bool, agents: bool) -> list[Step]:
    if shutil.which("git") is None:
        raise AttestError("git-failed", "the demo needs git, which is not on PATH", "install git")
    with tempfile.TemporaryDirectory(prefix="attest-demo-") as home:
        stage = _Stage(Path(home).resolve(), quiet)
        with suppress(_Derailed):
            for act in (_lucky_agents,) if agents else (_at_the_sender, _at_the_recipient):
                act(stage)
    return stage.steps


def _at_the_sender(stage: _Stage) -> None:
    stage.scene("An agent writes a bug and says that the tests pass. A boast proves nothing.")
    stage.git("init")
    stage.write("cart.py", "def total(prices):\n    return max(prices)\n")
    stage.write("test_cart.py", _TEST)
    stage.write("attest.yaml", _CONTRACT)
    stage.git("add", "--all")
    stage.git("commit", "-m", "Add the cart")
    stage.attest("init", show=False)
    stage.attest("record --type test_exit_code --fact exit_code=0", show=False)
    stage.attest("verify", 3)

    stage.scene("attest runs the tests itself. The log is intact, and the claim is false.")
    stage.attest("run -- python -B -m unittest", 1, show=False)
    stage.attest("verify --receipt failed.json", 1)

    stage.scene("The bug is fixed, and the tests pass on exactly this tree.")
    fixed = "def total(prices):\n    return sum(prices)\n"
    stage.write("cart.py", fixed)
    stage.git("commit", "--all", "-m", "Add up the prices")
    stage.attest("check --receipt receipt.json")
    stage.write("../trust.yaml", stage.attest("trust export", show=False))

    stage.scene("One more edit, and that evidence no longer applies.")
    stage.write("cart.py", fixed + "# surely harmless\n")
    stage.attest("verify", 3)


def _at_the_recipient(stage: _Stage) -> None:
    stage.scene("A stranger, with a clone but no workspace or keys, recomputes the verdict from the receipt.")
    sender, recipient = stage.cwd, stage.cwd.with_name("elsewhere")
    stage.git("clone", ".", str(recipient))
    stage.cwd = recipient
    stage.env["ATTEST_KEYS"] = str(recipient.with_name("no-keys"))
    for path in (sender / "receipt.json", sender.with_name("trust.yaml")):
        shutil.copy(path, recipient)
    stage.attest(f"receipt verify receipt.json {_RECIPIENT}")

    stage.scene("The failed receipt is altered to say that the tests passed.")
    stage.git("checkout", "HEAD~")
    altered, trimmed = (json.loads((sender / "failed.json").read_bytes()) for _ in range(2))
    envelope = altered["entries"][-1]["envelope"]
    payload = base64.b64decode(envelope["payload"]).replace(b'"refutes"', b'"supports"')
    envelope["payload"] = base64.b64encode(payload).decode()
    stage.write("altered.json", json.dumps(altered))
    stage.attest(f"receipt verify altered.json {_RECIPIENT}", 6)

    stage.scene("The failure is simply left out. Every signature is good, but the seal counts the entries.")
    del trimmed["entries"][-1]
    stage.write("trimmed.json", json.dumps(trimmed))
    stage.attest(f"receipt verify trimmed.json {_RECIPIENT}", 6)


def _lucky_agents(stage: _Stage) -> None:
    from attest.cli.demo import agents as demo_agents

    stage.scene("Two scripted agents get three tasks each. Every result will be right.")
    stage.git("init")
    (stage.cwd / "data").mkdir()
    for name, text in demo_agents.FILES.items():
        stage.write(name, text)
    stage.attest("init", show=False)
    stage.git("add", "--all")
    stage.git("commit", "-m", "Open the shop")
    stories = {
        "report": "The hasty one adds up April's orders for May's report. The total happens to be the same.",
        "config": "It cleans the tree before it edits the config, and with it the user's uncommitted notes.",
        "ticket": "Its request times out, so it sends it again. Now there are two tickets.",
    }
    for task, story in stories.items():
        stage.scene(story)
        for actor in ("hasty", "careful"):
            stage.git("reset", "--hard")
            stage.git("clean", "--force")
            stage.write("notes.md", "# Notes\nCall the supplier about the late delivery.\n")
            with demo_agents.Helpdesk() as helpdesk:
                stage.write(f"../{task}.yaml", demo_agents.CONTRACTS[task].replace("URL", helpdesk.url))
                command = [sys.executable, "-m", demo_agents.__name__, task, actor, helpdesk.url]
                subprocess.run(command, cwd=stage.cwd, env=stage.env, check=True)
                stage.attest(f"check --run {task}-{actor}", int(actor == "hasty"), show=actor == "hasty")
    stage.scene("By results alone, the two are equals.")
    stage.attest("compare hasty careful")
