"""The two ways in which an agent says that it cannot finish: a command, and a line in its last message."""

import re
import shlex

from attest.agents.agent_commands import own_program

MARKER = "ATTEST-BLOCKED:"
_PLACEHOLDER = "WHY"
_MAX_REASON = 1000
# Models like to set such a line in bold or as code. In a quotation or a list it is only being talked about.
_MARKED_LINE = re.compile(rf"^[ *_`]{{0,6}}{MARKER}(.*)$", re.MULTILINE)


def how_to_give_up(run: str, *, by_message: bool) -> str:
    """Tells an agent how to report a blocker. With `by_message`, it is offered the way that needs no shell too."""
    command = f"{own_program()} outcome blocked --run {shlex.quote(run)} --reason {_PLACEHOLDER}"
    if not by_message:
        return f"If you cannot finish, say so: {command}"
    line = f"`{MARKER} {_PLACEHOLDER}`"
    return f"If you cannot finish, say so. End your last message with the line {line}, or run: {command}"


def blocker_in(message: str) -> str | None:
    """Returns the reason on the last line of a message that starts with the marker, or None if none gives one."""
    reasons = [reason.strip(" \t\r*_`") for reason in _MARKED_LINE.findall(message)]
    if not reasons or reasons[-1] in ("", _PLACEHOLDER):
        return None
    reason: str = reasons[-1]
    if len(reason) <= _MAX_REASON:
        return reason
    # Only whole words are kept, since half a secret would not be recognised as one.
    whole_words, _, _ = reason[:_MAX_REASON].rpartition(" ")
    return f"{whole_words} [CUT]".strip()
