"""Splits a change into its parts.

A changed file is one of three things. It belongs to the tests as a whole (`whole_files`). Or it is shared, and has a
part that does (`settings`, `maven`, `gradle`, `in_source`, `rust`, `doctests`). Or it is source. The source that
is left is searched for the runners' names (`mentions`).
"""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from attest.collect.baseline.parts.base_setup import BaseSetup
from attest.collect.baseline.parts.commands import SimpleCommand, reached_commands
from attest.collect.baseline.parts.doctests import docstrings_part, has_examples, text_part
from attest.collect.baseline.parts.gradle import gradle_part
from attest.collect.baseline.parts.in_source import in_source_part
from attest.collect.baseline.parts.layout import JAVASCRIPT_ENDINGS, configures_project, is_in_project, is_installed
from attest.collect.baseline.parts.mentions import is_code, new_mentions
from attest.collect.baseline.parts.names import UsualNames
from attest.collect.baseline.parts.rust import rust_parts
from attest.collect.baseline.parts.settings import SETTINGS_FILES, settings_part
from attest.collect.baseline.parts.types import Change, ChangedPart, RunnerMention, SplitChange
from attest.collect.baseline.parts.whole_files import WholeFiles

# What builds and tools leave behind. It often holds copies of tests, which no runner reads as its input.
_LEFT_BY_TOOLS = re.compile(
    r"(?:^|/)(?:(?:target|build|dist|coverage|htmlcov|vendor|\.gradle|\.hypothesis|\.next|\.\w*_?cache)/|\.DS_Store$)"
)
_NOT_ENTERED_BY_PYTEST = re.compile(r"(?:^|/)(?:build|dist|\.[^/]*)/")


def split_change(change: Change) -> SplitChange:
    """Returns what a change does to the tests, and each new mention of a test runner in its source."""
    setup = BaseSetup(change)
    whole_files = WholeFiles(change, setup)
    shared_files = _SharedFiles(change, setup)
    parts = []
    source_paths = []
    for path in change.paths:
        if whole_files.includes(path):
            parts.append(_whole_part(change, path))
            continue
        if part := shared_files.changed_part(path):
            parts.append(part)
        if is_in_project(change, path):
            source_paths.append(path)

    mentions = _mentions(change, source_paths, parts)
    parts += rust_parts(change, [path for path in source_paths if path.endswith(".rs")])
    stand_ins = [part.path for part in parts if whole_files.stands_in_for_source(part.path)]
    return SplitChange(sorted(parts, key=lambda part: part.path), mentions, stand_ins)


def files_of_tests(change: Change, paths: Iterable[str]) -> list[str]:
    """Returns those of `paths` that belong to the tests as whole files. They need not be in either tree.

    It leaves out bytecode and installed packages, and what a build has left outside the trees.
    """
    whole_files = WholeFiles(change, BaseSetup(change))
    found = []
    for path in paths:
        is_tracked = path in change.base.paths or path in change.subject.paths
        is_output = not is_tracked and _LEFT_BY_TOOLS.search(path.removeprefix(f"{change.project}/"))
        # pytest enters any folder but a few, and loads the conftest.py that it finds.
        if path.endswith("/conftest.py") and not _NOT_ENTERED_BY_PYTEST.search(path):
            is_output = False
        if not is_installed(path) and not is_output and whole_files.includes(path):
            found.append(path)
    return sorted(found)


def _mentions(change: Change, paths: list[str], parts: list[ChangedPart]) -> list[RunnerMention]:
    """Searches the source as the baseline run has it, since what is put back cannot sway that run."""
    spliced = {part.path: part.splice.with_old_tests for part in parts if part.splice}
    names = UsualNames(change)
    code = [path for path in paths if is_code(change, path, names.may_be_product)]
    return new_mentions({path: (change.base.read(path), spliced.get(path, change.subject.read(path))) for path in code})


def _whole_part(change: Change, path: str, problem: str | None = None) -> ChangedPart:
    return ChangedPart(path, change.base.read(path), change.subject.read(path), problem=problem)


class _SharedFiles:
    """Finds the tests' part of each kind of file that holds both."""

    def __init__(self, change: Change, setup: BaseSetup) -> None:
        self._change = change
        self._setup = setup

    def changed_part(self, path: str) -> ChangedPart | None:
        """Returns how the tests' part of a file changed, if it has one that did."""
        folder, name = posixpath.split(path)
        if not configures_project(self._change, folder):
            return None
        try:
            return self._configuration_part(path, name) or self._inline_part(path)
        except (ValueError, RecursionError) as error:
            if not path.endswith(".py"):
                # The old file as a whole has the old settings, whatever is wrong with either version.
                return _whole_part(self._change, path)
            problem = f"its doctests cannot be told from its source, since it does not parse: {error}"
            return _whole_part(self._change, path, problem) if self._setup.runs_doctests else None

    @cached_property
    def _commands(self) -> list[SimpleCommand]:
        return [*self._setup.commands, *reached_commands(self._change, self._change.subject)]

    @cached_property
    def _old_modules_with_examples(self) -> list[bytes]:
        modules = (self._change.base.read(path) for path in self._change.paths if path.endswith(".py"))
        return [module for module in modules if module and has_examples(module)]

    def _versions(self, path: str) -> tuple[str, bytes | None, bytes | None]:
        return path, self._change.base.read(path), self._change.subject.read(path)

    def _configuration_part(self, path: str, name: str) -> ChangedPart | None:
        if name in SETTINGS_FILES:
            return settings_part(*self._versions(path), self._commands)
        if name == "pom.xml":
            from attest.collect.baseline.parts.maven import maven_part

            return maven_part(*self._versions(path))
        if name.endswith((".gradle", ".gradle.kts")):
            return gradle_part(*self._versions(path))
        return None

    def _inline_part(self, path: str) -> ChangedPart | None:
        if not is_in_project(self._change, path):
            return None
        if path.endswith(JAVASCRIPT_ENDINGS):
            return in_source_part(*self._versions(path))
        part = None
        if path.endswith(".py"):
            part = docstrings_part(*self._versions(path), self._old_modules_with_examples)
        elif path.endswith((".txt", ".rst", ".md", ".doctest")):
            part = text_part(*self._versions(path))
        # pytest collects test*.txt without being asked.
        if part and (re.search(r"(?:^|/)test[^/]*\.txt$", path) or self._setup.runs_doctests):
            return part
        return None
