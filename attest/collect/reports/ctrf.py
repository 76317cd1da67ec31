"""Reads the Common Test Report Format. Tests are counted, and the summary can only add doubt."""

from typing import Any

import msgspec
from msgspec import Struct

from attest.collect.reports.tally import ResultTally, bad_report
from attest.collect.suite_run import CaseResult, ReportedTest

_RESULTS: dict[str, CaseResult] = {"passed": "passed", "failed": "failed", "skipped": "skipped", "pending": "skipped"}


class _CtrfTest(Struct, rename="camel"):
    status: str
    name: str | None = None
    flaky: bool | None = None
    # These only describe a test, so a writer's odd type is no reason to refuse its report.
    retries: Any = None
    suite: Any = None
    file_path: Any = None
    browser: Any = None
    message: Any = None

    @property
    def was_retried(self) -> bool:
        return bool(self.flaky or self.retries)

    def reported(self, result: CaseResult) -> ReportedTest:
        suites = self.suite if isinstance(self.suite, list) else [self.suite]
        parts = (self.browser, self.file_path, *suites, self.name or "(unnamed)")
        name = " > ".join(str(part) for part in parts if part)
        return ReportedTest(name, result, str(self.message or ""), str(self.file_path or ""))


class _CtrfSummary(Struct):
    tests: int = 0
    failed: int = 0


class _CtrfResults(Struct):
    tests: list[_CtrfTest]
    summary: _CtrfSummary | None = None


class _CtrfReport(Struct):
    results: _CtrfResults


def read_ctrf(data: bytes, name: str, tally: ResultTally) -> None:
    """Adds a report's tests to the tally. Raises `bad-report`, or msgspec's error for JSON of another shape."""
    results = msgspec.json.decode(data, type=_CtrfReport).results
    tally.extra.setdefault("other", 0)
    for test in results.tests:
        status = test.status.lower()
        if status == "other":
            tally.extra["other"] += 1
            tally.keep(test.reported("skipped"))
        elif status in _RESULTS:
            tally.add(test.reported(_RESULTS[status]), short_name=test.name or "(unnamed)", flaky=test.was_retried)
        else:
            hint = f"CTRF allows {', '.join(_RESULTS)} and other"
            raise bad_report(name, f"a test has the status {test.status[:50]!r}", hint)

    summary = results.summary or _CtrfSummary()
    failed_at_least_once = [test for test in results.tests if test.status.lower() == "failed" or test.flaky]
    if summary.failed > len(failed_at_least_once):
        tally.add_fault(f"{name}: the summary counts failures that no test explains")
    elif summary.tests > len(results.tests):
        tally.add_fault(f"{name}: the summary counts {summary.tests} tests, and {len(results.tests)} are listed")
