"""What `cargo test` and `go test -v` print. Neither writes a report, and both exit 0 when there are no tests."""

import re
from collections.abc import Iterable

from attest.collect.reports.tally import Result, Tally

LOOKS_LIKE_CARGO = r"(?m)^running \d+ tests?\s*$"
LOOKS_LIKE_GO = r"(?m)^(?:=== RUN   \S|(?:ok  |\?   |FAIL)\t\S)"

_CARGO_SUMMARY = re.compile(r"test result: (\w+)\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored;")
_GO_RESULTS: dict[str, Result] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


def read_cargo(lines: Iterable[str], name: str, tally: Tally) -> None:
    unfinished = 0
    for line in lines:
        if re.fullmatch(LOOKS_LIKE_CARGO, line):
            unfinished += 1
        elif failed := re.fullmatch(r"test (.+) \.\.\. FAILED", line):
            tally.name_failure(failed[1])
        elif summary := _CARGO_SUMMARY.match(line):
            unfinished -= 1
            for result, count in zip(("passed", "failed", "skipped"), summary.groups()[1:], strict=True):
                tally.counts[result] += int(count)
            if summary[1] != "ok" or int(summary[3]):
                tally.fault(f"{name}: a test binary failed")
    if unfinished:
        tally.fault(f"{name}: a test binary did not finish")


def read_go(lines: Iterable[str], name: str, tally: Tally) -> None:
    unfinished = False
    passed: set[str] = set()
    for line in lines:
        if case := re.match(r"\s*--- (PASS|FAIL|SKIP): (\S+)", line):
            tally.add(case[2], _GO_RESULTS[case[1]])
            # A test with subtests passes even if they were all skipped, so only they can show a pass.
            for parent in passed.intersection(case[2][: each.start()] for each in re.finditer("/", case[2])):
                passed.remove(parent)
                tally.hollow += 1
            passed.update([case[2]] if case[1] == "PASS" else ())
        elif line.startswith(("ok  \t", "FAIL\t")):
            unfinished = False
            if line.startswith("FAIL"):
                tally.fault(f"{name}: {' '.join(line.split())}")
        unfinished |= line.startswith("=== RUN")
    if unfinished:
        tally.fault(f"{name}: a package's tests did not finish")
