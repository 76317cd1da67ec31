"""Changes between two trees in memory, and what the baseline makes of them."""

import shlex

from attest.collect.baseline.parts.split import split_change
from attest.collect.baseline.parts.types import Change
from attest.model.collectors.command import RunMethod


class MemoryTree:
    def __init__(self, files):
        self.paths = {path: text.encode() for path, text in files.items() if text is not None}

    def read(self, path):
        return self.paths.get(path)


class Edited:
    """A base, and edits to it in which None deletes a file."""

    def __init__(self, base, edits, command="pytest", *, patterns=(), project="."):
        self.base, self.subject = MemoryTree(base), MemoryTree({**base, **edits})
        self.change = Change(
            base=self.base,
            subject=self.subject,
            paths=sorted(edits),
            project=project,
            patterns=patterns,
            suites=(RunMethod(argv=tuple(shlex.split(command))),),
        )
        split = split_change(self.change)
        self.parts = {part.path: part for part in split.parts}
        self.mentions = split.mentions

    def in_baseline(self, path):
        """Returns a file as the baseline run has it, or None if it has no such file."""
        part = self.parts.get(path)
        content = self.subject.read(path)
        if part is not None:
            content = part.splice.with_old_tests if part.splice else part.old
        return None if content is None else content.decode()
