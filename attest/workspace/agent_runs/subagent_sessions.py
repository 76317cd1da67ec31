"""Finds the user's session for a subagent whose events name only its parent, which may be a subagent too."""

import hashlib
from pathlib import Path

from attest.files import write_durably
from attest.workspace.context.context import WorkspaceContext


def top_session(workspace: WorkspaceContext, subagent: str, parent: str) -> str:
    """Returns the session at the top of a subagent's line, and notes it for the subagents that this one starts."""
    try:
        top = _note(workspace, parent).read_text(encoding="utf-8")
    except FileNotFoundError:
        top = parent
    note = _note(workspace, subagent)
    if not note.exists():
        note.parent.mkdir(exist_ok=True)
        write_durably(note, top.encode())
    return top


def _note(workspace: WorkspaceContext, session_id: str) -> Path:
    return workspace.locations.directory / "sessions" / f"{hashlib.sha256(session_id.encode()).hexdigest()[:32]}.top"
