"""Runs one child process until it exits, times out or is interrupted, and keeps a bounded copy of what it printed."""

import fcntl
import math
import os
import select
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TextIO

from msgspec import Struct

from attest.collect.command.family import ProcessFamily
from attest.collect.command.time_limit import limit_in_force, raise_if_cut_short
from attest.collect.observation import OutputSink
from attest.errors import AttestError

KEPT_BYTES = 1 << 20  # of the start of each stream, and again of its end
# How long a child that ran out of time, or what a cancelled one leaves behind, has between SIGTERM and SIGKILL.
KILL_AFTER_SECONDS = 2.0
# How long output is read after the child exits. A server that it left running holds the pipes open for ever.
DRAIN_SECONDS = 0.5
_TICK_SECONDS = 0.05
# Shell scripts use the descriptors below this one for themselves.
_FIRST_FREE_DESCRIPTOR = 10
# What a shell returns for a program that it cannot find, and for one that it cannot execute.
NOT_FOUND_STATUS = 127
NOT_EXECUTABLE_STATUS = 126


class CannotStart(AttestError):
    """A command could not be started, so it has no result. `shell_status` is what a shell would return."""

    shell_status = NOT_FOUND_STATUS


def sink_to(stream: TextIO) -> OutputSink:
    """Returns a sink that writes to a text stream at once. The bytes pass unchanged if the stream can take bytes."""

    def write(data: bytes) -> None:
        if hasattr(stream, "buffer"):
            stream.flush()
            stream.buffer.write(data)
        else:
            stream.write(data.decode(errors="replace"))
        stream.flush()

    return write


class OutputExcerpt:
    """Keeps the start and the end of one output stream, and passes all of it on to `echo` and `spool`."""

    def __init__(self, echo: OutputSink | None, spool: IO[bytes] | None = None) -> None:
        self._echo = echo
        self._spool = spool
        self._head = bytearray()
        self._tail = bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        """Takes the next piece of the stream."""
        self.size += len(data)
        if self._spool is not None:
            self._spool.write(data)
        free_in_head = KEPT_BYTES - len(self._head)
        self._head += data[:free_in_head]
        self._tail += data[free_in_head:]
        del self._tail[:-KEPT_BYTES]
        if self._echo is not None:
            try:
                self._echo(data)
            except (OSError, ValueError):
                self._echo = None  # whoever was reading has gone; the evidence is still wanted

    def text(self) -> str:
        """Returns what was kept, with a line that counts the bytes left out of the middle, if any were."""
        head = bytes(self._head)
        tail = bytes(self._tail)
        if self.size > len(head) + len(tail):
            # Whole lines only: half a secret would not be recognised as one.
            head = head[: head.rfind(b"\n") + 1]
            _, _, tail = tail.partition(b"\n")
            head += b"[%d bytes left out]\n" % (self.size - len(head) - len(tail))
        return (head + tail).decode(errors="replace")


class Spool(Struct, frozen=True):
    """Two files, which get all of a child's standard output and standard error."""

    stdout: IO[bytes]
    stderr: IO[bytes]

    def paths(self) -> tuple[Path, Path]:
        """Flushes both files, and returns where they are."""
        self.stdout.flush()
        self.stderr.flush()
        return Path(self.stdout.name), Path(self.stderr.name)


class ChildResult(Struct, frozen=True):
    """How a child ended, and what it printed.

    `returncode` is negative for death by a signal. `interrupted_by` is the first signal that attest itself got.
    `left_running` says that something which the child started lives on, with its output still open.
    """

    returncode: int
    timed_out: bool
    interrupted_by: int | None
    seconds: float
    stdout: OutputExcerpt
    stderr: OutputExcerpt
    left_running: bool

    @property
    def killed_by(self) -> int | None:
        """The signal that ended the child, or None if it exited by itself."""
        return -self.returncode if self.returncode < 0 else None


def run_child(
    argv: Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    *,
    timeout: float | None,
    stdin: IO[bytes] | int | None,
    echo: tuple[OutputSink, OutputSink] | None,
    spool: Spool | None = None,
) -> ChildResult:
    """Runs a command to its end. Raises CannotStart if it never ran, and OutOfTime as `time_limit` says.

    `stdin` is as for Popen. `echo` gets its standard output and standard error as they come, and `spool` all of
    both. If it is cancelled or runs out of time, all that it started is ended too.
    """
    received_signals: list[int] = []
    echo_stdout, echo_stderr = echo or (None, None)
    stdout = OutputExcerpt(echo_stdout, spool.stdout if spool else None)
    stderr = OutputExcerpt(echo_stderr, spool.stderr if spool else None)
    # A session of its own keeps the child's processes together, but would cost it the terminal.
    own_session = timeout is not None and _foreground_group() is None
    started = time.monotonic()
    deadline = started + timeout if timeout else math.inf
    with (
        catching_signals(received_signals),
        _marker_pipe() as marker,
        _start(argv, cwd, environment, stdin, marker, own_session=own_session) as child,
    ):
        supervisor = _Supervisor(child, marker, min(deadline, limit_in_force()), received_signals)
        supervisor.see_through(stdout, stderr)
    if received_signals or (supervisor.timed_out and limit_in_force() < deadline):
        raise_if_cut_short(was_signalled=bool(received_signals))
    return ChildResult(
        returncode=child.returncode,
        timed_out=supervisor.timed_out,
        interrupted_by=received_signals[0] if received_signals else None,
        seconds=time.monotonic() - started,
        stdout=stdout,
        stderr=stderr,
        left_running=supervisor.left_running,
    )


def _foreground_group() -> int | None:
    """Returns the process group that has attest's terminal, or None if there is no terminal."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno())
    except OSError:
        return None


@contextmanager
def _marker_pipe() -> Iterator[int]:
    """Yields an empty pipe for the child to inherit. It marks the processes that redirect their output and detach."""
    reader, writer = os.pipe()
    marker = fcntl.fcntl(reader, fcntl.F_DUPFD_CLOEXEC, _FIRST_FREE_DESCRIPTOR)
    os.close(reader)
    os.close(writer)
    try:
        yield marker
    finally:
        os.close(marker)


def _start(
    argv: Sequence[str],
    cwd: Path,
    environment: Mapping[str, str],
    stdin: IO[bytes] | int | None,
    marker: int,
    *,
    own_session: bool,
) -> "subprocess.Popen[bytes]":
    if not cwd.is_dir():
        raise CannotStart("cannot-start", f"the directory {cwd} does not exist", "check 'dir' in the contract")
    try:
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=environment,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[marker],
            start_new_session=own_session,
        )
    except (OSError, ValueError) as error:
        raise cannot_start(argv[0], error) from None


def cannot_start(program: str, error: OSError | ValueError) -> CannotStart:
    """Returns the error for a program that could not be executed, with advice that fits the cause."""
    is_missing = isinstance(error, FileNotFoundError)
    if " " in program:
        hint = "give the program and its arguments as separate words"
    elif not is_missing:
        hint = "is it executable?"
    elif "/" in program:
        hint = "make it, or correct its path"
    else:
        hint = "install it, or activate the environment that has it"

    if is_missing:
        cause = "not found"
    elif isinstance(error, OSError) and error.strerror:
        cause = error.strerror
    else:
        cause = str(error)
    failure = CannotStart("cannot-start", f"cannot start '{program}': {cause}", hint)
    failure.shell_status = NOT_FOUND_STATUS if is_missing else NOT_EXECUTABLE_STATUS
    return failure


class _Supervisor:
    """Copies a child's output, ends it at its deadline, and passes on the signals that attest gets."""

    def __init__(
        self, child: "subprocess.Popen[bytes]", marker: int, deadline: float, received_signals: list[int]
    ) -> None:
        assert child.stdout is not None and child.stderr is not None
        self._child = child
        self._pipes = (child.stdout.fileno(), child.stderr.fileno())
        self._family = ProcessFamily(child.pid, [marker, *self._pipes])
        self._deadline = deadline
        self._received_signals = received_signals
        self._signals_handled = 0
        self._kill_at = math.inf
        self.timed_out = False
        self.left_running = False

    def see_through(self, stdout: OutputExcerpt, stderr: OutputExcerpt) -> None:
        """Follows the child to its end. What it leaves running is ended if it was cut short, and else lives on."""
        try:
            held_pipes = self._follow(stdout, stderr)
        except BaseException:
            self._family.end(0)
            raise
        if self.timed_out or self._received_signals:
            if not self.timed_out and not self._has_sent_sigterm():
                # A shell starts its background jobs deaf to SIGINT.
                self._family.send(signal.SIGTERM)
            self._family.end(KILL_AFTER_SECONDS)
            return
        self.left_running = bool(held_pipes)
        for pipe in held_pipes:
            _keep_reading(pipe)

    def _has_sent_sigterm(self) -> bool:
        return self._signals_handled > 0 and self._received_signals[0] == signal.SIGTERM

    def _follow(self, stdout: OutputExcerpt, stderr: OutputExcerpt) -> list[int]:
        """Copies the output until the child has ended. Returns the pipes that are still held DRAIN_SECONDS later."""
        drain_until = math.inf
        with selectors.DefaultSelector() as open_pipes:
            for pipe, excerpt in zip(self._pipes, (stdout, stderr), strict=True):
                open_pipes.register(pipe, selectors.EVENT_READ, excerpt)
            while True:
                self._wait_one_tick(open_pipes)
                now = time.monotonic()
                if self._child.poll() is None:
                    self._signal_if_due(now)
                    continue
                pipes = [key.fd for key in open_pipes.get_map().values()]
                # A pipe that nobody holds is read to its end, however slow the reader of the echo is.
                if not pipes or (now > drain_until and all(map(_has_writer, pipes))):
                    return pipes
                drain_until = min(drain_until, now + DRAIN_SECONDS)

    def _wait_one_tick(self, open_pipes: selectors.BaseSelector) -> None:
        """Waits briefly for output and copies it. With no pipe left open, waits for the child to exit."""
        if not open_pipes.get_map():
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(_TICK_SECONDS)
            return
        for pipe, _ in open_pipes.select(_TICK_SECONDS):
            excerpt: OutputExcerpt = pipe.data
            data = os.read(pipe.fd, 1 << 16)
            if data:
                excerpt.add(data)
            else:
                open_pipes.unregister(pipe.fileobj)

    def _signal_if_due(self, now: float) -> None:
        if now > self._kill_at:
            self._family.send(signal.SIGKILL)
        elif now > self._deadline and not self.timed_out:
            self.timed_out = True
            self._kill_at = now + KILL_AFTER_SECONDS
            self._family.send(signal.SIGTERM)
        elif len(self._received_signals) > self._signals_handled:
            # The first signal is passed on, for the child to tidy up. A second one ends it.
            self._pass_on(signal.SIGKILL if self._signals_handled else self._received_signals[0])
            self._signals_handled = len(self._received_signals)

    def _pass_on(self, signal_number: int) -> None:
        # Ctrl-C has reached the terminal's whole group already, and on a second one many programs do not tidy up.
        spared_group = _foreground_group() if signal_number == signal.SIGINT else None
        self._family.send(signal_number, spared_group=spared_group)


def _has_writer(pipe: int) -> bool:
    poller = select.poll()
    poller.register(pipe, select.POLLIN)
    return not any(events & select.POLLHUP for _, events in poller.poll(0))


def _keep_reading(pipe: int) -> None:
    """Leaves a `cat` to empty the pipe until its last writer ends. With no reader, a writer would die of SIGPIPE."""
    with suppress(OSError):
        subprocess.run(
            ["/bin/sh", "-c", "exec 3<&0; cat <&3 &"],
            cwd="/",
            env={"PATH": f"{os.defpath}{os.pathsep}{os.environ.get('PATH', '')}"},
            stdin=pipe,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


@contextmanager
def catching_signals(received: list[int]) -> Iterator[None]:
    """Appends each SIGINT, SIGTERM and SIGHUP to `received`, in place of acting on it.

    An interrupted run is bad news too, so attest must outlive the signal to log it. A signal that is being ignored
    stays ignored. Only the main thread can set handlers, so in another this does nothing.
    """
    earlier_handlers = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                earlier_handlers[number] = signal.signal(number, lambda caught, _frame: received.append(caught))
    try:
        yield
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)


def interruption_message(number: int) -> str:
    """Words an interruption as evidence records it, such as "interrupted by SIGINT"."""
    return f"interrupted by {signal_name(number)}"


def signal_name(number: int) -> str:
    """Returns a name such as "SIGKILL", or "signal 40" for a signal that has none."""
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
