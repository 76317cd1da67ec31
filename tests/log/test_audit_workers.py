"""The audit's workers, as a program that calls attest meets them."""

import fcntl
import os
import subprocess
import sys
from itertools import count, islice

import pytest
from services import eventually

from attest.log import workers

WORK = """
import os

def with_process_id(job):
    return b"%s %d" % (job, os.getpid())
"""
# It has a thread, and no `if __name__ == "__main__"`.
CALLER = """
import itertools, os, sys, threading
from attest.log import workers
from work import with_process_id

print("started", flush=True)
threading.Thread(target=threading.Event().wait, daemon=True).start()
os.sched_getaffinity = lambda _: {0, 1}
results = workers.on_every_core(with_process_id, itertools.repeat(b"job"))
*_, last = itertools.islice(results, 30)
print(int(last.split()[1]) != os.getpid(), flush=True)
sys.stdin.read()
results.close()
"""
# Each process that imports the work holds a lock for as long as it lives.
LOCKING = """
import fcntl
held = open(os.environ["LOCK"])
fcntl.flock(held, fcntl.LOCK_SH)
"""


def with_process_id(job):
    return b"%s %d" % (job, os.getpid())


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1}, raising=False)


def test_results_keep_their_order_few_jobs_are_read_ahead_and_closing_ends_the_workers():
    numbers = count()
    results = workers.on_every_core(with_process_id, (b"%d" % number for number in numbers))
    pairs = [result.split() for result in islice(results, 100)]
    results.close()
    assert [int(job) for job, _ in pairs] == list(range(100)) and next(numbers) < 110
    worker_ids = {int(process_id) for _, process_id in pairs} - {os.getpid()}
    assert len(worker_ids) == 2
    for worker_id in worker_ids:
        with pytest.raises(ChildProcessError):
            os.waitpid(worker_id, os.WNOHANG)


@pytest.fixture
def caller(tmp_path):
    """A running program whose workers are up. Its working directory shadows modules that a worker imports."""
    program = tmp_path / "program"
    program.mkdir()
    (program / "work.py").write_text(WORK + LOCKING)
    (program / "caller.py").write_text(CALLER)
    (tmp_path / "lock").touch()
    for name in ("signal", "socket", "multiprocessing"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit")
    options = {"env": os.environ | {"LOCK": "lock"}, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, program / "caller.py"], cwd=tmp_path, **options) as process:
        assert [process.stdout.readline(), process.stdout.readline()] == [b"started\n", b"True\n"]
        yield process


def test_a_caller_needs_no_main_guard(caller):
    assert caller.communicate() == (b"", None) and caller.returncode == 0


def test_workers_end_when_their_parent_is_killed(caller, tmp_path):
    caller.kill()
    caller.wait()
    with open(tmp_path / "lock") as lock:
        assert eventually(lambda: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB) or "free", 30) == "free"
