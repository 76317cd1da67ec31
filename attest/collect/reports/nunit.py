"""Reads the XML of NUnit 2, 3 and 4 as a stream. Cases are counted, and a suite's own result can only add doubt."""

from collections.abc import Iterable, Mapping

from msgspec import Struct, field

from attest.collect.reports.results import MessageStart
from attest.collect.reports.tally import ResultTally
from attest.collect.reports.xml_stream import XmlReader, count_in
from attest.collect.suite_run import FAILING, CaseResult, ReportedTest

NUNIT_ROOTS = ("test-run", "test-results", "test-suite")

# Any other result, such as Error, NotRunnable or Cancelled, is an error.
_RESULTS: dict[str, CaseResult] = {
    **dict.fromkeys(("Passed", "Success", "Warning"), "passed"),
    **dict.fromkeys(("Failed", "Failure"), "failed"),
    **dict.fromkeys(("Skipped", "Ignored", "Inconclusive"), "skipped"),
}
_ERROR_LABELS = ("Error", "Invalid", "Cancelled")
_FAILURE_COUNTS = ("failed", "failures", "errors", "invalid")
_MESSAGE_TAGS = ("message", "stack-trace")


def read_nunit(chunks: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds a report's test cases to the tally. Raises `bad-report`."""
    _NunitReader(name, tally).read(chunks)


class _NunitNode(Struct):
    """A case or a suite that is still open, with what has been found inside it."""

    attributes: Mapping[str, str]
    message: MessageStart = field(default_factory=MessageStart)
    cases: int = 0
    holds_failure: bool = False
    has_failure_tag: bool = False

    @property
    def name(self) -> str:
        """NUnit 2 has the whole of a case's name in `name`. An assembly's whole name is a path, so it is left out."""
        is_assembly = self.attributes.get("type") == "Assembly"
        full_name = None if is_assembly else self.attributes.get("fullname")
        return full_name or self.attributes.get("name") or "(unnamed)"


class _NunitReader(XmlReader):
    """Counts each case at its end tag."""

    def __init__(self, name: str, tally: ResultTally) -> None:
        super().__init__(name)
        self._tally = tally
        self._open: list[_NunitNode] = []

    def opened(self, tag: str, attributes: Mapping[str, str]) -> None:
        if tag == "test-case" or tag in NUNIT_ROOTS or not self._open:
            self._open.append(_NunitNode(attributes))
        elif tag == "failure":
            self._open[-1].has_failure_tag = True

    def data(self, text: str) -> None:
        if self._tally.tests is not None and self.tags[-1] in _MESSAGE_TAGS and self.tags[-2] != "assertion":
            self._open[-1].message.add(text)

    def closed(self, tag: str) -> None:
        if tag in _MESSAGE_TAGS:
            self._open[-1].message.add("\n")
        if tag != "test-case" and tag not in NUNIT_ROOTS:
            return
        node = self._open.pop()
        if tag == "test-case":
            self._count_case(node)
        else:
            self._check_suite(node)
        if self._open:
            self._open[-1].cases += node.cases
            self._open[-1].holds_failure |= node.holds_failure

    def _count_case(self, case: _NunitNode) -> None:
        result = _result_of(case.attributes) or "errored"
        if result == "passed" and case.has_failure_tag:
            result = "failed"
        case.cases += 1
        case.holds_failure |= result in FAILING
        self._tally.add(ReportedTest(case.name, result, case.message.text))

    def _check_suite(self, suite: _NunitNode) -> None:
        if suite.holds_failure:
            return
        if _result_of(suite.attributes) in FAILING:
            doubt = f"suite '{suite.name}' has an error outside any test"
        elif any(count_in(suite.attributes, key) for key in _FAILURE_COUNTS):
            doubt = f"the header of suite '{suite.name}' counts failures that no test case explains"
        elif not self._open and count_in(suite.attributes, "total") > suite.cases:
            doubt = f"the header counts more tests than the {suite.cases} that are listed"
        else:
            return
        suite.holds_failure = True
        self._tally.add_broken_group(self.name, suite.name, doubt, suite.message.text)


def _result_of(attributes: Mapping[str, str]) -> CaseResult | None:
    """Returns None for an element that states no result."""
    if attributes.get("label") in _ERROR_LABELS:
        return "errored"
    if "result" in attributes:
        return _RESULTS.get(attributes["result"], "errored")
    # Before version 2.5 there were only these two attributes.
    if attributes.get("executed", "").lower() == "false":
        return "skipped"
    if "success" in attributes:
        return "passed" if attributes["success"].lower() == "true" else "failed"
    return None
