"""Reads the JSON of `jest --json`, which Vitest's `json` reporter writes too. The summary can only add doubt."""

import msgspec
from msgspec import Struct

from attest.collect.reports.tally import ResultTally, bad_report
from attest.collect.suite_run import FAILING, CaseResult, ReportedTest

_RESULTS: dict[str, CaseResult] = {
    "passed": "passed",
    "failed": "failed",
    **dict.fromkeys(("pending", "skipped", "todo", "disabled"), "skipped"),
}
# The last two are Jest's words for a file in which all, or some, of the tests were skipped.
_GOOD_FILE_STATUSES = ("passed", "skipped", "focused")


class _JestTest(Struct, rename="camel"):
    status: str
    title: str = ""
    ancestor_titles: list[str] = []
    failure_messages: list[str | None] | None = None
    invocations: int | None = None
    failing: bool | None = None  # Whether it is expected to fail.


class _JestFile(Struct, rename="camel"):
    name: str
    status: str
    assertion_results: list[_JestTest]
    message: str | None = None


class _JestReport(Struct, rename="camel"):
    success: bool
    test_results: list[_JestFile]
    num_total_tests: int = 0
    num_failed_tests: int = 0
    num_failed_test_suites: int = 0
    was_interrupted: bool = False


def read_jest(data: bytes, name: str, tally: ResultTally) -> None:
    """Adds a report's tests to the tally. Raises `bad-report`, or msgspec's error for JSON of another shape."""
    report = msgspec.json.decode(data, type=_JestReport)
    failures_before = tally.failures
    for file in report.test_results:
        _add_file(file, name, tally)

    listed = sum(len(file.assertion_results) for file in report.test_results)
    has_failure = tally.failures > failures_before
    if report.was_interrupted:
        tally.add_fault(f"{name}: the run was interrupted")
    elif report.num_total_tests > listed:
        tally.add_fault(f"{name}: the summary counts {report.num_total_tests} tests, and {listed} are listed")
    elif not has_failure and (report.num_failed_tests or report.num_failed_test_suites):
        tally.add_fault(f"{name}: the summary counts failures that no test explains")
    elif not has_failure and not report.success:
        tally.add_fault(f"{name}: the runner says that the run did not succeed")


def _add_file(file: _JestFile, name: str, tally: ResultTally) -> None:
    has_failure = False
    for test in file.assertion_results:
        result = _result_of(test, name)
        has_failure |= result in FAILING
        title = " > ".join(filter(None, (*test.ancestor_titles, test.title))) or "(unnamed)"
        message = "\n".join(filter(None, test.failure_messages or ()))
        # Vitest counts no attempts, but keeps the messages of those that failed.
        was_retried = (test.invocations or 0) > 1 or bool(test.failure_messages)
        reported = ReportedTest(f"{file.name} > {title}", result, message, file.name)
        tally.add(reported, short_name=title, flaky=was_retried)
    if file.status not in _GOOD_FILE_STATUSES and not has_failure:
        tally.add(ReportedTest(file.name, "errored", file.message or "", file.name, is_group=True))


def _result_of(test: _JestTest, name: str) -> CaseResult:
    if test.status not in _RESULTS:
        raise bad_report(name, f"a test has the status {test.status[:50]!r}", f"attest knows {', '.join(_RESULTS)}")
    return "skipped" if test.failing and test.status == "passed" else _RESULTS[test.status]
