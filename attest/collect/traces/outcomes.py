"""Tells how a shell command ended, from the agent's own account of it and never from what the command printed.

Agents put both into one text. So each reader goes by position: the agent's part is the very start, or the very end.
"""

import re
from typing import Any

from attest.collect.traces.payloads import named_arguments
from attest.model.statements.trajectory import CallOutcome
from attest.model.third_party.json_access import dig, text_at

_CODEX_HEADER_LINE = (
    r"(?:Chunk ID|Wall time|Exit code|Process exited|Process running|Original token count|Total output lines|Script )"
    r"[^\n]*(?:\n|\Z)"
)
_CODEX_EXIT_CODE = r"(?m)^(?:Exit code:|Process exited with code) (-?\d{1,9})$"

_GEMINI_OPENING = "<untrusted_context"
_GEMINI_CLOSING = "\n</untrusted_context>"
_GEMINI_CANCELLED = ("Command was cancelled by user", "Command was automatically cancelled")
# The lines that may follow the output, last first. Old versions write them all, and new ones only those that apply.
_GEMINI_FOOTER = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code")


def outcome_of_exit_code(exit_code: Any) -> CallOutcome:
    """Returns `ok` for 0, `error` for another integer, and `unknown` for anything else."""
    if type(exit_code) is not int:
        return "unknown"
    return "ok" if exit_code == 0 else "error"


def codex_header(output: Any) -> str:
    """Returns the lines that Codex put before a tool's output, or "" if it does not begin with any."""
    if isinstance(output, list) and output:
        output = text_at(output[0], "text")
    header = re.match(f"(?:{_CODEX_HEADER_LINE})+", output) if isinstance(output, str) else None
    return header[0] if header else ""


def codex_outcome(output: Any) -> CallOutcome:
    """Reads the exit code in what Codex tells the model of a process or a patch.

    It must not be given a hook's `tool_response` for a shell, which is the bare output.
    """
    line = re.search(_CODEX_EXIT_CODE, codex_header(output))
    if line:
        return outcome_of_exit_code(int(line[1]))
    # Old versions wrap the output in JSON.
    return outcome_of_exit_code(dig(named_arguments(output), "metadata", "exit_code"))


def gemini_outcome(text_for_model: Any, display: Any) -> CallOutcome:
    """Reads the footer that Gemini CLI puts after a shell command's output. `display` is what the user was shown.

    A failure's footer comes last, so no output can hide it. But after a success there is no `Exit Code` line, and the
    output may end in one. The display has the output alone, which tells the two apart.
    """
    text = _without_gemini_tags(text_for_model if isinstance(text_for_model, str) else "")
    if text.startswith(_GEMINI_CANCELLED):
        return "error"
    if text.startswith("Command moved to background"):
        return "ok"
    lines = text.rsplit("\n", len(_GEMINI_FOOTER))
    footer = {}
    for label in _GEMINI_FOOTER:
        if len(lines) > 1 and lines[-1].startswith(f"{label}: "):
            footer[label] = lines.pop()
    failures = [footer[label] for label in ("Signal", "Exit Code") if _states_failure(footer.get(label))]
    if not failures:
        return "ok" if "Process Group PGID" in footer else "unknown"
    shown = _displayed_text(display)
    if failures[0] not in shown.rstrip().rsplit("\n", len(_GEMINI_FOOTER)):
        return "error"
    return _gemini_outcome_after(text, f"Output: {shown}\n")


def _gemini_outcome_after(text: str, output: str) -> CallOutcome:
    """Reads the footer where the output's end looks like one, by taking the whole output away first."""
    if not text.startswith(output):
        return "unknown"
    footer = text.removeprefix(output).split("\n")
    return "error" if any(line.startswith(("Exit Code: ", "Signal: ", "Error: ")) for line in footer) else "ok"


def _states_failure(footer_line: str | None) -> bool:
    return footer_line is not None and not footer_line.endswith((": 0", ": (none)"))


def _without_gemini_tags(text: str) -> str:
    if not text.startswith(_GEMINI_OPENING):
        # An output that was too large has lost the opening tag.
        return text.removesuffix(_GEMINI_CLOSING)
    # Gemini escapes the closing tag in an output, so the first one is its own. Other hooks may add text after it.
    _, _, inside = text.partition("\n")
    return inside.partition(_GEMINI_CLOSING)[0]


def _displayed_text(display: Any) -> str:
    """Returns a display as plain text. In a terminal it is a list of rows, each a list of coloured pieces."""
    if not isinstance(display, list):
        return display if isinstance(display, str) else ""
    rows = [row for row in display if isinstance(row, list)]
    return "\n".join("".join(text_at(piece, "text") or "" for piece in row).rstrip() for row in rows).rstrip()
