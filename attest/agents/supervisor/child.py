"""Runs the agent as a shell runs a job: in a process group of its own, which has the terminal while it lasts.

The terminal is the user's own, so keys, signals and the window's size reach the agent with nothing in between.
"""

import errno
import os
import signal
import struct
import subprocess
import sys
import termios
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from attest.collect.command.process import cannot_start
from attest.confinement import Confinement

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_OTHER_SIGNALS = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH)
_SIGNAL_STATUS_BASE = 128


class ChildEnding(Struct, frozen=True):
    """How the agent ended. `status` is as a shell gives it, and `cancelled_by` is the signal that ended it early."""

    status: int
    cancelled_by: int | None


class _Terminal:
    """The supervisor's controlling terminal."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._modes: list[Any] | None = None

    def is_ours(self) -> bool:
        """True if the supervisor is in the foreground, and so may lend it."""
        with suppress(OSError):
            return os.tcgetpgrp(self._descriptor) == os.getpgrp()
        return False

    def remember_modes(self) -> None:
        """Notes the modes for `take_back`, since an agent that crashes leaves them raw."""
        self._modes = termios.tcgetattr(self._descriptor)

    def give_to(self, group: int) -> None:
        """Puts a process group in the foreground. A terminal that has hung up has none."""
        # From the background, the attempt itself would stop this process.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        with suppress(OSError):
            os.tcsetpgrp(self._descriptor, group)
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    def take_back(self, *, with_modes: bool) -> None:
        """Returns to the foreground, if the terminal was lent."""
        if self._modes is None:
            return
        self.give_to(os.getpgrp())
        if with_modes:
            with suppress(termios.error):
                termios.tcsetattr(self._descriptor, termios.TCSADRAIN, self._modes)
        self._modes = None


def run_as_job(
    argv: Sequence[str],
    environment: Mapping[str, str],
    confinement: Confinement | None,
    *,
    stdout: int | None,
    meanwhile: Callable[[], AbstractContextManager[None]],
) -> ChildEnding:
    """Runs a program to its end, in the context that `meanwhile` makes once it has started. Raises CannotStart.

    `meanwhile` may start threads, which must not exist while the program is forked.
    """
    passed_on = [number for number in (*_ENDING_SIGNALS, *_OTHER_SIGNALS) if signal.getsignal(number) != signal.SIG_IGN]
    received: list[int] = []
    with _controlling_terminal() as terminal:
        try:
            child = _start(argv, environment, confinement, terminal, passed_on, stdout)
        except BaseException:
            if terminal:
                terminal.take_back(with_modes=True)
            raise
        with meanwhile(), _passing_on(passed_on, child.pid, received):
            child.returncode = _wait(child.pid, terminal)
            if terminal:
                terminal.take_back(with_modes=True)
    status = child.returncode if child.returncode >= 0 else _SIGNAL_STATUS_BASE - child.returncode
    if status == _SIGNAL_STATUS_BASE + signal.SIGINT:
        received.append(signal.SIGINT)  # The terminal sent it to the agent alone.
    return ChildEnding(status, received[0] if received else None)


@contextmanager
def _controlling_terminal() -> Iterator[_Terminal | None]:
    with ExitStack() as stack:
        terminal = None
        with suppress(OSError):
            terminal = _Terminal(stack.enter_context(open("/dev/tty", "rb", buffering=0)).fileno())
        yield terminal


def _start(
    argv: Sequence[str],
    environment: Mapping[str, str],
    confinement: Confinement | None,
    terminal: _Terminal | None,
    passed_on: Sequence[int],
    stdout: int | None,
) -> "subprocess.Popen[bytes]":
    lent = terminal if terminal and terminal.is_ours() else None
    if lent:
        lent.remember_modes()

    def before_exec() -> None:
        if lent:
            lent.give_to(os.getpid())
        for number in passed_on if confinement else ():
            signal.signal(number, signal.SIG_IGN)

    command = list(argv)
    with ExitStack() as stack:
        descriptors = []
        if confinement is not None:
            descriptors.append(stack.enter_context(_filter_against_typing()))
            script = Path(__file__).with_name("first_process.py")
            inner = [sys.executable, "-I", "-S", str(script), " ".join(map(str, passed_on)), *argv]
            command, environment = confinement.wrap(inner, environment, ["--seccomp", str(descriptors[0])])
        try:
            return subprocess.Popen(
                command, env=environment, stdout=stdout, pass_fds=descriptors, process_group=0, preexec_fn=before_exec
            )
        except (OSError, ValueError) as error:
            raise cannot_start(argv[0], error) from None


@contextmanager
def _filter_against_typing() -> Iterator[int]:
    """Yields a pipe with a seccomp filter that refuses the two ioctls which type into a terminal.

    The user's shell would run what was typed, outside the sandbox.
    """
    load, jump_if_equal, finish = 0x20, 0x15, 0x06
    call_offset = 0
    request_offset = 24 if sys.byteorder == "little" else 28
    # The number of ioctl on x86-64, on its x32, on arm64 and RISC-V, and on the rest.
    ioctl_numbers = (16, 0x4000_0202, 29, 54)
    tiocsti, tioclinux = termios.TIOCSTI, 0x541C
    allow, refuse = 0x7FFF_0000, 0x0005_0000 | errno.EPERM
    # Each instruction is its code, how many to skip if it is true and if it is false, and its operand.
    program = [
        (load, 0, 0, call_offset),
        *((jump_if_equal, len(ioctl_numbers) - place, 0, number) for place, number in enumerate(ioctl_numbers)),
        (finish, 0, 0, allow),
        (load, 0, 0, request_offset),
        (jump_if_equal, 2, 0, tiocsti),
        (jump_if_equal, 1, 0, tioclinux),
        (finish, 0, 0, allow),
        (finish, 0, 0, refuse),
    ]
    reader, writer = os.pipe()
    os.write(writer, b"".join(struct.pack("HBBI", *instruction) for instruction in program))
    os.close(writer)
    try:
        yield reader
    finally:
        os.close(reader)


@contextmanager
def _passing_on(numbers: Sequence[signal.Signals], group: int, received: list[int]) -> Iterator[None]:
    """Sends these signals on to a process group, and lists those that ask it to end. A second of those kills it."""

    def pass_on(number: int, _frame: object) -> None:
        is_repeated = number in _ENDING_SIGNALS and bool(received)
        if number in _ENDING_SIGNALS:
            received.append(number)
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL if is_repeated else number)

    earlier_handlers = {number: signal.signal(number, pass_on) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)


def _wait(child: int, terminal: _Terminal | None) -> int:
    """Returns the child's exit code. Whenever it is suspended, as by Ctrl-Z, the supervisor is too."""
    while True:
        _, status = os.waitpid(child, os.WUNTRACED if terminal else 0)
        if terminal is None or not os.WIFSTOPPED(status):
            return os.waitstatus_to_exitcode(status)
        terminal.take_back(with_modes=False)
        os.killpg(os.getpgrp(), signal.SIGTSTP)
        # The shell has resumed this job, in the foreground or not.
        if terminal.is_ours():
            terminal.remember_modes()
            terminal.give_to(child)
        os.killpg(child, signal.SIGCONT)
