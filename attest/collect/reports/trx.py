"""Reads the TRX of `dotnet test --logger trx` as a stream. Results are counted, and the summary can only add doubt."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from attest.collect.reports.results import MessageStart
from attest.collect.reports.tally import ResultTally
from attest.collect.reports.xml_stream import XmlReader, count_in
from attest.collect.suite_run import FAILING, CaseResult, ReportedTest

# Any other outcome, such as Timeout, Aborted, NotRunnable or InProgress, is an error.
_RESULTS: dict[str, CaseResult] = {
    "Passed": "passed",
    "Failed": "failed",
    "NotExecuted": "skipped",
    "Inconclusive": "skipped",
}
_GOOD_RUN_OUTCOMES = ("Completed", "Passed", "Warning", "Inconclusive")
_BAD_COUNTERS = ("failed", "error", "timeout", "aborted", "passedButRunAborted", "notRunnable", "disconnected")
# The elements whose children are results. Each kind of test has its own tag for a result.
_LIST_TAGS = ("Results", "InnerResults")
_MESSAGE_TAGS = ("Message", "StackTrace")


def read_trx(chunks: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds a report's results to the tally. Raises `bad-report`."""
    reader = _TrxReader(name, tally)
    reader.read(chunks)
    reader.finish()


class _TrxResult(Struct):
    test_id: str
    title: str
    result: CaseResult
    depth: int
    message: str = ""
    has_rows: bool = False
    has_failed_row: bool = False


class _TrxReader(XmlReader):
    """Holds the results until the end, since the definitions that give their classes may come after them."""

    def __init__(self, name: str, tally: ResultTally) -> None:
        super().__init__(name)
        self._tally = tally
        self._open_results: list[_TrxResult] = []
        self._results: list[_TrxResult] = []
        self._result_elements = 0
        self._message = MessageStart()
        self._defined_id = ""
        self._class_by_id: dict[str, str] = {}
        self._run_outcome: str | None = None
        self._counters: Mapping[str, str] = {}
        self._has_run_error = False

    def opened(self, tag: str, attributes: Mapping[str, str]) -> None:
        parent = self.tags[-2] if len(self.tags) > 1 else None
        if parent in _LIST_TAGS:
            result = _RESULTS.get(attributes.get("outcome", ""), "errored")
            title = attributes.get("testName") or "(unnamed)"
            self._open_results.append(_TrxResult(attributes.get("testId", ""), title, result, len(self.tags)))
            self._message = MessageStart()
        elif parent == "TestDefinitions":
            self._defined_id = attributes.get("id", "")
        elif tag == "TestMethod":
            # Older writers add the assembly and its version after a comma.
            self._class_by_id[self._defined_id] = attributes.get("className", "").partition(", ")[0]
        elif tag == "ResultSummary":
            self._run_outcome = attributes.get("outcome", "")
        elif tag == "Counters" and parent == "ResultSummary":
            self._counters = attributes
        elif tag == "RunInfo" and attributes.get("outcome") not in _GOOD_RUN_OUTCOMES:
            self._has_run_error = True

    def data(self, text: str) -> None:
        if self._tally.tests is not None and self.tags[-1] in _MESSAGE_TAGS:
            self._message.add(text)

    def closed(self, tag: str) -> None:
        if tag in _MESSAGE_TAGS and self._tally.tests is not None:
            self._message.add("\n")
        elif self._open_results and self._open_results[-1].depth > len(self.tags):
            self._close_result(self._open_results.pop())

    def finish(self) -> None:
        """Counts the results, and holds the summary against them."""
        failures_before = self._tally.failures
        for result in self._results:
            owner = self._class_by_id.get(result.test_id, "")
            name = result.title if result.title.startswith(f"{owner}.") or not owner else f"{owner}.{result.title}"
            self._tally.add(ReportedTest(name, result.result, result.message, is_group=result.has_rows))
        doubt = self._doubt(has_failure=self._tally.failures > failures_before)
        if doubt:
            self._tally.add_broken_group(self.name, "(the run)", doubt)

    def _close_result(self, result: _TrxResult) -> None:
        """A test with rows of data is counted by its rows, unless it failed and none of them did."""
        self._result_elements += 1
        result.message = self._message.text
        self._message = MessageStart()
        if self._open_results:
            self._open_results[-1].has_rows = True
            self._open_results[-1].has_failed_row |= result.has_failed_row or result.result in FAILING
        if not result.has_rows or (result.result in FAILING and not result.has_failed_row):
            self._results.append(result)

    def _doubt(self, *, has_failure: bool) -> str | None:
        if self._run_outcome is None:
            return "it has no summary, so the run may not have finished"
        if count_in(self._counters, "total") > self._result_elements:
            return f"the summary counts more tests than the {self._result_elements} that are listed"
        if has_failure:
            return None
        if self._run_outcome not in _GOOD_RUN_OUTCOMES:
            return f"the run's outcome is '{self._run_outcome}', which no test explains"
        if self._has_run_error:
            return "the run has an error outside any test"
        if any(count_in(self._counters, key) for key in _BAD_COUNTERS):
            return "the summary counts failures that no test explains"
        return None
