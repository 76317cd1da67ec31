"""The Common Test Report Format. Tests are counted; the summary can only add doubt."""

import msgspec
from msgspec import Struct

from attest.collect.reports.tally import Result, Tally, bad_report

_RESULTS: dict[str, Result] = {"passed": "passed", "failed": "failed", "skipped": "skipped", "pending": "skipped"}


class _Test(Struct):
    status: str
    name: str | None = None
    flaky: bool | None = None


class _Summary(Struct):
    tests: int = 0
    failed: int = 0


class _Results(Struct):
    tests: list[_Test]
    summary: _Summary | None = None


class _Report(Struct):
    results: _Results


def read_ctrf(data: bytes, name: str, tally: Tally) -> None:
    results = msgspec.json.decode(data, type=_Report).results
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
    summary = results.summary or _Summary()
    if summary.failed > sum(each.status.lower() == "failed" or bool(each.flaky) for each in results.tests):
        tally.fault(f"{name}: the summary counts failures that no test explains")
    elif summary.tests > len(results.tests):
        tally.fault(f"{name}: the summary counts {summary.tests} tests, and {len(results.tests)} are listed")
