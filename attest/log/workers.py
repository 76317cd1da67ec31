"""One function from bytes to bytes, on every core. The standard pools import from the working directory, which
may be the very thing that is audited, and can hang when a worker dies."""

import gc
import os
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import chain, islice
from queue import SimpleQueue

from attest.errors import AttestError

Work = Callable[[bytes], bytes]

# Starting the workers takes as long as doing this many jobs without them.
FEWEST_JOBS = 8
# The process that feeds them cannot keep more busy, and each takes 35 MB.
MAX_WORKERS = 4
_START = "import sys; sys.path[:] = sys.argv[1:]; from {0} import serve; from {1} import {2}; serve({2})"


def on_every_core(work: Work, jobs: Iterator[bytes]) -> Iterator[bytes]:
    """In order, with only a few jobs in memory. `work` is a module's own function."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    yield from map(work, islice(jobs, FEWEST_JOBS if cores > 1 else None))
    if (first := next(jobs, None)) is None:
        return
    count, idle, waiting = min(cores, MAX_WORKERS), SimpleQueue[socket.socket](), deque[Future[bytes]]()

    def ask(job: bytes) -> bytes:
        line = idle.get()
        try:
            _send(line, job)
            return _receive(line)
        except (OSError, EOFError):
            raise AttestError("io-error", "a worker of the audit died", "is memory short?") from None
        finally:
            idle.put(line)

    with ExitStack() as lines, ThreadPoolExecutor(count) as askers, ExitStack() as workers:
        for _ in range(count):
            ours, theirs = socket.socketpair()
            idle.put(lines.enter_context(ours))
            with theirs:
                workers.callback(workers.enter_context(_start(work, theirs)).kill)
        for job in chain([first], jobs):
            waiting.append(askers.submit(ask, job))
            if len(waiting) > 3 * count:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)


def serve(work: Work) -> None:
    """Until the other end closes, as it does when the parent dies."""
    gc.set_threshold(100_000)
    with socket.socket(fileno=0) as line, suppress(EOFError):
        while True:
            _send(line, work(_receive(line)))


def _start(work: Work, line: socket.socket) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-P", "-c", _START.format(__name__, work.__module__, work.__name__), *sys.path]
    return subprocess.Popen(command, stdin=line.fileno(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _send(line: socket.socket, data: bytes) -> None:
    line.sendall(len(data).to_bytes(8) + data)


def _receive(line: socket.socket) -> bytes:
    return _exactly(line, int.from_bytes(_exactly(line, 8)))


def _exactly(line: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := line.recv(size - len(data), socket.MSG_WAITALL)):
            raise EOFError
        data += more
    return data
