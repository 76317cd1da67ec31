"""The child's end of the supervisor's socket. A hook comes here on every tool call, so it imports next to nothing.

A request is a line that names it, and then its body. The reply lasts until the supervisor closes the connection.
"""

# The module `socket` wraps this one, and takes as long to import as the supervisor does to log an event.
import _socket
import os
import sys

ADDRESS_VARIABLE = "ATTEST_SUPERVISOR"
# The agents whose installed hooks are to do nothing, because the supervisor has added hooks that run as well.
IDLE_VARIABLE = "ATTEST_IDLE_HOOKS"
_NO_EVENTS = ("install", "uninstall", "doctor")


def connect() -> _socket.socket | None:
    """Returns a connection to this process's supervisor, or None if it has none, or that has ended."""
    address = os.environ.get(ADDRESS_VARIABLE)
    if not address:
        return None
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def ask(connection: _socket.socket, name: str, body: bytes) -> bytes:
    """Sends one request, and returns the reply. Raises OSError."""
    try:
        connection.sendall(name.encode(errors="replace") + b"\n" + body)
        connection.shutdown(_socket.SHUT_WR)
        with open(connection.fileno(), "rb", closefd=False) as replies:
            return replies.read()
    finally:
        connection.close()


def pass_on_event(arguments: list[str]) -> int | None:
    """Does `attest hook AGENT` through the supervisor, and returns its status. None leaves it to the usual command.

    The hook's flags are dropped, since the supervisor's own apply.
    """
    is_event = len(arguments) >= 2 and arguments[0] == "hook" and arguments[1] not in _NO_EVENTS
    if not is_event or {"-h", "--help"} & set(arguments) or sys.stdin is None or sys.stdin.isatty():
        return None
    try:
        connection = connect()
        if connection is None:
            return None
        if arguments[1] in os.environ.get(IDLE_VARIABLE, "").split():
            connection.close()
            sys.stdin.buffer.read()
            print("{}")
            return 0
        status, printed, notice = ask(connection, f"hook {arguments[1]}", sys.stdin.buffer.read()).split(b"\n", 2)
    except (OSError, ValueError) as error:
        print(f"attest: NOT VERIFIED, the supervisor did not answer: {error}", file=sys.stderr)
        return 1
    for stream, text in ((sys.stderr, notice), (sys.stdout, printed + b"\n")):
        stream.buffer.write(text)
        stream.flush()
    return int(status)
