"""What every part of `Workspace` shares: the opened context, and the forms that arguments may take."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from attest.subjects.resolve import PathLike
from attest.workspace.context.context import WorkspaceContext

if TYPE_CHECKING:
    from attest.collect.observation import OutputSink

Claims = str | Sequence[str] | None
Scope = Mapping[str, str] | None
OneOrMorePaths = PathLike | Sequence[PathLike]
# Takes the name of a stage of long work, and returns what to call with (done, total) as it goes on.
ProgressFor = Callable[[str], Callable[[int, int], None]]


def no_progress(stage: str) -> Callable[[int, int], None]:
    """Shows no progress, which is the default outside the command line."""
    return lambda done, total: None


class WorkspaceHandle:
    """Holds the context of a project, which need not have a workspace."""

    def __init__(self, context: WorkspaceContext, progress: ProgressFor = no_progress) -> None:
        self._context = context
        self._progress = progress

    @cached_property
    def _workspace(self) -> WorkspaceContext:
        """The context, for a call that needs the log. Raises if there is no workspace, or its log is damaged."""
        self._context.check_usable()
        return self._context

    def _workspace_unless(self, out: PathLike | None) -> WorkspaceContext:
        """Returns the context for a capture. One that goes to the file `out` needs no workspace."""
        return self._workspace if out is None else self._context


def as_paths(paths: OneOrMorePaths) -> Sequence[PathLike]:
    """Returns a sequence of paths, also for a single one."""
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def terminal_sinks(echo: bool) -> "tuple[OutputSink, OutputSink] | None":
    """Returns where a command's output and errors are copied: to this process's own with `echo`, else nowhere."""
    if not echo:
        return None
    from attest.collect.command.process import sink_to

    return sink_to(sys.stdout), sink_to(sys.stderr)
