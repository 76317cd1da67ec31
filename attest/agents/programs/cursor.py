"""How Cursor finds its hooks, by its documentation."""

from pathlib import Path

from attest.agents.programs.base import AgentProgram
from attest.collect.traces.dialects import Cursor


class CursorProgram(AgentProgram):
    """Cursor's agent. No way is known to add hooks for one launch, so they must be installed."""

    dialect = Cursor()
    commands = ("cursor-agent",)

    def hook_files(self) -> list[Path]:
        """Returns the user's file and the project's."""
        return [self.home / Cursor.settings_file, self.directory / Cursor.settings_file]
