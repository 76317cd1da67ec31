"""Printing. Results go to standard output; notices, progress and errors to standard error."""

import json
import sys
import time
from collections.abc import Callable, Sequence
from typing import TextIO

from attest.errors import AttestError
from attest.report.text import harmless

_BAR = 30
STATUS_COLOURS = {
    "SUCCESS_VERIFIED": "green",
    "SUCCESS_UNVERIFIED": "yellow",
    "INCONCLUSIVE": "yellow",
    "BLOCKED": "yellow",
    "FAILED": "red",
    "INTEGRITY_BROKEN": "red",
}


def say(text: str = "", *, status: str | None = None) -> None:
    """Prints one line, colouring the first `status` in it."""
    text = harmless(text)
    if status is not None and sys.stdout.isatty():
        import click

        text = text.replace(status, click.style(status, fg=STATUS_COLOURS[status], bold=True), 1)
    _write(text, sys.stdout)


def notice(text: str) -> None:
    _write(f"attest: {harmless(text)}", sys.stderr)


def error(failure: AttestError, *, as_json: bool = False) -> None:
    first, *rest = message_lines(failure.code, failure.message)
    for line in (f"error: {first}", *rest):
        notice(line)
    if failure.hint:
        notice(f"hint: {failure.hint}")
    if as_json:
        say_json({"error": {"code": failure.code, "message": failure.message, "hint": failure.hint}})


def message_lines(code: str, message: str) -> list[str]:
    """The report of a fork is the one message with lines of its own, since it holds two checkpoints."""
    first, *rest = message.splitlines() if code == "inconsistent" else [message]
    return [first, *(f"  {each}" for each in rest)]


def problem_lines(code: str, message: str) -> list[str]:
    return message_lines(code, f"{code}: {message}")


def say_json(value: object) -> None:
    import msgspec

    _write(json.dumps(msgspec.to_builtins(value), indent=2), sys.stdout)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    cells = [[harmless(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        say(line, status=next((cell for cell in row if cell in STATUS_COLOURS), None))


def progress(what: str) -> Callable[[int, int], None]:
    """Silent for quick work. Then one line that updates on a terminal, or a line now and then in a CI log."""
    on_terminal = sys.stderr.isatty()
    interval = 0.2 if on_terminal else 10.0
    due, shown = time.monotonic() + max(1.0, interval), False

    def report(done: int, total: int) -> None:
        nonlocal due, shown
        if time.monotonic() >= due or (shown and done == total):
            due, shown = time.monotonic() + interval, True
            end = "\r" if on_terminal and done < total else "\n"
            bar = f" [{'#' * (_BAR * done // max(total, done, 1)):{_BAR}}]" if on_terminal else ""
            print(f"attest: {what}{bar} {done:,} of {total:,}", end=end, file=sys.stderr, flush=True)

    return report


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
    stream.flush()
