"""Adds up the results of tests, whatever format they came in."""

from typing import Any

from attest.collect.reports.results import ResultList
from attest.collect.suite_run import FAILING, CaseResult, ReportedTest
from attest.errors import AttestError
from attest.wording import some_of

MAX_NAMES = 100


class ResultTally:
    """Counts of tests by their result, and whatever else casts doubt on the run."""

    def __init__(self) -> None:
        # Every test, if the caller puts a list here. Otherwise none is kept, since a report may be huge.
        self.tests: ResultList | None = None
        self.counts: dict[str, int] = {"passed": 0, "failed": 0, "errored": 0, "skipped": 0}
        self.flaky = 0
        self.failing: list[str] = []
        # Trouble that belongs to no single test.
        self.faults: list[str] = []
        # How many of the passes are only those of a group, such as a suite, and so show nothing to work.
        self.empty_passes = 0
        # Facts that only some formats have.
        self.extra: dict[str, Any] = {}

    def add(self, test: ReportedTest, *, short_name: str | None = None, flaky: bool = False) -> None:
        """Counts one test, and lists it. `short_name` is for `failing_tests`, if that has another name for it."""
        self.count(short_name or test.name, test.result, flaky=flaky)
        self.keep(test)

    def count(self, name: str, result: CaseResult, *, flaky: bool = False) -> None:
        """Counts one test without listing it. It counts as flaky only if it passed in the end."""
        self.counts[result] += 1
        if flaky and result == "passed":
            self.flaky += 1
        if result in FAILING:
            self.name_failure(name)

    def uncount(self, name: str, result: CaseResult, *, flaky: bool = False) -> None:
        """Takes back what `count` did."""
        self.counts[result] -= 1
        if flaky and result == "passed":
            self.flaky -= 1
        if result in FAILING and name in self.failing:
            self.failing.remove(name)

    def keep(self, test: ReportedTest) -> None:
        """Lists a test or a group without counting it, if a list was asked for."""
        if self.tests is not None:
            self.tests.append(test)

    def name_failure(self, name: str) -> None:
        """Lists a failing test, up to MAX_NAMES of them, without counting it."""
        if len(self.failing) < MAX_NAMES:
            self.failing.append(name)

    def add_fault(self, text: str) -> None:
        """Notes trouble that belongs to no single test, such as a report that is cut off. It makes the run refute."""
        if len(self.faults) < MAX_NAMES:
            self.faults.append(text)

    def add_broken_group(self, report: str, group: str, cause: str, message: str = "") -> None:
        """Notes a fault in a report, and lists the suite or run that it lies in as errored."""
        self.add_fault(f"{report}: {cause}")
        self.keep(ReportedTest(group, "errored", f"{cause}\n{message}", is_group=True))

    @property
    def failures(self) -> int:
        """How many tests failed or errored."""
        return self.counts["failed"] + self.counts["errored"]

    def facts(self) -> dict[str, Any]:
        """Returns the counts, and the names of failing tests, which are not yet redacted."""
        total = sum(self.counts.values()) + self.extra.get("other", 0)
        return {"total": total, **self.counts, "flaky": self.flaky, **self.extra, "failing_tests": self.failing}

    def problems(self) -> list[str]:
        """Returns each reason why these results cannot support "the tests passed"."""
        problems = []
        if self.failing:
            problems.append(f"failing: {some_of(self.failing, 3)}")
        elif self.failures:
            problems.append(f"{self.failures} of the tests failed")
        problems += self.faults
        if not problems and self.counts["passed"] <= self.empty_passes:
            problems.append("no test passed")
        return problems


class RepeatedTests:
    """Counts the tests of one suite whose names are unique, so that a name which comes again is another attempt."""

    def __init__(self, tally: ResultTally) -> None:
        self._tally = tally
        # Both go by the hash of a test's name, which takes far less memory than the name.
        self._results: dict[int, CaseResult] = {}
        self._flaky: set[int] = set()
        self._to_keep: dict[str, ReportedTest] = {}

    def result_of(self, name: str) -> CaseResult | None:
        """Returns the result of the last attempt at a test, or None if there was none."""
        return self._results.get(hash(name))

    def add(self, test: ReportedTest, *, after_failure: bool = False) -> None:
        """Counts an attempt in place of the one before. `after_failure` says that one failed, whatever it showed."""
        key = hash(test.name)
        earlier = self._results.get(key)
        if earlier:
            self._tally.uncount(test.name, earlier, flaky=key in self._flaky)
        if after_failure or earlier in FAILING:
            self._flaky.add(key)
        self._results[key] = test.result
        self._tally.count(test.name, test.result, flaky=key in self._flaky)
        if self._tally.tests is not None:
            self._to_keep[test.name] = test

    def last_attempts(self) -> list[ReportedTest]:
        """Returns the tests for the caller to list. There are none unless a list was asked for."""
        return list(self._to_keep.values())


def bad_report(place: str, cause: str, hint: str) -> AttestError:
    """Returns the error for a report that cannot be read. `place` is its name, with a line if one is known."""
    return AttestError("bad-report", f"{place}: cannot read the report: {cause}", hint)
