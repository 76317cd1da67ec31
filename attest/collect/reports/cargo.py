"""Reads what `cargo test` prints. It writes no report, and exits 0 when there are no tests."""

import re
from collections.abc import Iterable

from attest.collect.reports.results import MessageStart
from attest.collect.reports.tally import ResultTally
from attest.collect.suite_run import CaseResult, ReportedTest

CARGO_MARK = r"(?m)^running \d+ tests?\s*$"

_START = re.compile(CARGO_MARK)
_FAILURE = re.compile(r"test (?P<test>.+) \.\.\. FAILED")
_SUMMARY = re.compile(
    r"test result: (?P<status>\w+)\. "
    r"(?P<passed>\d{1,9}) passed; (?P<failed>\d{1,9}) failed; (?P<skipped>\d{1,9}) ignored;"
)
# Cargo prints these two on standard error, so they are there only if the command joins its streams.
_TARGET = re.compile(r"\s+Running (?:unittests )?(?P<file>\S+) \(.*?(?P<crate>[^/\\]+)-[0-9a-f]{16}(?:\.exe)?\)")
_DOC_TARGET = re.compile(r"\s+Doc-tests (?P<crate>\S+)")
_CASE = re.compile(r"test (?P<test>.+?) \.\.\. ?(?P<rest>.*)")
_RESULT = re.compile(r"(?P<status>ok|FAILED|ignored)(?:, (?P<reason>.*)| <[\d.]+s>| \(.*\))?")
_RESULTS: dict[str, CaseResult] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_OUTPUT_HEADING = re.compile(r"---- (?P<test>.+) stdout ----")
_MODE = re.compile(r" - (?:should panic|compile fail|compile)$")
# A doc test is named by its line, which moves whenever the code above it does.
_DOC_TEST = re.compile(r"(?P<name>(?P<file>\S+) -.*?) ?\(line (?P<line>\d{1,9})\)")


def read_cargo(lines: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds each test binary's summary to the tally, with a fault if one failed, or started and printed no summary."""
    listing = _CargoListing(tally)
    unfinished_binaries = 0
    for line in lines:
        if _START.fullmatch(line):
            unfinished_binaries += 1
        elif failure := _FAILURE.fullmatch(line):
            tally.name_failure(failure["test"])
        elif summary := _SUMMARY.match(line):
            unfinished_binaries -= 1
            for result in ("passed", "failed", "skipped"):
                tally.counts[result] += int(summary[result])
            if summary["status"] != "ok" or int(summary["failed"]):
                tally.add_fault(f"{name}: a test binary failed")
        if tally.tests is not None:
            listing.read_line(line)
    listing.end_binary(finished=False)
    if unfinished_binaries:
        tally.add_fault(f"{name}: a test binary did not finish")


class _CargoListing:
    """Lists the tests of one binary after another. A failure's message comes only after all of the results."""

    def __init__(self, tally: ResultTally) -> None:
        self._tally = tally
        self._target = ""
        self._is_running = False
        self._results: dict[str, CaseResult] = {}
        self._messages: dict[str, MessageStart] = {}
        # A test whose result is still to come, because it printed something first.
        self._awaited: str | None = None
        # The message that is being printed, once the results are over.
        self._open_message: MessageStart | None = None

    def read_line(self, line: str) -> None:
        if _SUMMARY.match(line):
            self.end_binary(finished=True)
        elif target := _TARGET.fullmatch(line):
            self.end_binary(finished=False)
            self._target = f"{target['crate']} ({target['file']})"
        elif target := _DOC_TARGET.fullmatch(line):
            self.end_binary(finished=False)
            self._target = f"{target['crate']} (doc)"
        elif _START.fullmatch(line):
            self.end_binary(finished=False)
            self._is_running = True
        elif line in ("failures:", "successes:"):
            self._open_message = MessageStart()
        elif heading := _OUTPUT_HEADING.fullmatch(line):
            self._open_message = self._messages.setdefault(heading["test"], MessageStart())
        elif self._open_message:
            self._open_message.add(line + "\n")
        elif self._is_running:
            self._read_result(line)

    def end_binary(self, *, finished: bool) -> None:
        if not self._is_running:
            return
        # Tests end in any order, and the doc tests of one item differ only by their order in the file.
        for title in sorted(self._results, key=_place_of):
            doc_test = _DOC_TEST.fullmatch(title)
            name = "::".join(filter(None, (self._target, doc_test["name"] if doc_test else title)))
            message = self._messages.get(title, MessageStart()).text
            self._tally.keep(ReportedTest(name, self._results[title], message, doc_test["file"] if doc_test else None))
        if not finished:
            name = self._target or "(a test binary)"
            self._tally.keep(ReportedTest(name, "errored", "it did not finish", is_group=True))
        self._target, self._is_running = "", False
        self._results, self._messages = {}, {}
        self._awaited = self._open_message = None

    def _read_result(self, line: str) -> None:
        if case := _CASE.fullmatch(line):
            self._awaited = _MODE.sub("", case["test"])
            line = case["rest"]
        if self._awaited and (result := _RESULT.fullmatch(line)):
            self._results[self._awaited] = _RESULTS[result["status"]]
            if result["reason"]:
                self._messages.setdefault(self._awaited, MessageStart()).add(result["reason"])
            self._awaited = None


def _place_of(title: str) -> tuple[str, int]:
    doc_test = _DOC_TEST.fullmatch(title)
    return (doc_test["name"], int(doc_test["line"])) if doc_test else (title, 0)
