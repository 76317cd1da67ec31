"""Reads the Test Anything Protocol, versions 12 to 14.

A test point is an `ok` or `not ok` line, and a plan such as `1..3` says how many there are. Unindented points are
counted. Indented ones are the subtests of the point that follows them, and can only add doubt.
"""

import re
from collections import Counter
from collections.abc import Iterable

from attest.collect.reports.tally import ResultTally
from attest.collect.reports.tap_listing import NODE_FILE, TapListing
from attest.collect.suite_run import CaseResult

# A bare `ok` is no mark, since any program may print that.
TAP_MARK = r"(?m)^(?:TAP version \d+\s*$|1\.\.\d+\s*(?:#|$)|(?:not )?ok(?: \d+\b| - )|not ok\s*$|Bail out!)"

_POINT = re.compile(r"(?P<failed>not\s+)?ok\b(?:\s+(?P<number>\d{1,18})(?=\s|$))?(?P<rest>.*)")
_PLAN = re.compile(r"1\.\.(?P<count>\d{1,18})\s*(?:#.*)?")
# A SKIP or TODO excuses a failure only at the first unescaped #, after a space. Anywhere at all, it cancels a pass.
_DIRECTIVE = r"#\s*(?:skip(?:ped|ping|s)?|todo)(?:[\s:]|$)"
_DIRECTIVE_IN_PLACE = re.compile(rf"(?i)(?:[^#\\]|\\.)*+(?<=\s){_DIRECTIVE}")
_DIRECTIVE_ANYWHERE = re.compile(rf"(?i)(?<!\\){_DIRECTIVE}")
# `prove -v` puts this before each file's own stream, and its own `ok` after it.
_PROVE_HEADER = re.compile(r"\S+ \.{2,}")


def read_tap(lines: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds the test points to the tally, with a fault for each sign that the run was cut off or hides a failure.

    The output of `prove -v` holds one stream for each test file, and each is checked against its own plan.
    """
    stream = _TapStream(name, tally)
    under_prove = False
    after_point = False
    yaml_indent = 0  # That of the block of YAML diagnostics which is open, if one is.
    for line in lines:
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if not text:
            continue
        if yaml_indent and indent >= yaml_indent:
            stream.read_diagnostic(text, indent)
            if _closes_yaml(text, indent, yaml_indent):
                yaml_indent = 0
        elif _is_prove_header(text, indent) and (under_prove or not stream.has_begun):
            if under_prove:
                stream.close()
            stream = _TapStream(name, tally, test_file=text.split()[0])
            under_prove = True
        elif under_prove and line == "ok" and stream.has_met_plan:
            continue
        elif after_point and _opens_yaml(text, indent):
            after_point = False
            yaml_indent = indent
        else:
            after_point = stream.read_line(text, indent)
            yaml_indent = 0
    stream.close()


def _is_prove_header(text: str, indent: int) -> bool:
    return indent == 0 and _PROVE_HEADER.fullmatch(text) is not None


def _opens_yaml(text: str, indent: int) -> bool:
    return indent > 0 and text == "---"


def _closes_yaml(text: str, indent: int, yaml_indent: int) -> bool:
    return indent == yaml_indent and text == "..."


def _result_of(point: re.Match[str]) -> CaseResult:
    if point["failed"]:
        return "skipped" if _DIRECTIVE_IN_PLACE.match(point["rest"]) else "failed"
    return "skipped" if _DIRECTIVE_ANYWHERE.search(point["rest"]) else "passed"


class _Subtests:
    """The subtests since the last unindented point. Their depth is their indent."""

    def __init__(self) -> None:
        self.exist = False
        self.has_real_pass = False
        self.failure_by_depth: dict[int, str] = {}
        self._last_depth = 0

    def add(self, title: str, result: CaseResult, depth: int) -> None:
        is_group = self._last_depth > depth
        self.exist = True
        self._last_depth = depth
        if result == "passed" and not is_group:
            self.has_real_pass = True
        elif result == "skipped":
            # A SKIP or TODO on a group excuses the failures inside it.
            failures = self.failure_by_depth.items()
            self.failure_by_depth = {level: failure for level, failure in failures if level <= depth}
        elif result == "failed":
            self.failure_by_depth.setdefault(depth, title)


class _TapStream:
    """One stream of TAP: a plan, and the test points that should meet it."""

    def __init__(self, name: str, tally: ResultTally, test_file: str | None = None) -> None:
        self._name = f"{name}, {test_file}" if test_file else name
        self._listing = TapListing(tally, test_file)
        self._tally = tally
        tally.extra.setdefault("skipped_subtests", 0)
        self._planned: int | None = None
        self._points_before_plan = 0
        self._points = 0
        self._numbers: set[int] = set()
        self._bailed_out = False
        self._subtests = _Subtests()
        self._planned_by_depth: dict[int, int] = {}
        self._points_by_depth: Counter[int] = Counter()
        # The title of the last point, if it passed and had no subtests.
        self._last_plain_pass: str | None = None

    @property
    def has_begun(self) -> bool:
        return bool(self._points or self._planned)

    @property
    def has_met_plan(self) -> bool:
        return self._planned == self._points

    def read_line(self, text: str, indent: int) -> bool:
        """Takes in a line that is outside any YAML block, and returns whether it was a test point."""
        if text.lower().startswith("bail out!"):
            self._bailed_out = True
            self._add_fault(text)
        elif plan := _PLAN.fullmatch(text):
            self._read_plan(int(plan["count"]), indent)
        elif point := _POINT.fullmatch(text):
            self._read_point(point, indent)
            return True
        else:
            self._listing.add_remark(text)
        return False

    def read_diagnostic(self, text: str, indent: int) -> None:
        """Takes in a line of YAML. Only there does Node show that an `ok` is for a suite or a file with no test."""
        self._listing.add_diagnostic(text)
        title = self._last_plain_pass
        if indent != 2 or title is None:
            return
        is_file = text.startswith("duration_ms:") and NODE_FILE.fullmatch(title)
        if is_file or text == "type: 'suite'":
            self._tally.uncount(title, "passed")
            self._last_plain_pass = None

    def close(self) -> None:
        """Checks the stream against its plan."""
        self._listing.close()
        extra = self._tally.extra
        extra["planned"] = extra.get("planned", 0) + (self._planned or 0)
        extra["bailed_out"] = extra.get("bailed_out", False) or self._bailed_out
        if self._bailed_out:
            return
        if self._planned is None:
            self._add_fault("it has no plan, so it may be cut off")
        elif not self.has_met_plan:
            self._add_fault(f"{self._planned} tests were planned, and {self._points} ran")
        elif self._points_before_plan not in (0, self._points):
            self._add_fault("its plan stands between tests")
        elif len(self._numbers) != self._points or not all(1 <= number <= self._points for number in self._numbers):
            self._add_fault("its test numbers repeat, or lie outside the plan")
        elif self._subtests.failure_by_depth:
            self._add_fault("a subtest failed after the last test")

    def _read_plan(self, planned: int, indent: int) -> None:
        if indent:
            self._subtests.exist = True
            self._planned_by_depth[indent] = planned
            return
        if self._planned is not None:
            self._add_fault("it has more than one plan")
        self._planned = planned
        self._points_before_plan = self._points

    def _read_point(self, point: re.Match[str], indent: int) -> None:
        result = _result_of(point)
        title = point["rest"].strip().removeprefix("- ")
        self._check_inner_plans(title, result, indent)
        self._listing.add_point(title, result, indent)
        if not indent:
            self._count_test(title, result, point["number"])
            return
        self._points_by_depth[indent] += 1
        self._subtests.add(title, result, indent)
        if result == "skipped":
            self._tally.extra["skipped_subtests"] += 1

    def _check_inner_plans(self, title: str, result: CaseResult, indent: int) -> None:
        """Ends the subtests that are deeper than this point. If it passed, they must have met their plans."""
        inner_depths = [depth for depth in {*self._planned_by_depth, *self._points_by_depth} if depth > indent]
        for depth in inner_depths:
            planned = self._planned_by_depth.pop(depth, None)
            ran = self._points_by_depth.pop(depth, 0)
            if result == "passed" and planned not in (None, ran):
                self._add_fault(f"'{title}' planned {planned} subtests, and {ran} ran")

    def _count_test(self, title: str, result: CaseResult, number: str | None) -> None:
        self._points += 1
        # Node numbers the point of a whole file among the files, and not among the tests.
        self._numbers.add(int(number) if number and not NODE_FILE.fullmatch(title) else self._points)
        self._tally.count(title or f"test {self._points}", result)
        subtests = self._subtests
        self._subtests = _Subtests()
        self._last_plain_pass = None
        if result != "passed":
            return
        if subtests.failure_by_depth:
            first_failure = next(iter(subtests.failure_by_depth.values()))
            self._add_fault(f"'{title}' is ok, but its subtest '{first_failure}' is not")
        if not subtests.exist:
            self._last_plain_pass = title
        elif not subtests.has_real_pass:
            self._tally.empty_passes += 1

    def _add_fault(self, text: str) -> None:
        self._tally.add_fault(f"{self._name}: {text}")
