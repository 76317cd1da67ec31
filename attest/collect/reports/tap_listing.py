"""Lists the tests of a TAP stream at every depth, each under the titles of the tests and suites around it."""

import re

from msgspec import structs

from attest.collect.reports.results import MessageStart
from attest.collect.reports.tally import ResultTally
from attest.collect.suite_run import FAILING, CaseResult, ReportedTest

NODE_FILE = re.compile(r"(?:/.*|\S+)\.[cm]?[jt]sx?")

# What follows a title: a directive with its reason, or the time that the test took.
_AFTER_TITLE = re.compile(r"(?i)(?:^|\s)#\s*(?=skip|todo|time=)")
_ESCAPED = re.compile(r"\\([#\\])")
_LOCATION = re.compile(r"location: '(?P<file>.+):\d+:\d+'")
_BOOKKEEPING = ("duration_ms:", "type:", "failureType:", "...")
_OTHER_TESTS_REMARK = re.compile(r"# (?:Subtest|tests |suites |pass |fail |cancelled |skipped |todo |duration_ms )")


class TapListing:
    """Holds each point back until the one that it belongs to has come. It does nothing unless a list was asked for.

    `test_file` is the file whose stream this is, under `prove`.
    """

    def __init__(self, tally: ResultTally, test_file: str | None) -> None:
        self._tally = tally
        self._test_file = test_file
        # Each test after its indent, while its parent is still to come.
        self._waiting: list[tuple[int, ReportedTest]] = []
        self._message = MessageStart()
        self._untitled = 0

    def add_point(self, text: str, result: CaseResult, indent: int) -> None:
        """Takes in a test point. `text` is what follows its number."""
        if self._tally.tests is None:
            return
        self._end_message()
        title, *directive = _AFTER_TITLE.split(text, maxsplit=1)
        title = _ESCAPED.sub(r"\1", title.strip())
        if not title:
            self._untitled += 1
            title = f"test {self._untitled}"
        subtests = []
        while self._waiting and self._waiting[-1][0] > indent:
            subtests.append(self._waiting.pop()[1])
        self._waiting += [(indent, _within(title, result, subtest)) for subtest in reversed(subtests)]
        is_file = not indent and NODE_FILE.fullmatch(title) is not None
        self._waiting.append((indent, ReportedTest(title, result, file=title if is_file else None, is_group=is_file)))
        self._message.add("".join(directive) + "\n")

    def add_diagnostic(self, text: str) -> None:
        """Takes in a line of the YAML that follows a point."""
        if not self._waiting:
            return
        if text == "type: 'suite'":
            self._amend(is_group=True)
        elif location := _LOCATION.fullmatch(text):
            self._amend(file=location["file"])
        elif not text.startswith(_BOOKKEEPING):
            self._message.add(text + "\n")

    def add_remark(self, text: str) -> None:
        """Takes in any other line. Mocha and Perl explain a failure in such lines."""
        if _OTHER_TESTS_REMARK.match(text):
            self._end_message()
        elif self._waiting:
            self._message.add(text + "\n")

    def close(self) -> None:
        """Lists the stream's tests."""
        self._end_message()
        for _, test in self._waiting:
            name = f"{self._test_file} > {test.name}" if self._test_file else test.name
            self._tally.keep(structs.replace(test, name=name, file=test.file or self._test_file))

    def _end_message(self) -> None:
        if self._waiting and not self._waiting[-1][1].message:
            self._amend(message=self._message.text)
        self._message = MessageStart()

    def _amend(self, **changes: object) -> None:
        indent, test = self._waiting[-1]
        self._waiting[-1] = (indent, structs.replace(test, **changes))


def _within(title: str, result: CaseResult, subtest: ReportedTest) -> ReportedTest:
    """Puts a subtest under its parent's title. A SKIP or TODO on the parent excuses its failure."""
    is_excused = result == "skipped" and subtest.result in FAILING
    return structs.replace(
        subtest, name=f"{title} > {subtest.name}", result="skipped" if is_excused else subtest.result
    )
