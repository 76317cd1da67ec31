"""What a change is split from, and what it is split into. Every path is from the repository's top."""

from collections.abc import Collection, Hashable
from typing import Protocol

from msgspec import Struct

from attest.model.collectors.command import RunMethod


class TreeFiles(Hashable, Protocol):
    """The files of one tree."""

    @property
    def paths(self) -> Collection[str]:
        """Every file, link and submodule."""

    def read(self, path: str) -> bytes | None:
        """Returns a file's content or a link's target. It is None for a submodule, and for a path that is absent."""


class Change(Struct, frozen=True, kw_only=True):
    """Two trees, the paths in which they differ, and what the contract says of their tests.

    `project` is the folder in which `patterns` and each suite's `dir` start, or "." for the top.
    """

    base: TreeFiles
    subject: TreeFiles
    paths: list[str]
    project: str
    patterns: tuple[str, ...]
    suites: tuple[RunMethod, ...]


class Splice(Struct, frozen=True):
    """A file that is part source and part tests, with each tree's source and the other's tests. None is no file."""

    with_old_tests: bytes | None
    with_new_tests: bytes | None


class ChangedPart(Struct, frozen=True):
    """A file whose part in the tests differs between the trees.

    `old` and `new` are that part alone, or None where there is none. An approval is tied to them, and people are shown
    how they differ. With no `splice` the part is the whole file. `problem` says why it cannot be put back, if so.
    """

    path: str
    old: bytes | None
    new: bytes | None
    splice: Splice | None = None
    problem: str | None = None


class RunnerMention(Struct, frozen=True):
    """Source that now holds one of a test runner's names more often than before. `lines` are the added ones with it."""

    path: str
    name: str
    line_number: int
    lines: tuple[str, ...]


class SplitChange(Struct, frozen=True):
    """What a change does to the tests, and where its source can tell that it is being tested. All are sorted.

    `stand_ins` are the paths of the parts that are new, and hide a module of the base's source.
    """

    parts: list[ChangedPart]
    mentions: list[RunnerMention]
    stand_ins: list[str]
