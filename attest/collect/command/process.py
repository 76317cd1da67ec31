"""Runs one child to its end, whatever that is, and keeps a bounded copy of what it printed."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TextIO

from msgspec import Struct

from attest.collect.observation import Sink
from attest.errors import AttestError

KEPT_BYTES = 1 << 20  # of the start of each stream, and again of its end
KILL_AFTER_SECONDS = 2.0
# A server that the command left running holds the pipes open for ever.
DRAIN_SECONDS = 0.5
_TICK_SECONDS = 0.05
INTERRUPTED = "interrupted by "


class CannotStart(AttestError):
    """Nothing ran, so there is nothing to log. `shell_status` is what a shell would have returned."""

    shell_status = 127


def sink_to(stream: TextIO) -> Sink:
    def write(data: bytes) -> None:
        if hasattr(stream, "buffer"):
            stream.flush()
            stream.buffer.write(data)
        else:
            stream.write(data.decode(errors="replace"))
        stream.flush()

    return write


class Excerpt:
    def __init__(self, echo: Sink | None, spool: IO[bytes] | None = None) -> None:
        self._echo = echo
        self._spool = spool
        self._head = bytearray()
        self._tail = bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        if self._spool is not None:
            self._spool.write(data)
        room = KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-KEPT_BYTES]
        if self._echo is not None:
            try:
                self._echo(data)
            except OSError:
                self._echo = None  # whoever was reading has gone; the evidence is still wanted

    def text(self) -> str:
        head, tail = bytes(self._head), bytes(self._tail)
        if self.size > len(head) + len(tail):
            # Whole lines only: half a secret would not be recognised as one.
            head, tail = head[: head.rfind(b"\n") + 1], tail.partition(b"\n")[2]
            head += b"[%d bytes left out]\n" % (self.size - len(head) - len(tail))
        return (head + tail).decode(errors="replace")


class Ending(Struct, frozen=True):
    """`returncode` is negative for death by a signal. `interrupted` is a signal that attest itself got."""

    returncode: int
    timed_out: bool
    interrupted: int | None
    seconds: float
    stdout: Excerpt
    stderr: Excerpt


def run_child(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    *,
    timeout: float | None,
    keep_stdin: bool,
    echo: tuple[Sink, Sink] | None,
    spool: IO[bytes] | None = None,
) -> Ending:
    """`spool` gets all of the standard output."""
    # A session of its own lets a timeout end the whole process tree, but costs the child the terminal.
    own_session = timeout is not None
    received: list[int] = []
    stdout, stderr = Excerpt(echo and echo[0], spool), Excerpt(echo and echo[1])
    started = time.monotonic()
    with catching_signals(received), _start(argv, cwd, env, own_session, keep_stdin) as child:

        def send(number: int) -> None:
            with suppress(ProcessLookupError, PermissionError):
                (os.killpg if own_session else os.kill)(child.pid, number)

        try:
            timed_out = _follow(child, (stdout, stderr), started + timeout if timeout else None, received, send)
            if timed_out:
                send(signal.SIGKILL)  # for whatever the child started and did not take with it
        finally:
            if child.poll() is None:
                send(signal.SIGKILL)
    interrupted = received[0] if received else None
    return Ending(child.returncode, timed_out, interrupted, time.monotonic() - started, stdout, stderr)


def _start(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], own_session: bool, keep_stdin: bool
) -> "subprocess.Popen[bytes]":
    if not cwd.is_dir():
        raise CannotStart("cannot-start", f"the directory {cwd} does not exist", "check 'dir' in the contract")
    try:
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=None if keep_stdin else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=own_session,
        )
    except (OSError, ValueError) as error:
        missing = isinstance(error, FileNotFoundError)
        hint = "install it, or activate the environment that has it" if missing else "is it executable?"
        if missing and "/" in argv[0]:
            hint = "make it, or correct its path"
        if " " in argv[0]:
            hint = "give the program and its arguments as separate words"
        cause = "not found" if missing else getattr(error, "strerror", None) or str(error)
        refusal = CannotStart("cannot-start", f"cannot start '{argv[0]}': {cause}; nothing was logged", hint)
        refusal.shell_status = 127 if missing else 126
        raise refusal from None


def _follow(
    child: "subprocess.Popen[bytes]",
    excerpts: Sequence[Excerpt],
    deadline: float | None,
    received: list[int],
    send: Callable[[int], None],
) -> bool:
    """Copies output until the child has ended. Returns whether it ran out of time."""
    timed_out, forwarded = False, 0
    kill_at = stop_at = float("inf")
    with selectors.DefaultSelector() as selector:
        for pipe, excerpt in zip((child.stdout, child.stderr), excerpts, strict=True):
            assert pipe is not None
            selector.register(pipe, selectors.EVENT_READ, excerpt)
        while True:
            if selector.get_map():
                for key, _ in selector.select(_TICK_SECONDS):
                    if data := os.read(key.fd, 1 << 16):
                        key.data.add(data)
                    else:
                        selector.unregister(key.fileobj)
            else:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_TICK_SECONDS)
            now = time.monotonic()
            if child.poll() is not None:
                if not selector.get_map() or now > stop_at:
                    return timed_out
                stop_at = min(stop_at, now + DRAIN_SECONDS)
            elif now > kill_at:
                send(signal.SIGKILL)
            elif deadline is not None and now > deadline and not timed_out:
                timed_out, kill_at = True, now + KILL_AFTER_SECONDS
                send(signal.SIGTERM)
            elif len(received) > forwarded:
                # The first signal is passed on, for the child to tidy up. A second one ends it.
                send(signal.SIGKILL if forwarded else received[0])
                forwarded = len(received)


@contextmanager
def catching_signals(received: list[int]) -> Iterator[None]:
    """An interrupted run is bad news too, so attest outlives the signal to log it."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    on_main = threading.current_thread() is threading.main_thread()
    watched = [each for each in numbers if on_main and signal.getsignal(each) not in (signal.SIG_IGN, None)]
    before = {each: signal.signal(each, lambda number, _: received.append(number)) for each in watched}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def interruption(number: int) -> str:
    return INTERRUPTED + signal_name(number)


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
