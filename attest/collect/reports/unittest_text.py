"""Reads what `python -m unittest -v` prints, as Django's runner does too.

A run has three parts: a line for each test as it runs, the details of each failure, and a summary. Whatever the tests
print is mixed into the first part. So the summary decides. The tests are listed only if they agree with it.
"""

import re
from collections.abc import Iterable

from msgspec import Struct, field

from attest.collect.reports.results import MessageStart
from attest.collect.reports.tally import ResultTally
from attest.collect.suite_run import FAILING, CaseResult, ReportedTest

UNITTEST_MARK = r"(?m)^(?:\w+ \([^\W\d]\w*(?:\.[\w<>]+)+\)(?:\n.*?)? \.\.\. |-{70}\nRan \d+ tests? in \d)"

# A test's heading is its method, and then its class. From Python 3.11 the brackets hold the method too.
_HEADING = r"(?<![^\s()])[^\s()]++ \([^\s()]++\)"
_START = re.compile(rf"({_HEADING}) \.\.\. ")
_WHOLE_HEADING = re.compile(r"(?P<method>.+?) \((?P<owner>[^\s()]++)\)")
_HEADING_BEFORE_DOCSTRING = re.compile(rf"(?:^| \.\.\. )({_HEADING})$")
_SUBTEST = re.compile(rf"  {_HEADING} ")
_STATUS = re.compile(r"(?:ok|FAIL|ERROR|expected failure|unexpected success)$")
_SKIP = re.compile("skipped ['\"]")
_RESULTS: dict[str, CaseResult] = {"ok": "passed", "FAIL": "failed", "ERROR": "errored", "unexpected success": "failed"}
_DETAIL = re.compile(r"(?P<status>FAIL|ERROR|UNEXPECTED SUCCESS): (?P<heading>.+)")
_RAN = re.compile(r"Ran (?P<count>\d{1,9}) tests? in [\d.]+s")
_VERDICT = re.compile(r"(?P<status>OK|FAILED|NO TESTS RAN)(?: \((?P<counts>.*)\))?")
_COUNT = re.compile(r"(?P<what>[a-z][a-z ]{0,30})=(?P<count>\d{1,9})")
_DOUBLE_RULE = "=" * 70
_RULE = "-" * 70
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")
# The classes of the stand-ins for a module that could not be imported, or that skipped itself.
_LOADER = "unittest.loader."


def read_unittest(lines: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds the tests of each run to the tally, with a fault if one failed for no known cause, or did not finish."""
    run = _UnittestRun(name, tally)
    for line in lines:
        if run.read_line(line):
            run = _UnittestRun(name, tally)
    run.cut_off()


class _UnittestCase(Struct):
    """A test, or the fixture or module that a heading names. Its result is None until one is printed."""

    heading: str
    result: CaseResult | None = None
    message: MessageStart = field(default_factory=MessageStart)

    @property
    def is_fixture(self) -> bool:
        return self.heading.partition(" (")[0] in _FIXTURES

    def reported(self) -> ReportedTest:
        result = self.result or "errored"
        parts = _WHOLE_HEADING.fullmatch(self.heading)
        if parts is None:
            return ReportedTest(self.heading, result, self.message.text)
        method, owner = parts["method"], parts["owner"]
        if owner.startswith(_LOADER):
            return ReportedTest(method, result, self.message.text, is_group=True)
        if self.is_fixture:
            return ReportedTest(owner, result, self.message.text, is_group=True)
        name = owner if owner.endswith(f".{method}") else f"{owner}.{method}"
        return ReportedTest(name, result, self.message.text)


class _UnittestRun:
    """One run, from its first test to its summary."""

    def __init__(self, name: str, tally: ResultTally) -> None:
        self._name = name
        self._tally = tally
        self._cases: list[_UnittestCase] = []
        self._case_by_heading: dict[str, _UnittestCase] = {}
        self._previous_line = ""
        self._skips = 0
        self._details = 0
        # The case whose failure is being described, once the tests have run.
        self._described: _UnittestCase | None = None
        self._ran: int | None = None

    def read_line(self, line: str) -> bool:
        """Takes in a line, and returns whether it ended the run."""
        # A log may add or drop spaces at a line's end. The one after the dots is part of a test's start.
        line = line.rstrip()
        if line.endswith(" ..."):
            line += " "
        previous, self._previous_line = self._previous_line, line
        if self._ran is not None and (verdict := _VERDICT.fullmatch(line.strip())):
            counts = {count["what"]: int(count["count"]) for count in _COUNT.finditer(verdict["counts"] or "")}
            self._finish(self._ran, counts, has_failed=verdict["status"] == "FAILED")
            return True
        if previous.endswith(_RULE) and (ran := _RAN.fullmatch(line.strip())):
            self._ran = int(ran["count"])
        elif previous.endswith(_DOUBLE_RULE) and (detail := _DETAIL.fullmatch(line)):
            self._open_detail(detail["heading"], "errored" if detail["status"] == "ERROR" else "failed")
        elif self._described is None:
            self._read_progress(line, previous)
        elif line not in (_RULE, _DOUBLE_RULE):
            self._described.message.add(line + "\n")
        return False

    def cut_off(self) -> None:
        """Ends a run that has no summary. That is a fault, unless it never began."""
        if self._cases or self._ran is not None:
            self._count_cases()
            self._tally.add_broken_group(self._name, "(the run)", "the tests did not finish")

    def _read_progress(self, line: str, previous: str) -> None:
        if _SUBTEST.match(line):
            self._read_status(line)
            return
        # Before Python 3.11 a test whose subtest failed gets no result, and the next one starts on the same line.
        starts = _START.findall(line)
        heading = _HEADING_BEFORE_DOCSTRING.search(previous) if " ... " in line else None
        if heading:
            self._start(heading[1])
        elif starts:
            for start in starts:
                self._start(start)
        elif self._is_free_form_start(line):
            self._start(line.rpartition(" ... ")[0])
        self._read_status(line)

    def _is_free_form_start(self, line: str) -> bool:
        """A test may describe itself in any words, as a doctest in a text file does."""
        is_between_tests = not self._cases or self._cases[-1].result is not None
        _, dots, status = line.rpartition(" ... ")
        return is_between_tests and bool(dots) and bool(_STATUS.match(status) or _SKIP.match(status))

    def _start(self, heading: str) -> None:
        earlier = self._case_by_heading.get(heading)
        has_failed = earlier is not None and earlier.result in FAILING
        # The heading is printed again for a second failure of the same test, such as one in its clean-up.
        if has_failed and earlier is self._cases[-1]:
            return
        self._cases.append(_UnittestCase(heading))
        if not has_failed:
            self._case_by_heading[heading] = self._cases[-1]

    def _read_status(self, text: str) -> None:
        """Takes in text that may end with the running test's result. Only the details can confirm a failure."""
        # A reason for a skip is quoted, and may hold anything.
        status = (_SKIP if text.endswith(("'", '"')) else _STATUS).search(text)
        if status is None or not self._cases:
            return
        case = self._cases[-1]
        result = _RESULTS.get(status[0], "skipped")
        if result == "skipped":
            self._skips += 1
            # Before Python 3.11, a class that skips itself has no heading, and its result follows another's.
            is_of_next_class = case.result is not None and not _repeats_its_method(case.heading)
            if not is_of_next_class:
                case.result = result
                case.message.add(text[status.start() :] + "\n")
        elif case.result is None or (result == "passed" and case.result in FAILING):
            case.result = result

    def _open_detail(self, text: str, result: CaseResult) -> None:
        # A subtest's parameters follow its heading.
        with_brackets = _WHOLE_HEADING.match(text)
        heading = with_brackets[0] if with_brackets and text not in self._case_by_heading else text
        if heading not in self._case_by_heading:
            self._start(heading)
        case = self._case_by_heading[heading]
        is_first = not case.message.text or case.result not in FAILING
        if is_first or result == "errored":
            case.result = result
        case.message.add(text.removeprefix(heading) + "\n")
        self._described = case
        self._details += 1

    def _finish(self, ran: int, counts: dict[str, int], *, has_failed: bool) -> None:
        skipped = counts.get("skipped", 0) + counts.get("expected failures", 0)
        failed = counts.get("failures", 0) + counts.get("unexpected successes", 0)
        errored = counts.get("errors", 0)
        failures_before = self._tally.failures
        if self._agrees_with(ran, skipped, counts.get("failures", 0) + errored, has_failed=has_failed):
            self._count_cases()
        else:
            self._count_summary({"skipped": skipped, "failed": failed, "errored": errored}, ran)
        if (has_failed or failed) and self._tally.failures == failures_before:
            self._tally.add_broken_group(self._name, "(the run)", "the summary has failures that no test explains")

    def _agrees_with(self, ran: int, skipped: int, described: int, *, has_failed: bool) -> bool:
        results = [case.result for case in self._cases if not case.is_fixture]
        # Python 3.12.1 leaves skipped tests out of its count.
        has_every_test = len(results) - results.count("skipped") <= ran <= len(results) and None not in results
        has_failure = any(case.result in FAILING for case in self._cases)
        return has_every_test and self._skips >= skipped and self._details >= described and has_failure == has_failed

    def _count_cases(self) -> None:
        for case in self._cases:
            self._tally.add(case.reported())

    def _count_summary(self, counts: dict[CaseResult, int], ran: int) -> None:
        """The summary counts each subtest that failed or was skipped, so it can only understate the passes."""
        for result, count in counts.items():
            self._tally.counts[result] += count
        self._tally.counts["passed"] += max(ran - sum(counts.values()), 0)
        if counts["failed"] or counts["errored"]:
            for case in self._cases:
                if case.result in FAILING:
                    self._tally.name_failure(case.reported().name)


def _repeats_its_method(heading: str) -> bool:
    method, _, owner = heading.partition(" (")
    return owner.endswith(f".{method})")
