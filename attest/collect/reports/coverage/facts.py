"""Works out the facts `coverage` and `changed_coverage`."""

import posixpath
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from msgspec import Struct

from attest.collect.observation import CollectorContext
from attest.collect.reports.coverage import source
from attest.collect.reports.coverage.changes import ChangedFile, changed_files
from attest.collect.reports.coverage.locating import FileLocator
from attest.collect.reports.coverage.measured import Coverage, LineHits, mark
from attest.collect.reports.tally import MAX_NAMES
from attest.errors import AttestError
from attest.model.collectors.reports import CHANGED_COVERAGE
from attest.model.statements.predicates import BaseComparison
from attest.model.statements.subject import GIT_TREE, Subject
from attest.subjects.staging import Staging
from attest.subjects.worktree import Watch
from attest.wire.text import valid_unicode
from attest.wording import some_of


class CoverageFacts(Struct, frozen=True):
    """The facts, and the base that they depend on if they do."""

    facts: dict[str, Any]
    comparison: BaseComparison | None = None


def coverage_facts(
    coverage: Coverage, context: CollectorContext, watch: Watch, top: Path, directory: Path
) -> CoverageFacts:
    """Returns the coverage of the watched tree, which lay at `top` while its tests ran in `directory`.

    If the changed lines cannot be told, it says why and leaves their fact out. The run must be logged all the same.
    """
    locator = FileLocator(set(watch.files()), top, directory)
    located = locator.locate(coverage.files)
    by_path: dict[str, LineHits] = {}
    elsewhere: dict[str, LineHits] = {}
    for file, hits in coverage.files.items():
        merged = by_path.setdefault(located[file], {}) if file in located else elsewhere.setdefault(file.name, {})
        for number, ran in hits.items():
            mark(merged, number, ran=ran)
    every_file = [*by_path.values(), *elsewhere.values()]
    whole = _share(sum(sum(hits.values()) for hits in every_file), sum(map(len, every_file)))

    changes = _ChangedLines(by_path, [*by_path, *elsewhere], locator.directory)
    try:
        base, staging = _base_at_hand(context, watch)
        for changed in changed_files(staging, base.hex, watch.subject.hex, changes.is_source):
            changes.add(changed)
    except AttestError as error:
        context.notify(f"the coverage of changed lines is not known: {error.message}; {error.hint}")
        return CoverageFacts({"coverage": whole})
    for notice in changes.notices():
        context.notify(notice)
    return CoverageFacts({"coverage": whole, CHANGED_COVERAGE: changes.fact()}, BaseComparison(base.ref))


def _base_at_hand(context: CollectorContext, watch: Watch) -> tuple[Subject, Staging]:
    if watch.staging is None or context.find_base is None:
        raise AttestError("no-base", "there is no base to compare with outside git", "run `git init`, and commit")
    base = context.find_base()
    if base.algorithm != GIT_TREE or not watch.staging.has_files_of(base.hex):
        message = f"the files of the base, {base}, are not in this clone"
        raise AttestError("no-base", message, "fetch them, or pass --base REV")
    return base, watch.staging


class _ChangedLines:
    """Adds up the changed lines. `reported` has every file of the reports, and `directory` is where the tests ran."""

    def __init__(self, hits_by_path: dict[str, LineHits], reported: Sequence[str], directory: str) -> None:
        self._hits_by_path = hits_by_path
        self._families = set(map(source.family_of, reported))
        self._endings = {posixpath.splitext(name)[1] for name in reported} - {""}
        self._directory = directory
        self._lines = 0
        self._covered = 0
        self._uncovered: list[str] = []
        self._unmeasured_files: list[str] = []
        self._unmeasured_lines = 0
        self._left_out: list[str] = []
        self._test_files: list[str] = []

    def is_source(self, path: str) -> bool:
        """True for a file that the reports measure, or that holds code of any kind."""
        return path in self._hits_by_path or source.family_of(path) is not None or self._is_of_measured_language(path)

    def add(self, file: ChangedFile) -> None:
        """Counts one file. If the reports should have measured it and did not, none of its code is covered."""
        code = [number for number in file.changed if source.is_code(file.path, file.lines[number - 1])]
        name = valid_unicode(file.path)
        # The folders above the project say nothing: it may itself lie in one that is called `tests`.
        own_path = posixpath.relpath(file.path, self._directory)
        if not code:
            return
        if source.is_test(own_path):
            self._test_files.append(name)
        elif file.path in self._hits_by_path:
            hits = source.with_continuations(file.path, file.lines, self._hits_by_path[file.path])
            self._count(name, {number: hits[number] for number in code if number in hits})
        elif own_path.startswith("../") or source.is_auxiliary(own_path) or not self._is_of_measured_language(own_path):
            self._left_out.append(name)
        elif not source.has_nothing_to_run(file.path, file.lines):
            self._unmeasured_files.append(name)
            self._unmeasured_lines += len(code)
            self._count(name, dict.fromkeys(code, False))

    def fact(self) -> dict[str, Any]:
        """Returns the value of `changed_coverage`. Paths are not redacted, since conditions guard them."""
        return {
            **_share(self._covered, self._lines),
            "uncovered": self._uncovered[:MAX_NAMES],
            "unmeasured_lines": self._unmeasured_lines,
            "unmeasured_files": self._unmeasured_files[:MAX_NAMES],
            "left_out": self._left_out[:MAX_NAMES],
            "test_files": self._test_files[:MAX_NAMES],
        }

    def notices(self) -> Iterator[str]:
        """Yields what the user should know of the changed files that the reports do not mention."""
        if self._unmeasured_files:
            yield f"changed, but in no coverage report, so counted as not covered: {some_of(self._unmeasured_files)}"
        if self._left_out:
            yield f"changed, but outside what these tests measure, so not counted: {some_of(self._left_out)}"

    def _is_of_measured_language(self, path: str) -> bool:
        family = source.family_of(path)
        return family in self._families if family else posixpath.splitext(path)[1] in self._endings

    def _count(self, name: str, hits: LineHits) -> None:
        self._lines += len(hits)
        self._covered += sum(hits.values())
        for ran, stretch in groupby(hits, key=hits.__getitem__):
            first, *later = stretch
            if not ran:
                self._uncovered.append(f"{name}:{first}-{later[-1]}" if later else f"{name}:{first}")


def _share(covered: int, lines: int) -> dict[str, Any]:
    """The percentage is rounded down, so that 100 means every line. Of no lines, all are covered."""
    percent = covered * 10_000 // lines / 100 if lines else 100.0
    return {"percent": percent, "covered": covered, "lines": lines}
