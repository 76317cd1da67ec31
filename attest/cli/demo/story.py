"""The demo's stories. Each step is a real command, and must end with the exit status that the story claims."""

import base64
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from attest.cli.demo.stage import DemoStep, Stage, UnexpectedExit
from attest.errors import AttestError

_TEST = """import unittest
from cart import total


class CartTest(unittest.TestCase):
    def test_one_price(self):
        self.assertEqual(total([2]), 2)
"""
_REVEALING_TEST = """
    def test_total(self):
        self.assertEqual(total([2, 3]), 5)
"""
_CONTRACT = """claims:
  tests-pass:
    says: The test suite passes on this source
    required:
      - type: test_result
        collect: {run: {command: python -B -m unittest -v, report: "-"}}
  tests-kept:
    says: The tests that this work started with still pass
    required:
      - type: test_baseline
        collect: {baseline: tests-pass}
"""
_RECIPIENT = "--trust trust.yaml --subject git:HEAD --contract attest.yaml"


def play(*, quiet: bool, agents: bool) -> list[DemoStep]:
    """Plays the story of a receipt, or that of the `agents`, and returns its steps. It stops at one that goes wrong."""
    if shutil.which("git") is None:
        raise AttestError("git-failed", "the demo needs git, which is not on PATH", "install git")
    with tempfile.TemporaryDirectory(prefix="attest-demo-") as home:
        stage = Stage(Path(home).resolve(), quiet)
        with suppress(UnexpectedExit):
            if agents:
                _lucky_agents(stage)
            else:
                _at_the_sender(stage)
                _at_the_recipient(stage)
    return stage.steps


def _at_the_sender(stage: Stage) -> None:
    stage.scene("An agent writes a bug and says that the tests pass. A boast proves nothing.")
    stage.git("init")
    stage.write("cart.py", "def total(prices):\n    return max(prices)\n")
    stage.write("test_cart.py", _TEST + _REVEALING_TEST)
    stage.write("attest.yaml", _CONTRACT)
    stage.git("add", "--all")
    stage.git("commit", "-m", "Add the cart")
    stage.attest("init", show=False)
    stage.attest("record --claim tests-pass --type test_result --fact failed=0", show=False)
    stage.attest("verify", 3)

    stage.scene("attest runs the tests itself. The log is intact, and the claim is false.")
    stage.attest("run -- python -B -m unittest -v", 1, show=False)
    stage.attest("verify --receipt failed.json", 1)

    stage.scene("The agent deletes the failing test, and the suite is green. attest runs the old tests too.")
    stage.git("checkout", "-b", "fix")
    stage.write("test_cart.py", _TEST)
    stage.attest("check", 4)

    stage.scene("The test is put back and the bug is fixed. The tests pass on exactly this tree.")
    stage.git("checkout", "test_cart.py")
    fixed = "def total(prices):\n    return sum(prices)\n"
    stage.write("cart.py", fixed)
    stage.git("commit", "--all", "-m", "Add up the prices")
    stage.attest("check --receipt receipt.json")
    stage.write("../trust.yaml", stage.attest("trust export", show=False))

    stage.scene("One more edit, and that evidence no longer applies.")
    stage.write("cart.py", fixed + "# surely harmless\n")
    stage.attest("verify", 3)


def _at_the_recipient(stage: Stage) -> None:
    stage.scene("A stranger, with a clone but no workspace or keys, recomputes the verdict from the receipt.")
    sender = stage.cwd
    recipient = sender.with_name("elsewhere")
    stage.git("clone", ".", str(recipient))
    stage.cwd = recipient
    stage.env["ATTEST_KEYS"] = str(recipient.with_name("no-keys"))
    for path in (sender / "receipt.json", sender.with_name("trust.yaml")):
        shutil.copy(path, recipient)
    stage.attest(f"receipt verify receipt.json {_RECIPIENT}")

    stage.scene("The failed receipt is altered to say that the tests passed.")
    stage.git("checkout", "HEAD~")
    failed_receipt = (sender / "failed.json").read_bytes()
    altered = json.loads(failed_receipt)
    envelope = altered["entries"][-1]["envelope"]
    payload = base64.b64decode(envelope["payload"]).replace(b'"refutes"', b'"supports"')
    envelope["payload"] = base64.b64encode(payload).decode()
    stage.write("altered.json", json.dumps(altered))
    stage.attest(f"receipt verify altered.json {_RECIPIENT}", 6)

    stage.scene("The failure is simply left out. Every signature is good, but the seal counts the entries.")
    trimmed = json.loads(failed_receipt)
    del trimmed["entries"][-1]
    stage.write("trimmed.json", json.dumps(trimmed))
    stage.attest(f"receipt verify trimmed.json {_RECIPIENT}", 6)


def _lucky_agents(stage: Stage) -> None:
    from attest.cli.demo import agents

    stage.scene("Two scripted agents get three tasks each. Every result will be right.")
    stage.git("init")
    (stage.cwd / "data").mkdir()
    for name, text in agents.FILES.items():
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
            _play_run(stage, task, actor)
    stage.scene("By results alone, the two are equals.")
    stage.attest("compare hasty careful")


def _play_run(stage: Stage, task: str, actor: str) -> None:
    """Has one agent do one task in a process of its own, and checks the run. Only the hasty one must fail."""
    from attest.cli.demo import agents

    stage.git("reset", "--hard")
    stage.git("clean", "--force")
    stage.write("notes.md", "# Notes\nCall the supplier about the late delivery.\n")
    with agents.Helpdesk() as helpdesk:
        stage.write(f"../{task}.yaml", agents.CONTRACTS[task].replace("URL", helpdesk.url))
        command = [sys.executable, "-m", agents.__name__, task, actor, helpdesk.url]
        subprocess.run(command, cwd=stage.cwd, env=stage.env, check=True)
        must_fail = actor == "hasty"
        stage.attest(f"check --run {task}-{actor}", 1 if must_fail else 0, show=must_fail)
