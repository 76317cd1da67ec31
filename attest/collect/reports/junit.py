"""Reads JUnit XML, in its many dialects, as a stream. Cases are counted, and a header can only add doubt."""

import re
from collections.abc import Iterable, Mapping

from attest.collect.reports.results import MessageStart
from attest.collect.reports.tally import RepeatedTests, ResultTally, bad_report
from attest.collect.reports.tap_listing import NODE_FILE
from attest.collect.reports.xml_stream import XmlReader
from attest.collect.suite_run import FAILING, CaseResult, ReportedTest

_SUITE_TAGS = ("testsuites", "testsuite")
_ERROR_TAGS = {"error"}
_FAILURE_TAGS = {"failure", "rerunFailure", "rerunError"}
_FLAKY_TAGS = {"flakyFailure", "flakyError"}
_FAILED_ATTEMPT_TAGS = _ERROR_TAGS | _FAILURE_TAGS | _FLAKY_TAGS
# Some writers put a case's result only in its `status` or `result` attribute.
_ERROR_STATUSES = {"error", "errored", "crashed", "aborted", "timeout", "timedout", "interrupted"}
_FAILURE_STATUSES = {"fail", "failed", "failure"}
_SKIP_STATUSES = {"notrun", "disabled", "skip", "skipped", "suppressed", "ignored", "pending", "untested"}
_MAX_COUNT_DIGITS = 18
_MESSAGE_TAGS = ("error", "failure", "skipped")
# What runners put in a case's class, name or message when it stands for a whole file, class or package.
_GROUP_CLASSES = ("Test suite failed to run",)
_GROUP_NAMES = (
    "",
    "initializationError",
    "executionError",
    "classMethod",
    "TestMain",
    "[build failed]",
    "[setup failed]",
)
_GROUP_MESSAGES = ("collection failure", "collection skipped", "Build error", "Runtime error")
# Node gives every case this class, and ends its report with counts in comments.
_NODE_CLASS = "test"
_NODE_PASSES = re.compile(r" pass (\d{1,18}) ")


def read_junit(chunks: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds a report's test cases to the tally. Raises `bad-report`, also for XML that declares entities."""
    _JunitCounter(name, tally).read(chunks)


class _OpenElement:
    """What is remembered of an element until its end tag."""

    __slots__ = ("attributes", "failed_attempts", "inner_tags", "is_excused", "stands_for_group", "tag")

    def __init__(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.tag = tag
        self.attributes = attributes
        self.inner_tags: set[str] = set()  # At any depth, but not inside another case or suite.
        self.failed_attempts = 0  # At any depth.
        self.is_excused = False  # A test that is still to do may fail.
        self.stands_for_group = False


class _JunitCounter(XmlReader):
    """Counts each case at its end tag."""

    def __init__(self, name: str, tally: ResultTally) -> None:
        super().__init__(name)
        self._tally = tally
        self._open: list[_OpenElement] = []
        self._already_refutes = False
        self._message = MessageStart()
        self._pytest_tests: RepeatedTests | None = None
        self._node_passes = 0
        self._node_files = 0
        self._passes_by_node: int | None = None

    def opened(self, tag: str, attributes: Mapping[str, str]) -> None:
        if not self._open and tag not in _SUITE_TAGS:
            cause = f"its root is <{tag}>, not <testsuites> or <testsuite>"
            raise bad_report(self.name, cause, "pass a JUnit XML file")
        if tag in _MESSAGE_TAGS:
            self._open_message(tag, attributes)
        elif tag == "testcase":
            self._message = MessageStart()
        self._open.append(_OpenElement(tag, attributes))
        if tag == "testsuite" and self._pytest_tests is None and self._is_by_pytest():
            self._pytest_tests = RepeatedTests(self._tally)

    def data(self, text: str) -> None:
        if self._tally.tests is not None and self._open[-1].tag in _MESSAGE_TAGS:
            self._message.add(text)

    def comment(self, text: str) -> None:
        if len(self._open) == 1 and (passes := _NODE_PASSES.fullmatch(text)):
            self._passes_by_node = int(passes[1])

    def closed(self, tag: str) -> None:
        element = self._open.pop()
        if tag == "testcase":
            self._count_case(element)
        elif tag in _SUITE_TAGS:
            self._close_suite(element)
        if not self._open:
            self._discount_empty_node_suites()
            return
        parent = self._open[-1]
        parent.failed_attempts += element.failed_attempts
        if tag in _FAILED_ATTEMPT_TAGS:
            parent.failed_attempts += 1
        parent.inner_tags.add(tag)
        if tag != "testcase" and tag not in _SUITE_TAGS:
            parent.inner_tags |= element.inner_tags

    def _is_by_pytest(self) -> bool:
        return (
            self._open[-1].attributes.get("name") == "pytest" or self._open[0].attributes.get("name") == "pytest tests"
        )

    def _open_message(self, tag: str, attributes: Mapping[str, str]) -> None:
        parent = self._open[-1]
        summary = attributes.get("message", "")
        self._message.add(f"\n{summary}\n")
        parent.stands_for_group |= summary in _GROUP_MESSAGES
        parent.is_excused |= tag == "skipped" and attributes.get("type") == "todo"

    def _count_case(self, case: _OpenElement) -> None:
        result = _result_of(case)
        self._already_refutes |= result in FAILING
        owner, title = case.attributes.get("classname", ""), case.attributes.get("name", "")
        name = "::".join(filter(None, (owner, title))) or "(unnamed)"
        is_group = case.stands_for_group or (result != "passed" and _names_a_group(owner, title))
        file = case.attributes.get("file")
        flaky = bool(case.inner_tags & _FLAKY_TAGS)
        if self._pytest_tests is not None:
            self._count_pytest_case(self._pytest_tests, ReportedTest(name, result, self._message.text, file, is_group))
        elif owner == _NODE_CLASS:
            self._count_node_case(ReportedTest(title, result, self._message.text, file), name, flaky)
        else:
            # Vitest's class is the test's file.
            file = file or (owner if NODE_FILE.fullmatch(owner) else None)
            place = file if file != owner else None
            full_name = "::".join(filter(None, (place, None if owner else self._suite_name(), name)))
            test = ReportedTest(full_name, result, self._message.text, file, is_group)
            self._tally.add(test, short_name=name, flaky=flaky)
        self._message = MessageStart()

    def _count_pytest_case(self, tests: RepeatedTests, test: ReportedTest) -> None:
        """pytest-rerunfailures writes each failed attempt as an empty case, which looks like a pass."""
        earlier = tests.result_of(test.name)
        # A failure that is written out stands. The case after it is an error in the same test's teardown.
        if earlier not in FAILING:
            tests.add(test, after_failure=earlier == "passed")

    def _count_node_case(self, case: ReportedTest, short_name: str, flaky: bool) -> None:
        """Node writes a case for a file that has no tests, or that fails outside them."""
        suites = [suite.attributes.get("name", "") for suite in self._open if suite.tag == "testsuite"]
        if not suites and NODE_FILE.fullmatch(case.name):
            self._tally.keep(ReportedTest(case.name, case.result, case.message, case.name, is_group=True))
            if case.result == "passed":
                self._node_files += 1
            else:
                self._tally.count(short_name, case.result)
            return
        name = " > ".join(filter(None, (case.file, *suites, case.name)))
        self._tally.add(ReportedTest(name, case.result, case.message, case.file), short_name=short_name, flaky=flaky)
        if case.result == "passed":
            self._node_passes += 1

    def _discount_empty_node_suites(self) -> None:
        """Node writes a suite with no tests as a case that passed. Only its own count of passes shows that."""
        if self._passes_by_node is not None:
            real_passes = max(self._passes_by_node - self._node_files, 0)
            self._tally.counts["passed"] -= max(self._node_passes - real_passes, 0)

    def _suite_name(self) -> str | None:
        return self._open[-1].attributes.get("name")

    def _close_suite(self, suite: _OpenElement) -> None:
        if self._pytest_tests is not None:
            for test in self._pytest_tests.last_attempts():
                self._tally.keep(test)
            self._pytest_tests = None
        suite_name = suite.attributes.get("name")
        label = f"suite '{suite_name}'" if suite_name else "a suite"
        if suite.inner_tags & (_ERROR_TAGS | _FAILURE_TAGS):
            self._add_fault(suite_name, f"{label} has an error outside any test")
        if not self._already_refutes and _header_has_unexplained_failures(suite):
            self._add_fault(suite_name, f"the header of {label} counts failures that no test case explains")

    def _add_fault(self, suite_name: str | None, text: str) -> None:
        self._already_refutes = True
        self._tally.add_fault(f"{self.name}: {text}")
        self._tally.keep(ReportedTest(suite_name or "(unnamed)", "errored", text + self._message.text, is_group=True))


def _names_a_group(owner: str, title: str) -> bool:
    # jest-junit also repeats a test's title as its class, but such a title has a space in it.
    repeats_its_class = title == owner and " " not in title
    return repeats_its_class or owner in _GROUP_CLASSES or title in _GROUP_NAMES


def _result_of(case: _OpenElement) -> CaseResult:
    statuses = {case.attributes.get(key, "").lower().replace("_", "") for key in ("status", "result")}
    if case.inner_tags & _ERROR_TAGS or statuses & _ERROR_STATUSES:
        return "errored"
    if case.is_excused:
        return "skipped"
    if case.inner_tags & _FAILURE_TAGS or statuses & _FAILURE_STATUSES:
        return "failed"
    if "skipped" in case.inner_tags or statuses & _SKIP_STATUSES:
        return "skipped"
    return "passed"


def _header_has_unexplained_failures(suite: _OpenElement) -> bool:
    """Tells whether a suite counts more failures than it holds failed attempts. A count that is no number does."""
    counts = [suite.attributes.get(key, "").strip() or "0" for key in ("failures", "errors")]
    if not all(count.isascii() and count.isdigit() and len(count) <= _MAX_COUNT_DIGITS for count in counts):
        return True
    return sum(map(int, counts)) > suite.failed_attempts
