"""Reads the JSON of `mocha --reporter json`. It lists the tests once in order, and again by their result."""

from collections import Counter
from typing import Any

import msgspec
from msgspec import Struct

from attest.collect.reports.tally import ResultTally
from attest.collect.suite_run import CaseResult, ReportedTest


class _MochaTest(Struct, rename="camel"):
    full_title: str
    file: str | None = None
    current_retry: int = 0
    speed: str | None = None  # Only a test that passed has one.
    err: dict[str, Any] | None = None

    @property
    def name(self) -> str:
        return " > ".join(filter(None, (self.file, self.full_title))) or "(unnamed)"

    @property
    def message(self) -> str:
        error = self.err or {}
        return str(error.get("stack") or error.get("message") or "")


class _MochaStats(Struct):
    tests: int = 0
    failures: int = 0


class _MochaReport(Struct):
    stats: _MochaStats
    tests: list[_MochaTest]
    passes: list[_MochaTest]
    pending: list[_MochaTest]
    failures: list[_MochaTest]


def read_mocha(data: bytes, name: str, tally: ResultTally) -> None:
    """Adds a report's tests to the tally. Raises msgspec's error for JSON of another shape."""
    report = msgspec.json.decode(data, type=_MochaReport)
    unclaimed: dict[CaseResult, Counter[str]] = {
        "failed": Counter(test.name for test in report.failures),
        "passed": Counter(test.name for test in report.passes),
        "skipped": Counter(test.name for test in report.pending),
    }
    for test in report.tests:
        reported = ReportedTest(test.name, _claim_result(test, unclaimed), test.message, test.file)
        tally.add(reported, short_name=test.full_title, flaky=test.current_retry > 0)
    # What is left is a hook that failed, or an error that came after its test had ended.
    for failure in report.failures:
        if unclaimed["failed"][failure.name]:
            unclaimed["failed"][failure.name] -= 1
            group = ReportedTest(failure.name, "failed", failure.message, failure.file, is_group=True)
            tally.add(group, short_name=failure.full_title)

    if report.stats.failures > len(report.failures):
        tally.add_fault(f"{name}: the summary counts failures that no test explains")
    elif report.stats.tests > len(report.tests):
        tally.add_fault(f"{name}: the summary counts {report.stats.tests} tests, and {len(report.tests)} are listed")


def _claim_result(test: _MochaTest, unclaimed: dict[CaseResult, Counter[str]]) -> CaseResult:
    """Takes the test off the list that has it. Several tests may share a name, so the likeliest list comes first."""
    order: tuple[CaseResult, ...]
    if test.err:
        order = ("failed",)
    elif test.speed:
        order = ("passed", "failed", "skipped")
    else:
        order = ("skipped", "failed", "passed")
    for result in order:
        if unclaimed[result][test.name]:
            unclaimed[result][test.name] -= 1
            return result
    return "errored"
