"""Printing. Results go to standard output; notices, progress and errors to standard error."""

import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal, TextIO

from attest.errors import AttestError
from attest.report.text import escape_unprintable

STATUS_COLOURS = {
    "SUCCESS_VERIFIED": "green",
    "SUCCESS_UNVERIFIED": "yellow",
    "INCONCLUSIVE": "yellow",
    "BLOCKED": "yellow",
    "FAILED": "red",
    "INTEGRITY_BROKEN": "red",
}
_BAR_WIDTH = 30


def say(text: str = "", *, status: str | None = None) -> None:
    """Prints one line of a result, with control characters spelled out. On a terminal, `status` is coloured in it."""
    text = escape_unprintable(text)
    if status is not None and sys.stdout.isatty():
        import click

        text = text.replace(status, click.style(status, fg=STATUS_COLOURS[status], bold=True), 1)
    _write_line(text, sys.stdout)


def say_json(value: object) -> None:
    """Prints a struct, or plain data, as indented JSON."""
    import msgspec

    _write_line(json.dumps(msgspec.to_builtins(value), indent=2), sys.stdout)


def say_document(text: str) -> None:
    """Prints the whole of a file that attest made, exactly and in UTF-8, whatever the terminal's encoding."""
    import click

    click.echo(text.encode(), nl=False)


def field(label: str, lines: Sequence[str]) -> None:
    """Prints lines in a column, with the label beside the first. With no lines it prints nothing."""
    for line in lines:
        say(f"{label:10} {line}")
        label = ""


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints rows in aligned columns, and colours a cell that is a status."""
    safe_rows = [[escape_unprintable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*safe_rows, strict=True)]
    for row in safe_rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        say(line.rstrip(), status=status_among(row))


def status_among(words: Sequence[str]) -> str | None:
    """Returns the first of these words that is a verdict's status, if any is."""
    return next((word for word in words if word in STATUS_COLOURS), None)


def shorten(text: str, limit: int) -> str:
    """Cuts a text after `limit` characters, and marks the cut with dots."""
    return text if len(text) <= limit else f"{text[:limit]}..."


def notice(text: str) -> None:
    """Prints one line on standard error, marked as attest's. A line that cannot be written does not stop the work."""
    with suppress(OSError):
        _write_line(f"attest: {escape_unprintable(text)}", sys.stderr)


def error(failure: AttestError, *, as_json: bool = False) -> None:
    """Prints an error and its hint on standard error, and with `as_json` on standard output too."""
    first, *rest = message_lines(failure.code, failure.message)
    for line in (f"error: {first}", *rest):
        notice(line)
    if failure.hint:
        notice(f"hint: {failure.hint}")
    if as_json:
        say_json({"error": {"code": failure.code, "message": failure.message, "hint": failure.hint}})


def message_lines(code: str, message: str) -> list[str]:
    """Returns a message as lines to print. Only the report of a fork has several, since it holds two checkpoints."""
    if code != "inconsistent":
        return [message]
    first, *rest = message.splitlines()
    return [first, *(f"  {line}" for line in rest)]


def problem_lines(code: str, message: str) -> list[str]:
    """Returns what `message_lines` does, with the code in front."""
    return message_lines(code, f"{code}: {message}")


def progress(stage: str) -> Callable[[int, int], None]:
    """Returns what to call with (done, total) as the stage goes on.

    It is silent for quick work. Then it shows one line that updates on a terminal, or a line now and then in a CI log.
    """
    return _ProgressLine(stage).update


class _ProgressLine:
    def __init__(self, stage: str) -> None:
        self._stage = stage
        self._on_terminal = sys.stderr.isatty()
        self._interval = 0.2 if self._on_terminal else 10.0
        self._due = time.monotonic() + max(1.0, self._interval)
        self._has_printed = False

    def update(self, done: int, total: int) -> None:
        needs_last_line = self._has_printed and done == total
        if time.monotonic() < self._due and not needs_last_line:
            return
        self._due = time.monotonic() + self._interval
        self._has_printed = True
        bar = ""
        if self._on_terminal:
            filled = "#" * (_BAR_WIDTH * done // max(total, done, 1))
            bar = f" [{filled:{_BAR_WIDTH}}]"
        end = "\r" if self._on_terminal and done < total else "\n"
        with suppress(OSError):
            print(f"attest: {self._stage}{bar} {done:,} of {total:,}", end=end, file=sys.stderr, flush=True)


def fill_closed_streams() -> None:
    """Opens /dev/null in place of each standard stream that the process was started without.

    Otherwise the next file to be opened would take that number. Standard output is opened for reading, so that
    writing a result still fails.
    """
    # Each takes the lowest free number, so the order matters.
    if sys.stdin is None:
        sys.stdin = _null_stream(os.O_RDONLY, "r")
    if sys.stdout is None:
        sys.stdout = _null_stream(os.O_RDONLY, "w")
    if sys.stderr is None:
        sys.stderr = _null_stream(os.O_WRONLY, "w")


def flush_or_discard(stream: TextIO) -> None:
    """Writes what a stream still holds, or points it at /dev/null, lest the interpreter fail on it as it exits."""
    try:
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _null_stream(flags: int, mode: Literal["r", "w"]) -> TextIO:
    descriptor = os.open(os.devnull, flags)
    os.set_inheritable(descriptor, True)
    return open(descriptor, mode, encoding="utf-8", errors="backslashreplace")


def _write_line(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()
