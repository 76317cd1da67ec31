"""Reads what `cargo test` and `go test -v` print. Neither writes a report, and both exit 0 when there are no tests."""

import re
from collections.abc import Iterable

from attest.collect.reports.tally import CaseResult, ResultTally

CARGO_MARK = r"(?m)^running \d+ tests?\s*$"
GO_MARK = r"(?m)^(?:=== RUN   \S|(?:ok  |\?   |FAIL)\t\S)"

_CARGO_FAILURE = re.compile(r"test (?P<test>.+) \.\.\. FAILED")
_CARGO_SUMMARY = re.compile(
    r"test result: (?P<status>\w+)\. "
    r"(?P<passed>\d{1,9}) passed; (?P<failed>\d{1,9}) failed; (?P<skipped>\d{1,9}) ignored;"
)
_GO_CASE = re.compile(r"\s*--- (?P<status>PASS|FAIL|SKIP): (?P<test>\S+)")
_GO_RESULTS: dict[str, CaseResult] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


def read_cargo(lines: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds each test binary's summary to the tally, with a fault if one failed, or started and printed no summary."""
    unfinished_binaries = 0
    for line in lines:
        if re.fullmatch(CARGO_MARK, line):
            unfinished_binaries += 1
        elif failure := _CARGO_FAILURE.fullmatch(line):
            tally.name_failure(failure["test"])
        elif summary := _CARGO_SUMMARY.match(line):
            unfinished_binaries -= 1
            for result in ("passed", "failed", "skipped"):
                tally.counts[result] += int(summary[result])
            if summary["status"] != "ok" or int(summary["failed"]):
                tally.add_fault(f"{name}: a test binary failed")
    if unfinished_binaries:
        tally.add_fault(f"{name}: a test binary did not finish")


def read_go(lines: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds each test and subtest to the tally, with a fault if a package failed, or if the last did not finish."""
    in_package = False
    real_passes: set[str] = set()
    for line in lines:
        if case := _GO_CASE.match(line):
            test = case["test"]
            result = _GO_RESULTS[case["status"]]
            tally.add(test, result)
            # A test with subtests passes even if they were all skipped, so only they can show a pass.
            passed_parents = real_passes.intersection(_parents_of(test))
            real_passes -= passed_parents
            tally.empty_passes += len(passed_parents)
            if result == "passed":
                real_passes.add(test)
        elif line.startswith("=== RUN"):
            in_package = True
        elif line.startswith(("ok  \t", "FAIL\t")):
            in_package = False
            if line.startswith("FAIL"):
                tally.add_fault(f"{name}: {' '.join(line.split())}")
    if in_package:
        tally.add_fault(f"{name}: a package's tests did not finish")


def _parents_of(test: str) -> Iterable[str]:
    """Gives `A` and `A/b` for the subtest `A/b/c`."""
    return (test[: slash.start()] for slash in re.finditer("/", test))
