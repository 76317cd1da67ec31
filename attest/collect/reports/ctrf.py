"""Reads the Common Test Report Format. Tests are counted, and the summary can only add doubt."""

import msgspec
from msgspec import Struct

from attest.collect.reports.tally import CaseResult, ResultTally, bad_report

_RESULTS: dict[str, CaseResult] = {"passed": "passed", "failed": "failed", "skipped": "skipped", "pending": "skipped"}


class _CtrfTest(Struct):
    status: str
    name: str | None = None
    flaky: bool | None = None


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
        elif status in _RESULTS:
            tally.add(test.name or "(unnamed)", _RESULTS[status], flaky=bool(test.flaky))
        else:
            hint = f"CTRF allows {', '.join(_RESULTS)} and other"
            raise bad_report(name, f"a test has the status {test.status[:50]!r}", hint)

    summary = results.summary or _CtrfSummary()
    failed_at_least_once = [test for test in results.tests if test.status.lower() == "failed" or test.flaky]
    if summary.failed > len(failed_at_least_once):
        tally.add_fault(f"{name}: the summary counts failures that no test explains")
    elif summary.tests > len(results.tests):
        tally.add_fault(f"{name}: the summary counts {summary.tests} tests, and {len(results.tests)} are listed")
