"""Spoils a writer with faults, and then holds the log to all that it had handed out.

slow/test_faults.py runs this file as a program, in a workspace and with programs/faults.c preloaded. The first argument
names the function to call, and its result is printed as JSON.

A writer is a forked child. It reports to its parent whatever it hands out: ids, receipts and checkpoints.
"""

import contextlib
import ctypes
import functools
import itertools
import json
import os
import random
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import NamedTuple

from attest import AttestError, Workspace, verify_receipt
from attest.keys.keyring import default_directory
from attest.verify.integrity import open_checkpoint
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.setup.init import init
from attest.workspace.transparency import publish

MODES = ("kill", "torn", "full", "lost", "saved", "unreadable")
BATCH = 3
WORKSPACE, PRISTINE = Path(".attest").resolve(), Path("../pristine")
SHIM = ctypes.CDLL(os.environ["LD_PRELOAD"])


def shim(name, kind=ctypes.c_int):
    """Returns a global variable of faults.c."""
    return kind.in_dll(SHIM, name)


def arm(mode, step):
    """Starts counting the system calls on the workspace's files, and spoils number `step`. Step 0 never comes."""
    shim("mode").value = MODES.index(mode)
    shim("target").value = step
    shim("steps").value = 0
    shim("directory", ctypes.c_char * 4096).value = bytes(WORKSPACE)


def disarm():
    """Stops counting and spoiling."""
    shim("directory", ctypes.c_char * 4096).value = b""


def append(ws):
    """Logs one entry."""
    return {"ids": [ws.record(type="note", subject="name:x").id]}


def batch(ws):
    """Logs several entries in one commit."""
    with ws.batch():
        return {"ids": [ws.record(type="batched", subject="name:x").id for _ in range(BATCH)]}


def seal(ws):
    """Logs a seal and a verdict, and writes their receipt."""
    receipt = f"../receipt-{os.urandom(6).hex()}.json"
    return {"ids": [ws.verify(subject="name:x", receipt=receipt).id], "receipt": receipt}


def snapshot(ws):
    """Logs an entry that has a new snapshot."""
    Path("../report.tap").write_text(f"1..1\nok 1 {os.urandom(6).hex()}\n")
    captured = ws.collect("report", path="../report.tap", subject="name:x", candidate=True)
    return {"ids": [captured.id], "cut_down": captured.cut_down}


OPERATIONS = {operation.__name__: operation for operation in (append, batch, seal, snapshot)}


class Ending(NamedTuple):
    """What a writer had reported when it ended, and how it ended."""

    reports: list[dict]
    killed: bool


def in_a_child(work, *, kill_after_reports=0, pause=0):
    """Forks, and calls `work` with a function by which to report. It can kill the child `pause` after a report."""
    reading, writing = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            work(lambda message: os.write(writing, json.dumps(message).encode() + b"\n"))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    os.close(writing)
    reports = []
    with open(reading, "rb") as lines:
        for line in lines:
            reports.append(json.loads(line))
            if len(reports) == kill_after_reports:
                time.sleep(pause)
                os.kill(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return Ending(reports, killed=code != 0)


def attempt(ws, operation, report):
    """Reports an operation's result, and a checkpoint. It goes on after an error, as a long-lived program would."""
    with contextlib.suppress(AttestError, OSError):
        report(operation(ws))
    with contextlib.suppress(AttestError, OSError):
        report({"checkpoint": publish.witnessed_checkpoint(ws._workspace)})


def audit(context):
    """Audits the whole log, and shows no progress."""
    return publish.audit_log(context, None, None, lambda what: lambda done, total: None)


def ids_in(reports):
    """Returns the id of every entry that was acknowledged."""
    return [entry_id for report in reports for entry_id in report.get("ids", ())]


def check(reports):
    """Appends, audits, and checks every id, receipt and checkpoint in `reports`. Returns a report of its own."""
    with contextlib.closing(WorkspaceContext.open()) as context:
        added = append(Workspace(context))
        audited = audit(context)
        assert audited.ok, audited.problems
        with context.log.read() as reader:
            assert all(reader.get(entry_id) for entry_id in ids_in(reports))
            checkpoints = [report["checkpoint"] for report in reports if "checkpoint" in report]
            for path in (report["receipt"] for report in reports if "receipt" in report):
                assert verify_receipt(path, ".attest/trust.yaml", as_issued=True).integrity.ok
                checkpoints.append(json.loads(Path(path).read_text())["checkpoint"])
            assert all(reader.extends(open_checkpoint(note, context.log.identity)) for note in checkpoints)
            assert sum(entry.predicate.type == "batched" for entry in reader.newest(["evidence"])) % BATCH == 0
        return {**added, "checkpoint": audited.checkpoint}


def prepare():
    """Does everything once, so that children have nothing left to import, and saves the workspace for `restore`."""
    with Workspace.open() as ws:
        reports = [snapshot(ws), seal(ws)]
    reports.append(check(reports))
    shutil.copytree(WORKSPACE, PRISTINE)
    return reports


def restore():
    """Puts back the workspace that `prepare` saved, and forgets what was signed since."""
    shutil.rmtree(WORKSPACE)
    shutil.copytree(PRISTINE, WORKSPACE)
    for last_signed in default_directory().glob("logs/*/last-signed.json"):
        last_signed.unlink()


def each_step(name, mode, stride):
    """Spoils one operation at each of its system calls in turn, and counts how the writers ended.

    `stride` passes over some writes of pages, which are all alike, and over no other step.
    """
    before, trace = prepare(), Path("../trace")

    def trial(step):
        def work(report):
            with Workspace.open() as ws:
                arm(mode, step)
                attempt(ws, OPERATIONS[name], report)
                if mode not in ("kill", "torn") and step:
                    attempt(ws, append, report)

        restore()
        ending = in_a_child(work)
        check([*before, *ending.reports])
        return ending

    with trace.open("w") as file:
        shim("trace").value = file.fileno()
        unspoiled = trial(0)
        shim("trace").value = -1
    assert not unspoiled.killed and ids_in(unspoiled.reports[:1])
    calls = trace.read_text().splitlines()
    endings = []
    for index, call in enumerate(calls):
        is_like_its_neighbours = calls[index - 1 : index + 2] == [call] * 3
        if index % int(stride) == 0 or not is_like_its_neighbours:
            endings.append(trial(index + 1))
    return {
        "steps": len(endings),
        "killed": sum(ending.killed for ending in endings),
        "unacknowledged": sum(not ids_in(ending.reports[:1]) for ending in endings),
        "cut_down": sum(report.get("cut_down", False) for ending in endings for report in ending.reports),
    }


def each_step_of_init(stride):
    """Kills `init` at each step, and returns the hint that a second `init` then gave, or "" where it worked.

    The workspace must then work, or else a new one in its place.
    """
    hints = []

    def work(report, step):
        arm("torn", step)
        init()

    for step in itertools.count(1, int(stride)):
        shutil.rmtree(WORKSPACE)
        if not in_a_child(functools.partial(work, step=step)).killed:
            return hints
        try:
            init()[0].close()
            hints.append("")
        except AttestError as error:
            hints.append(error.hint)
            shutil.rmtree(WORKSPACE)
            init()[0].close()
        check([])


def calls_before_the_answer(name):
    """Returns the system calls that an operation makes on the workspace's files before it returns."""
    prepare()
    with Path("../trace").open("w") as file, Workspace.open() as ws:
        shim("trace").value = file.fileno()
        arm("kill", 0)
        OPERATIONS[name](ws)
        disarm()
    return Path("../trace").read_text().splitlines()


def write_for_ever(report, chance):
    """Does random operations, and opens the workspace anew after every few."""
    for operations in itertools.cycle((1, 2, 3)):
        with Workspace.open() as ws:
            for _ in range(operations):
                attempt(ws, chance.choice(list(OPERATIONS.values())), report)


def kill_between_lines(chance):
    """Kills a writer before a random line of attest's own code, which it reports."""
    lines_left = chance.randint(1, 20_000)

    def work(report):
        def count_line(frame, event, _):
            nonlocal lines_left
            module = frame.f_globals.get("__name__", "")
            if not module.startswith("attest."):
                return None
            lines_left -= 1
            if lines_left == 0:
                report({"killed_at": f"{module}:{frame.f_lineno}"})
                os.kill(os.getpid(), signal.SIGKILL)
            return count_line

        sys.settrace(count_line)
        write_for_ever(report, chance)

    return in_a_child(work)


def kill_in_a_system_call(chance):
    """Kills a writer half way through a random call that changes the workspace's files."""
    step = chance.randint(1, 300)

    def work(report):
        report({"killed_at": f"system call {step}"})
        arm("torn", step)
        write_for_ever(report, chance)

    return in_a_child(work)


def kill_from_outside(chance):
    """Kills a writer at whichever instruction it has reached, a moment after a random one of its reports."""
    work = functools.partial(write_for_ever, chance=chance)
    return in_a_child(work, kill_after_reports=chance.randint(1, 6), pause=chance.uniform(0, 0.01))


def random_kills(count):
    """Kills `count` writers, and returns for each the way, the place if known, and the entries acknowledged before.

    A writer's own progress decides when it is killed, so a slow or busy machine tries as many places as a quick one.
    """
    before, kills = prepare(), []
    ways = itertools.cycle((kill_between_lines, kill_in_a_system_call, kill_from_outside))
    for number, kill in zip(range(int(count)), ways, strict=False):
        # Several kills on one log, and then a new one, so that each audit stays short.
        if number % 5 == 0:
            restore()
            handed_out = list(before)
        ending = kill(random.Random(number))
        assert ending.killed
        handed_out += ending.reports
        handed_out.append(check(handed_out))
        place = next((report["killed_at"] for report in ending.reports if "killed_at" in report), None)
        kills.append({"way": kill.__name__, "place": place, "acknowledged": len(ids_in(ending.reports))})
    return kills


def each_read():
    """Fails each read of an audit in turn, and returns whether the audit passed. In the last, no read failed."""
    prepare()
    passed = []
    for step in itertools.count(1):
        with contextlib.closing(WorkspaceContext.open()) as context:
            arm("unreadable", step)
            try:
                passed.append(audit(context).ok)
            except (AttestError, OSError):
                passed.append(False)
            disarm()
        if shim("steps").value < step:
            return passed


def with_the_clock_shifted(seconds, *arguments):
    """Runs a command of attest's with the system's clock moved, and exits as it does."""
    from attest.cli.main import run_cli

    shim("clock_shift", ctypes.c_long).value = int(seconds)
    sys.exit(run_cli(arguments))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
