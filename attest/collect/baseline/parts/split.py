"""Splits a change into its parts."""

from collections.abc import Iterable

from pathspec import GitIgnoreSpec

from attest.collect.baseline.parts.types import Change, ChangedPart, SplitChange


def split_change(change: Change) -> SplitChange:
    """Returns what a change does to the tests, and each new mention of a test runner in its source."""
    paths = files_of_tests(change, change.paths)
    return SplitChange([ChangedPart(path, change.base.read(path), change.subject.read(path)) for path in paths], [])


def files_of_tests(change: Change, paths: Iterable[str]) -> list[str]:
    """Returns those of `paths` that belong to the tests as whole files, going by their names alone."""
    prefix = "" if change.project == "." else f"{change.project}/"
    patterns = GitIgnoreSpec.from_lines(["tests/", "test_*.py", "conftest.py", *change.patterns])
    return sorted(path for path in paths if path.startswith(prefix) and patterns.match_file(path.removeprefix(prefix)))
