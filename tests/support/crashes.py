"""Runs under programs/faults.c, in a workspace: spoils a writer, and holds the log to all that it had handed out."""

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

from attest import AttestError, Workspace, verify_receipt
from attest.verify.integrity import open_checkpoint
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.setup import init as creation
from attest.workspace.transparency import publish as publishing

MODES = ("kill", "torn", "full", "lost", "saved", "unreadable")
BATCH = 3
WORKSPACE, PRISTINE = Path(".attest").resolve(), Path("../pristine")
SHIM = ctypes.CDLL(os.environ["LD_PRELOAD"])


def shim(name, kind=ctypes.c_int):
    return kind.in_dll(SHIM, name)


def arm(mode, step):
    shim("mode").value, shim("target").value, shim("steps").value = MODES.index(mode), step, 0
    shim("directory", ctypes.c_char * 4096).value = bytes(WORKSPACE)


def disarm():
    shim("directory", ctypes.c_char * 4096).value = b""


def append(ws):
    return {"ids": [ws.record(type="note", subject="name:x").id]}


def batch(ws):
    with ws.batch():
        return {"ids": [ws.record(type="batched", subject="name:x").id for _ in range(BATCH)]}


def seal(ws):
    receipt = f"../receipt-{os.urandom(6).hex()}.json"
    return {"ids": [ws.verify(subject="name:x", receipt=receipt).id], "receipt": receipt}


def snapshot(ws):
    Path("../report.tap").write_text(f"1..1\nok 1 {os.urandom(6).hex()}\n")
    return {"ids": [ws.collect("report", path="../report.tap", subject="name:x", candidate=True).id]}


WORKS = {each.__name__: each for each in (append, batch, seal, snapshot)}


def in_a_child(work, *, kill_after=None):
    """What it had handed out when it ended, and whether it was killed."""
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            work(lambda told: os.write(writing, json.dumps(told).encode() + b"\n"))
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    os.close(writing)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(pid, signal.SIGKILL)
    with open(reading, "rb") as lines:
        told = list(map(json.loads, lines))
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return told, code != 0


def attempt(ws, work, tell):
    """After an error it goes on with the same handle, as a long-lived program would."""
    with contextlib.suppress(AttestError, OSError):
        tell(work(ws))
    with contextlib.suppress(AttestError, OSError):
        tell({"checkpoint": publishing.checkpoint(ws._workspace)})


def audit(site):
    return publishing.audit_log(site, None, None, lambda what: lambda done, total: None)


def check(told):
    """Returns one more thing that is now handed out."""
    with contextlib.closing(WorkspaceContext.open()) as site:
        added = append(Workspace(site))
        report = audit(site)
        assert report.ok, report.problems
        with site.log.read() as reader:
            assert all(reader.get(one) for each in told for one in each.get("ids", ()))
            notes = [each["checkpoint"] for each in told if "checkpoint" in each]
            for path in (each["receipt"] for each in told if "receipt" in each):
                assert verify_receipt(path, ".attest/trust.yaml", as_issued=True).integrity.ok
                notes.append(json.loads(Path(path).read_text())["checkpoint"])
            assert all(reader.holds(open_checkpoint(each, site.log.identity)) for each in notes)
            assert sum(each.predicate.type == "batched" for each in reader.newest(["evidence"])) % BATCH == 0
        return {**added, "checkpoint": report.checkpoint}


def prepare():
    """Everything is done once, so that children have nothing left to import."""
    with Workspace.open() as ws:
        told = [each(ws) for each in (snapshot, seal)]
    told.append(check(told))
    shutil.copytree(WORKSPACE, PRISTINE)
    return told


def restore():
    shutil.rmtree(WORKSPACE)
    shutil.copytree(PRISTINE, WORKSPACE)


def each_step(name, mode, stride):
    """`stride` passes over some writes of pages, which are all alike, and over no other step."""
    before, trace = prepare(), Path("../trace")

    def trial(step):
        def work(tell):
            with Workspace.open() as ws:
                arm(mode, step)
                attempt(ws, WORKS[name], tell)
                if mode not in ("kill", "torn") and step:
                    attempt(ws, append, tell)

        restore()
        told, killed = in_a_child(work)
        check([*before, *told])
        return killed, any("ids" in each for each in told[:1])

    with trace.open("w") as file:
        shim("trace").value = file.fileno()
        assert trial(0) == (False, True)
        shim("trace").value = -1
    calls = trace.read_text().splitlines()
    chosen = [n for n, call in enumerate(calls) if n % int(stride) == 0 or calls[n - 1 : n + 2] != [call] * 3]
    results = [trial(n + 1) for n in chosen]
    return {
        "steps": len(results),
        "killed": sum(e[0] for e in results),
        "unacknowledged": sum(not e[1] for e in results),
    }


def each_step_of_init(stride):
    """For each step: what a second `init` said after a kill there. The workspace then works, or can be made anew."""
    said = []

    def work(tell, step):
        arm("torn", step)
        creation.init()

    for step in itertools.count(1, int(stride)):
        shutil.rmtree(WORKSPACE)
        if not in_a_child(functools.partial(work, step=step))[1]:
            return said
        try:
            creation.init()[0].close()
            said.append("")
        except AttestError as error:
            said.append(error.hint)
            shutil.rmtree(WORKSPACE)
            creation.init()[0].close()
        check([])


def calls_before_the_answer(name):
    prepare()
    with Path("../trace").open("w") as file, Workspace.open() as ws:
        shim("trace").value = file.fileno()
        arm("kill", 0)
        WORKS[name](ws)
        disarm()
    return Path("../trace").read_text().splitlines()


def random_kills(count):
    before, chance, acknowledged = prepare(), random.Random(1), 0

    def work(tell):
        for n in itertools.count():
            with Workspace.open() as ws:
                for _ in range(n % 3 + 1):
                    attempt(ws, chance.choice(list(WORKS.values())), tell)

    for n in range(int(count)):
        # Several kills on one log, and then a new one, so that each audit stays short.
        if n % 5 == 0:
            restore()
            handed_out = list(before)
        told, killed = in_a_child(work, kill_after=chance.uniform(0, 0.05))
        assert killed
        acknowledged += sum(len(each.get("ids", ())) for each in told)
        handed_out += [*told, check([*handed_out, *told])]
    return {"acknowledged": acknowledged}


def each_read():
    """For each read of an audit: whether the audit passed although that read failed."""
    prepare()
    passed = []
    for step in itertools.count(1):
        with contextlib.closing(WorkspaceContext.open()) as site:
            arm("unreadable", step)
            try:
                passed.append(audit(site).ok)
            except (AttestError, OSError):
                passed.append(False)
            disarm()
        if shim("steps").value < step:
            return passed


def with_the_clock_shifted(seconds, *arguments):
    from attest.cli.main import run_cli

    shim("clock_shift", ctypes.c_long).value = int(seconds)
    sys.exit(run_cli(arguments))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
