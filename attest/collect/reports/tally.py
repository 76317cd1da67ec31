"""Adds up the results of tests, whatever format they came in."""

from typing import Any

from attest.collect.reports.results import CaseResult, ReportedTest
from attest.errors import AttestError
from attest.wording import some_of

MAX_NAMES = 100


class ResultTally:
    """Counts of tests by their result, and whatever else casts doubt on the run."""

    def __init__(self) -> None:
        # Every test, if the caller puts a list here. Otherwise none is kept, since a report may be huge.
        self.tests: list[ReportedTest] | None = None
        self.counts: dict[str, int] = {"passed": 0, "failed": 0, "errored": 0, "skipped": 0}
        self.flaky = 0
        self.failing: list[str] = []
        # Trouble that belongs to no single test.
        self.faults: list[str] = []
        # How many of the passes are only those of a group, such as a suite, and so show nothing to work.
        self.empty_passes = 0
        # Facts that only some formats have.
        self.extra: dict[str, Any] = {}

    def add(self, name: str, result: CaseResult, *, flaky: bool = False) -> None:
        """Counts one test. It counts as flaky only if it passed in the end."""
        self.counts[result] += 1
        if self.tests is not None:
            self.tests.append(ReportedTest(name, result))
        if flaky and result == "passed":
            self.flaky += 1
        if result in ("failed", "errored"):
            self.name_failure(name)

    def name_failure(self, name: str) -> None:
        """Lists a failing test, up to MAX_NAMES of them, without counting it."""
        if len(self.failing) < MAX_NAMES:
            self.failing.append(name)

    def add_fault(self, text: str) -> None:
        """Notes trouble that belongs to no single test, such as a report that is cut off. It makes the run refute."""
        if len(self.faults) < MAX_NAMES:
            self.faults.append(text)

    def facts(self) -> dict[str, Any]:
        """Returns the counts, and the names of failing tests, which are not yet redacted."""
        total = sum(self.counts.values()) + self.extra.get("other", 0)
        return {"total": total, **self.counts, "flaky": self.flaky, **self.extra, "failing_tests": self.failing}

    def problems(self) -> list[str]:
        """Returns each reason why these results cannot support "the tests passed"."""
        problems = []
        if self.failing:
            problems.append(f"failing: {some_of(self.failing, 3)}")
        problems += self.faults
        if not problems and self.counts["passed"] <= self.empty_passes:
            problems.append("no test passed")
        return problems


def bad_report(place: str, cause: str, hint: str) -> AttestError:
    """Returns the error for a report that cannot be read. `place` is its name, with a line if one is known."""
    return AttestError("bad-report", f"{place}: cannot read the report: {cause}", hint)
