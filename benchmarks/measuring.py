"""Medians of things that take turns, so that a busy moment weighs on all of them alike."""

import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from project import Project

ATTEST = str(Path(sys.executable).with_name("attest"))
MEMORY_MB = 200
# The most that ten times the work may take, as a ratio.
LINEAR = 12


class Bench:
    def __init__(self, home, peers, entries, most_turns, shrink):
        self.home, self.peers, self.entries, self.missed = home, peers, entries, 0
        self.most_turns, self.shrink = most_turns, shrink

    def turns(self, usual):
        return min(usual, self.most_turns or usual)

    def project(self, name):
        return Project.create(self.home / name).set_up()

    def times(self, work, own, other, name, most):
        shown = [f"{seconds:.1f} s" if seconds > 2 else f"{seconds * 1000:.0f} ms" for seconds in (own, other)]
        self._row(work, shown[0], f"{name}, {shown[1]}", f"{own / other:.2f}", f"≤ {most}", own / other <= most)

    def rates(self, work, own, other, name, least):
        self._row(
            work, f"{own:,.0f}/s", f"{name}, {other:,.0f}/s", f"{own / other:.2f}", f"≥ {least}", own / other >= least
        )

    def sizes(self, work, own, other, name, most):
        shown = [f"{size / 1000:.1f} KB" for size in (own, other)]
        self._row(work, shown[0], f"{name}, {shown[1]}", f"{own / other:.2f}", f"≤ {most}", own / other <= most)

    def size(self, work, own, limit):
        self._row(work, f"{own / 1000:.1f} KB", "", "", f"< {limit // 1000} KB", own < limit)

    def memory(self, work, megabytes):
        self._row(f"{work}: memory", f"{megabytes:.0f} MB", "", "", f"< {MEMORY_MB} MB", megabytes < MEMORY_MB)

    def _row(self, work, own, other, ratio, target, is_met):
        self.missed += not is_met
        print(f"| {work} | {own} | {other} | {ratio} | {target}{'' if is_met else ', **missed**'} |", flush=True)


def tell(text):
    print(f"bench: {text}", file=sys.stderr, flush=True)


def in_turns(rounds, *measures, warm_up=1):
    taken = [[measure() for measure in measures] for _ in range(warm_up + rounds)]
    return [median(samples) for samples in zip(*taken[warm_up:], strict=True)]


def timed(command, cwd, *, stdin=b"", code=0, **variables):
    """A function that runs the command, and gives its seconds."""

    def once():
        began = time.perf_counter()
        done = subprocess.run(_words(command), cwd=cwd, input=stdin, capture_output=True, env=os.environ | variables)
        assert done.returncode == code, (command, done.stdout, done.stderr)
        return time.perf_counter() - began

    return once


def watched(command, cwd, meanwhile=None):
    """Its seconds, and the most megabytes that it and its children held together.

    Every few seconds it is stopped for `meanwhile`, which so takes turns even with one long process."""
    began = turn = time.perf_counter()
    peak = 0
    with subprocess.Popen(_words(command), cwd=cwd, stdout=subprocess.DEVNULL, process_group=0) as process:
        while process.returncode is None:
            peak = max(peak, _held(process.pid))
            if meanwhile and (stopped := time.perf_counter()) > turn:
                os.killpg(process.pid, signal.SIGSTOP)
                try:
                    meanwhile()
                finally:
                    os.killpg(process.pid, signal.SIGCONT)
                began += time.perf_counter() - stopped
                turn = time.perf_counter() + 5
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
    assert process.returncode == 0, command
    return time.perf_counter() - began, peak


def _held(pid):
    """Each process counts with its own highest mark, so no peak falls between two looks."""
    try:
        own = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        children = "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    except OSError:
        return 0
    return (int(own[1]) * 1024 / 1e6 if own else 0) + sum(map(_held, children))


def _words(command):
    words = shlex.split(command) if isinstance(command, str) else [str(word) for word in command]
    return [ATTEST, *words[1:]] if words[0] == "attest" else words
