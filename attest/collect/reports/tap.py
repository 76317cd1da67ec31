"""The Test Anything Protocol, versions 12 to 14. Unindented test points are counted; subtests can only add doubt."""

import re
from collections import Counter
from collections.abc import Iterable

from attest.collect.reports.tally import Result, Tally

LOOKS_LIKE = r"(?m)^(?:TAP version \d+\s*$|1\.\.\d+\s*(?:#|$)|(?:not )?ok(?: \d+\b| - |\s*$)|Bail out!)"

_POINT = re.compile(r"(?P<failed>not\s+)?ok\b(?:\s+(?P<number>\d{1,18})(?=\s|$))?(?P<rest>.*)")
_PLAN = re.compile(r"1\.\.(\d{1,18})\s*(?:#.*)?")
# Only the first unescaped #, after a space, excuses a failure. Any at all is enough to doubt a pass.
_WORD = r"#\s*(?:skip(?:ped|ping|s)?|todo)(?:[\s:]|$)"
_EXCUSE = re.compile(rf"(?i)(?:[^#\\]|\\.)*+(?<=\s){_WORD}")
_DOUBT = re.compile(rf"(?i)(?<!\\){_WORD}")
# `prove -v` puts this before each file's own stream, and its own `ok` after it.
_PROVE_HEADER = re.compile(r"\S+ \.{2,}")
_NODE_FILE = re.compile(r"(?:/.*|\S+)\.[cm]?[jt]s")


class _Stream:
    def __init__(self, name: str, tally: Tally) -> None:
        self.name = name
        self.tally = tally
        tally.extra.setdefault("skipped_subtests", 0)
        self.planned: int | None = None
        self.plan_at = 0
        self.count = 0
        self.numbers: set[int] = set()
        self.bailed_out = False
        # Of the subtests since the last unindented point: whether any passed, and failures by their depth.
        self.nested = False
        self.nested_pass = False
        self.nested_failures: dict[int, str] = {}
        self.nested_plans: dict[int, int] = {}
        self.nested_counts: Counter[int] = Counter()
        self.last_leaf_pass: str | None = None
        self.deepest_pending = 0

    def fault(self, text: str) -> None:
        self.tally.fault(f"{self.name}: {text}")

    def line(self, text: str, indent: int) -> bool:
        """Returns whether it was a test point."""
        if text.lower().startswith("bail out!"):
            self.bailed_out = True
            self.fault(text)
        elif plan := _PLAN.fullmatch(text):
            if indent:
                self.nested = True
                self.nested_plans[indent] = int(plan[1])
            else:
                self.plan(int(plan[1]))
        elif point := _POINT.fullmatch(text):
            excused = (_EXCUSE.match if point["failed"] else _DOUBT.search)(point["rest"])
            result: Result = "skipped" if excused else "failed" if point["failed"] else "passed"
            title = point["rest"].strip().removeprefix("- ")
            self.close_subtests(title, result, indent)
            if indent:
                self.subtest(title, result, indent)
            else:
                self.point(title, result, point["number"])
            return True
        return False

    def plan(self, planned: int) -> None:
        if self.planned is not None:
            self.fault("it has more than one plan")
        self.planned, self.plan_at = planned, self.count

    def close_subtests(self, title: str, result: Result, indent: int) -> None:
        for depth in [each for each in {*self.nested_plans, *self.nested_counts} if each > indent]:
            planned, ran = self.nested_plans.pop(depth, None), self.nested_counts.pop(depth, 0)
            if result == "passed" and planned not in (None, ran):
                self.fault(f"'{title}' planned {planned} subtests, and {ran} ran")

    def subtest(self, title: str, result: Result, indent: int) -> None:
        self.nested_counts[indent] += 1
        self.tally.extra["skipped_subtests"] += result == "skipped"
        is_group = self.deepest_pending > indent
        self.nested, self.deepest_pending = True, indent
        self.nested_pass |= result == "passed" and not is_group
        if result == "skipped":
            self.nested_failures = {depth: each for depth, each in self.nested_failures.items() if depth <= indent}
        elif result == "failed":
            self.nested_failures.setdefault(indent, title)

    def point(self, title: str, result: Result, number: str | None) -> None:
        self.count += 1
        self.numbers.add(self.count if number is None else int(number))
        self.tally.add(title or f"test {self.count}", result)
        if result == "passed" and self.nested_failures:
            self.fault(f"'{title}' is ok, but its subtest '{next(iter(self.nested_failures.values()))}' is not")
        self.tally.hollow += result == "passed" and self.nested and not self.nested_pass
        self.last_leaf_pass = title if result == "passed" and not self.nested else None
        self.nested, self.nested_pass, self.nested_failures, self.deepest_pending = False, False, {}, 0

    def diagnostic(self, text: str, indent: int) -> None:
        # Node writes a plain `ok` for a suite, or a whole file, that has no test in it.
        title = self.last_leaf_pass
        is_file = title and text.startswith("duration_ms:") and _NODE_FILE.fullmatch(title)
        if indent == 2 and title is not None and (is_file or text == "type: 'suite'"):
            self.tally.hollow += 1
            self.last_leaf_pass = None

    def close(self) -> None:
        extra = self.tally.extra
        extra["planned"] = extra.get("planned", 0) + (self.planned or 0)
        extra["bailed_out"] = extra.get("bailed_out", False) or self.bailed_out
        if self.bailed_out:
            return
        if self.planned is None:
            self.fault("it has no plan, so it may be cut off")
        elif self.planned != self.count:
            self.fault(f"{self.planned} tests were planned, and {self.count} ran")
        elif self.plan_at not in (0, self.count):
            self.fault("its plan stands between tests")
        elif len(self.numbers) != self.count or not all(1 <= each <= self.count for each in self.numbers):
            self.fault("its test numbers repeat, or lie outside the plan")
        elif self.nested_failures:
            self.fault("a subtest failed after the last test")


def read_tap(lines: Iterable[str], name: str, tally: Tally) -> None:
    stream = _Stream(name, tally)
    after_point, yaml_indent, under_prove = False, 0, False
    for line in lines:
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if not text:
            continue
        if yaml_indent and indent >= yaml_indent:
            stream.diagnostic(text, indent)
            yaml_indent = 0 if (text, indent) == ("...", yaml_indent) else yaml_indent
        elif _PROVE_HEADER.fullmatch(text) and not indent and (under_prove or not (stream.count or stream.planned)):
            if under_prove:
                stream.close()
            stream, under_prove = _Stream(f"{name}, {text.split()[0]}", tally), True
        elif under_prove and line == "ok" and stream.planned == stream.count:
            continue
        elif after_point and indent and text == "---":
            after_point, yaml_indent = False, indent
        else:
            after_point, yaml_indent = stream.line(text, indent), 0
    stream.close()
