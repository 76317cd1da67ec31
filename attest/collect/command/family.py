"""Finds and signals every process that a command started, whichever process group or parent it has by now."""

import os
import signal
import subprocess
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

_TICK_SECONDS = 0.02
# How long processes get to vanish after SIGKILL. One that is stuck in the kernel may never do so.
_VANISH_SECONDS = 1.0


class _Process(NamedTuple):
    """A live process. `started` counts clock ticks since boot, and is 0 where the system has no /proc."""

    pid: int
    parent: int
    group: int
    started: int


class ProcessFamily:
    """The process `pid`, which must not have been waited for yet, and all that descend from it.

    A process whose parent has ended is known by having been seen before, by being in the command's own process group,
    or on Linux by holding one of the `pipes` that only the command was given.
    """

    def __init__(self, pid: int, pipes: Collection[int]) -> None:
        self._pid = pid
        self._pipe_names = {f"pipe:[{os.fstat(pipe).st_ino}]" for pipe in pipes}
        self._started = _start_of(pid)
        # The start time tells a process from a later one that was given the same id.
        self._seen = {(pid, self._started)}

    def send(self, signal_number: int, *, spared_group: int | None = None) -> bool:
        """Signals every member, parents first, and returns whether there was any.

        Of those in `spared_group`, only the command itself is signalled.
        """
        members = self._members()
        for process in members:
            if process.group != spared_group or process.pid == self._pid:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(process.pid, signal_number)
        return bool(members)

    def end(self, grace_seconds: float) -> None:
        """Gives the members this long to end by themselves, and then kills those that are left."""
        kill_at = time.monotonic() + grace_seconds
        while time.monotonic() < kill_at and self._members():
            time.sleep(_TICK_SECONDS)
        # One of them may start another just before it dies.
        while self.send(signal.SIGKILL) and time.monotonic() < kill_at + _VANISH_SECONDS:
            time.sleep(_TICK_SECONDS)

    def _members(self) -> list[_Process]:
        # An older process is not the command's even if it was handed a pipe, as ssh's connection sharing does.
        candidates = [process for process in _live_processes() if process.started >= self._started]
        members = {process.pid: process for process in candidates if self._is_known(process)}
        while children := [child for child in candidates if child.parent in members and child.pid not in members]:
            members |= {child.pid: child for child in children}
        self._seen |= {(process.pid, process.started) for process in members.values()}
        # A script whose step died first would go on to its next step.
        return sorted(members.values(), key=lambda process: (process.started, process.pid))

    def _is_known(self, process: _Process) -> bool:
        if process.pid == os.getpid():
            return False
        if (process.pid, process.started) in self._seen or process.group == self._pid:
            return True
        # A fork by another of attest's threads holds the pipes too. Only as process 1 does attest adopt orphans.
        is_own_fork = process.parent == os.getpid() != 1
        return not is_own_fork and not self._pipe_names.isdisjoint(_open_files(process.pid))


def _live_processes() -> list[_Process]:
    if not os.path.exists("/proc/self/stat"):
        return _processes_by_ps()
    processes = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        fields = _status_fields(int(name))
        if fields and fields[0] != b"Z":
            processes.append(_Process(int(name), parent=int(fields[1]), group=int(fields[2]), started=int(fields[19])))
    return processes


def _processes_by_ps() -> list[_Process]:
    columns = ["-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat="]
    listing = subprocess.run(["/bin/ps", "-A", *columns], capture_output=True, text=True).stdout
    rows = [line.split() for line in listing.splitlines()]
    return [_Process(int(pid), int(parent), int(group), 0) for pid, parent, group, state in rows if state[0] != "Z"]


def _start_of(pid: int) -> int:
    fields = _status_fields(pid)
    return int(fields[19]) if fields else 0


def _status_fields(pid: int) -> list[bytes]:
    """Returns the fields of /proc/PID/stat that follow the program's name, or none if the process is gone."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()
    except OSError:
        return []


def _open_files(pid: int) -> Iterator[str]:
    with suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                yield os.readlink(f"/proc/{pid}/fd/{descriptor}")
