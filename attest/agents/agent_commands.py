"""Fits the terminal's advice to an agent, so that every command that it is given is one that it can and may run."""

import re
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from attest.workspace.verdicts.remedies import NextStep

# A step's command comes last, alone or after a colon.
_STEP = re.compile(r"(?P<preface>|.*?: )attest (?P<words>(?P<name>[a-z]+).*)", re.DOTALL)
# Hooks refuse these, and any command that signs as another principal than `agent`.
_NEEDS_AUTHORITY = ("approve", "revoke", "trust", "key")
_AS_ANOTHER = re.compile(r" --as (?!agent(?!\S))")
# A supervisor takes none of these from its child.
_SUPERVISORS_CHOICE = re.compile(r" --(subject|scope|trust)\b")


def own_program() -> str:
    """Names attest for a shell, by its whole path. An agent's shell may have another PATH than its hooks have."""
    script = Path(sys.executable).with_name("attest")
    return shlex.join([str(script)] if script.exists() else [sys.executable, "-P", "-m", "attest"])


def step_for_agent(step: "NextStep", *, is_supervised: bool) -> "NextStep":
    """Returns a step with a command that works in the agent's shell, or else with the role of whoever can run it."""
    parts = _STEP.fullmatch(step.text)
    if step.role != "own" or parts is None:
        return step
    words: str | None = parts["words"]
    if parts["name"] in _NEEDS_AUTHORITY or _AS_ANOTHER.search(step.text):
        words = None
    elif is_supervised:
        words = _under_supervisor(parts["name"], parts["words"])
    if words is None:
        # The user has no need to be told of an entry that the agent cannot look at.
        return step._replace(role="aside" if parts["name"] == "show" else "admin")
    return step._replace(text=f"{parts['preface']}{own_program()} {words}")


def _under_supervisor(name: str, words: str) -> str | None:
    """Returns a command as a supervised agent must write it, or None if it has no such command."""
    if name == "check":
        return name
    if name == "outcome":
        return "outcome done"
    if name == "record" and not _SUPERVISORS_CHOICE.search(words):
        return words
    return None
