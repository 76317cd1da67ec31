"""`attest agent` under an interactive shell, on a terminal that the test holds the other end of."""

import fcntl
import os
import select
import struct
import subprocess
import termios

import pytest
from services import need_sandbox, program

AGENT = """
import fcntl, os, signal, sys, termios, tty
signal.signal(signal.SIGWINCH, lambda *_: print("resized to", os.get_terminal_size().columns, flush=True))
signal.signal(signal.SIGINT, lambda *_: print("caught", "Ctrl-C", flush=True))
print("columns:", os.get_terminal_size().columns, flush=True)
for line in sys.stdin:
    if line == "stop\\n":
        os.kill(os.getpid(), signal.SIGSTOP)
    elif line == "type\\n":
        try:
            fcntl.ioctl(0, termios.TIOCSTI, b" ")
        except OSError as error:
            print("typing:", error.strerror, flush=True)
    elif line == "crash\\n":
        tty.setraw(0)
        os._exit(0)
    print("read", line.upper(), flush=True)
"""


class Screen:
    """The user's end of a terminal on which bash runs."""

    def __init__(self, descriptor):
        self.descriptor, self.unread = descriptor, b""

    def resize(self, columns):
        fcntl.ioctl(self.descriptor, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))

    def type(self, keys, expecting):
        os.write(self.descriptor, keys.encode())
        while expecting.encode() not in self.unread:
            assert select.select([self.descriptor], [], [], 90)[0], self.unread
            self.unread += os.read(self.descriptor, 4096)
        self.unread = self.unread.partition(expecting.encode())[2]


@pytest.fixture
def screen(project):
    need_sandbox()
    project.write("../agent.py", AGENT)
    ours, theirs = os.openpty()
    command = [program("setsid"), "--ctty", "bash", "--norc", "--noediting", "-i"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(command, cwd=project.path, env=os.environ | {"PS1": "ready> "}, **streams) as shell:
        os.close(theirs)
        yield Screen(ours)
        os.close(ours)
        shell.kill()


@pytest.mark.parametrize("flags", ["", "--no-sandbox"])
def test_keys_signals_size_and_suspending_pass_through(screen, flags):
    screen.resize(100)
    screen.type(f"attest agent {flags} -- python ../agent.py\n", "columns: 100")
    screen.resize(120)
    screen.type("", "resized to 120")
    screen.type("\x03", "caught Ctrl-C")
    for keys in ("\x1a", "stop\n"):
        screen.type(keys, "Stopped")
        screen.type("fg\n", "agent.py")
        screen.type("again\n", "read AGAIN")
    if not flags:
        screen.type("type\n", "typing: Operation not permitted")
    screen.type("crash\n", "SUCCESS_VERIFIED")
    screen.type("", "ready> ")
    screen.type("echo status $?\n", "status 0")
    assert termios.tcgetattr(screen.descriptor)[3] & termios.ICANON


def test_ctrl_c_ends_an_agent_that_does_not_catch_it(screen):
    screen.type("attest agent -- sh -c 'echo $((6 * 7)) waits; exec sleep 1000'\n", "42 waits")
    screen.type("\x03", "nothing was checked")
    screen.type("", "ready> ")
    screen.type("echo status $?\n", "status 130")
