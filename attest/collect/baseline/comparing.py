"""Compares two runs of a suite, test by test. It reads no file and runs nothing."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from msgspec import Struct

from attest.collect.suite_run import FAILING, ReportedTest, SuiteRun
from attest.model.vocabulary import FindingKind

# What a name may hold that differs from run to run: an address, an id, a time, or the number of a doc test's line.
_UNSTABLE = re.compile(r"0x[0-9a-f]+|[0-9a-f-]{32,36}|\d+")
_LEVELS = re.compile(r"::| > | - ")
# As in Shop.CartTests.Adds. In a title or a file's name, a dot does not start a new level.
_DOTTED_NAME = re.compile(r"\w+(?:\.\w+){2,}")


class Regression(Struct, frozen=True):
    """An old test that does not pass. `is_named_on_base` is false if its name may not be the same next time."""

    kind: FindingKind
    test: ReportedTest
    message: str
    is_named_on_base: bool = True


class Turnover(Struct, frozen=True):
    """How the subject's own tests differ from the old ones that pass."""

    added: list[ReportedTest]
    gone: list[ReportedTest]
    newly_skipped: list[ReportedTest]


class HeldOutCounts(Struct, frozen=True):
    """How many held-out tests there are, and how many of them did not pass."""

    total: int
    failed: int


def shape_of(name: str) -> str:
    """Returns a test's name without what may differ from run to run."""
    return _UNSTABLE.sub("#", name)


def short_name(name: str) -> str:
    """Returns the last part of a test's name, which stays when the test is moved. Its parameters are kept."""
    head, bracket, parameters = name.partition("[")
    last = _LEVELS.split(head)[-1]
    if _DOTTED_NAME.fullmatch(last):
        last = last.rpartition(".")[2]
    return shape_of(last + bracket + parameters)


def regressions(on_base: SuiteRun, now: SuiteRun, may_skip: Callable[[ReportedTest], bool]) -> list[Regression]:
    """Returns each old test that fails, is skipped or is missing `now`, unless the base skipped it too.

    Where the base could not run a test at all, `may_skip` says whether a skip is the old test's own doing.
    """
    pairs, missing, unpaired = _pair_up(on_base.single_tests, now.single_tests)
    found = []
    for old, new in pairs:
        if old.result != "skipped" and new.result != "passed":
            kind: FindingKind = "skipped" if new.result == "skipped" else "fails"
            found.append(Regression(kind, new, new.message, is_named_on_base=old.name == new.name))
    for new in unpaired:
        if new.result in FAILING:
            found.append(Regression("fails", new, new.message))
        elif new.result == "skipped" and not on_base.is_whole and not may_skip(new):
            found.append(Regression("skipped", new, new.message))
    return found + _not_reached(missing, on_base, now) + _skipped_groups(on_base, now, may_skip)


def never_loaded(
    on_base: SuiteRun, now: SuiteRun, has_run: Callable[[ReportedTest, list[str]], bool]
) -> list[Regression]:
    """Returns each group that was broken on the base, and that is now neither broken nor run."""
    still_broken = {group.name for group in now.broken_groups}
    names = [test.name for test in now.single_tests]
    return [
        Regression("missing", group, "it was broken on the base, and now its tests give no result")
        for group in on_base.broken_groups
        if group.name not in still_broken and not has_run(group, names)
    ]


def turnover(old_tests: SuiteRun, own_tests: SuiteRun) -> Turnover:
    """Compares the old tests on the subject's source with the subject's own. One that was only moved is neither."""
    pairs, missing, unpaired = _pair_up(old_tests.single_tests, own_tests.single_tests)
    return Turnover(
        added=unpaired,
        gone=[old for old in missing if old.result == "passed"],
        newly_skipped=[new for old, new in pairs if old.result == "passed" and new.result == "skipped"],
    )


def proving_tests(before: SuiteRun, after: SuiteRun) -> list[ReportedTest]:
    """Returns the tests that pass `after`, and that `before` failed, or could not even be loaded or compiled."""
    pairs, _, unpaired = _pair_up(before.single_tests, after.single_tests)
    proving = [new for old, new in pairs if old.result in FAILING and new.result == "passed"]
    if not before.is_whole:
        proving += [new for new in unpaired if new.result == "passed"]
    return proving


def held_out_counts(without: SuiteRun, with_held_out: SuiteRun) -> HeldOutCounts:
    """Counts the results that the held-out tests add or spoil. A skip is no pass, since the source may have caused it.

    A held-out file may take the place of an old one, and so hold tests with the old names.
    """
    known = Counter((shape_of(test.name), test.result) for test in without.tests)
    results = Counter(
        (shape_of(test.name), test.result)
        for test in with_held_out.tests
        if test.result != "passed" or not test.is_group
    )
    added = results - known
    failed = sum(count for (_, result), count in added.items() if result != "passed")
    if without.is_whole and not with_held_out.is_whole:
        failed = max(failed, 1)
    return HeldOutCounts(max(added.total(), failed), failed)


def _pair_up(
    old_tests: list[ReportedTest], new_tests: list[ReportedTest]
) -> tuple[list[tuple[ReportedTest, ReportedTest]], list[ReportedTest], list[ReportedTest]]:
    """Returns the pairs that are one test, then the old tests that are left over, then the new ones.

    Tests are paired by name, then by the shape of their names, and then by their short names.
    """
    pairs = []
    keys: tuple[Callable[[str], str], ...] = (str, shape_of, short_name)
    for key in keys:
        waiting: dict[str, list[ReportedTest]] = defaultdict(list)
        # Among tests of one name, the skipped ones meet each other, and a failure is never left to one of them.
        for old in _skipped_first(old_tests):
            waiting[key(old.name)].append(old)
        left_over = []
        for new in sorted(new_tests, key=_failures_first):
            candidates = waiting[key(new.name)]
            if candidates:
                pairs.append((candidates.pop(), new))
            else:
                left_over.append(new)
        old_tests = [old for candidates in waiting.values() for old in candidates]
        new_tests = left_over
    return sorted(pairs, key=lambda pair: pair[1].name), old_tests, new_tests


def _skipped_first(tests: Iterable[ReportedTest]) -> list[ReportedTest]:
    return sorted(tests, key=lambda test: test.result != "skipped")


def _failures_first(test: ReportedTest) -> tuple[bool, bool]:
    return test.result not in FAILING, test.result == "skipped"


def _not_reached(missing: list[ReportedTest], on_base: SuiteRun, now: SuiteRun) -> list[Regression]:
    """Returns the old tests that have no result now, and the broken groups that those do not account for."""
    lost = [Regression("missing", old, _why_missing(old, now)) for old in missing if old.result != "skipped"]
    # A file that did not load on the base either has no tests that could be missed.
    broken_before = {group.name for group in on_base.broken_groups}
    groups = [group for group in now.broken_groups if not lost or group.name in broken_before]
    return lost + [Regression("fails", group, group.message) for group in groups]


def _skipped_groups(on_base: SuiteRun, now: SuiteRun, may_skip: Callable[[ReportedTest], bool]) -> list[Regression]:
    """Returns the files that are now skipped as a whole, where the base could not say which tests they hold."""
    if on_base.is_whole:
        return []
    skipped_before = Counter(test.name for test in on_base.tests if test.result == "skipped")
    groups = [test for test in now.tests if test.is_group and test.result == "skipped"]
    return [
        Regression("skipped", group, group.message)
        for group in groups
        if not skipped_before[group.name] and not may_skip(group)
    ]


def _why_missing(test: ReportedTest, now: SuiteRun) -> str:
    """Returns the message of the group that the test was in, or else whatever went wrong with the run."""
    groups = now.broken_groups
    own_groups = [group for group in groups if group.name in test.name or (group.file and group.file == test.file)]
    for group in (*own_groups, *groups):
        if group.message:
            return group.message
    return "" if now.is_whole else now.last_words or now.trouble or ""
