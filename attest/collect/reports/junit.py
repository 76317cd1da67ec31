"""Reads JUnit XML, in its many dialects, as a stream. Cases are counted, and a header can only add doubt."""

import re
from collections.abc import Iterable, Mapping

from attest.collect.reports.results import MessageStart
from attest.collect.reports.tally import RepeatedTests, ResultTally
from attest.collect.reports.tap_listing import NODE_FILE
from attest.collect.reports.xml_stream import XmlReader, count_in
from attest.collect.suite_run import FAILING, CaseResult, ReportedTest

JUNIT_ROOTS = ("testsuites", "testsuite")

_SUITE_TAGS = JUNIT_ROOTS
_ERROR_TAGS = {"error"}
_FAILURE_TAGS = {"failure", "rerunFailure", "rerunError"}
_FLAKY_TAGS = {"flakyFailure", "flakyError"}
_FAILED_ATTEMPT_TAGS = _ERROR_TAGS | _FAILURE_TAGS | _FLAKY_TAGS
# Some writers put a case's result only in its `status` or `result` attribute.
_ERROR_STATUSES = {"error", "errored", "crashed", "aborted", "timeout", "timedout", "interrupted"}
_FAILURE_STATUSES = {"fail", "failed", "failure"}
_SKIP_STATUSES = {"notrun", "disabled", "skip", "skipped", "suppressed", "ignored", "pending", "untested"}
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
    "Test execution failure: could be caused by test hooks like 'afterAll'.",
)
_GROUP_MESSAGES = ("collection failure", "collection skipped", "Build error", "Runtime error")
_MOCHA_GROUP = re.compile(r'"(?:before|after) (?:all|each)" hook|Uncaught error outside test suite')
# Node gives every case this class, and ends its report with counts in comments.
_NODE_CLASS = "test"
_NODE_PASSES = re.compile(r" pass (\d{1,18}) ")


def read_junit(chunks: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds a report's test cases to the tally. Raises `bad-report`, also for XML that declares entities."""
    _JunitCounter(name, tally).read(chunks)


class _OpenElement:
    """What is remembered of an element until its end tag."""

    __slots__ = ("attributes", "failed_attempts", "inner_tags", "is_excused", "passes", "stands_for_group", "tag")

    def __init__(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.tag = tag
        self.attributes = attributes
        self.inner_tags: set[str] = set()  # At any depth, but not inside another case or suite.
        self.failed_attempts = 0  # At any depth.
        self.passes = 0  # Among its own cases.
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
        return self._suite_name() == "pytest" or self._is_by("pytest tests")

    def _is_by(self, root_name: str) -> bool:
        """Tells a runner by the name that it gives the root, unless it is told another."""
        return self._open[0].attributes.get("name") == root_name

    def _names_a_group(self, owner: str, title: str) -> bool:
        if self._is_by("Mocha Tests"):
            return _MOCHA_GROUP.match(title) is not None
        # jest-junit also repeats a test's title as its class, but such a title has a space in it.
        repeats_its_class = title == owner and " " not in title
        return repeats_its_class or owner in _GROUP_CLASSES or title.strip() in _GROUP_NAMES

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
        is_group = case.stands_for_group or (result != "passed" and self._names_a_group(owner, title))
        if result == "passed":
            self._open[-1].passes += 1
        file = case.attributes.get("file")
        flaky = bool(case.inner_tags & _FLAKY_TAGS)
        if self._pytest_tests is not None:
            self._count_pytest_case(self._pytest_tests, ReportedTest(name, result, self._message.text, file, is_group))
        elif owner == _NODE_CLASS and not self._is_by("Mocha Tests"):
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
            file = ReportedTest(case.name, case.result, case.message, case.name, is_group=True)
            if case.result == "passed":
                self._node_files += 1
                self._tally.keep(file)
            else:
                self._tally.add(file, short_name=short_name)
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

    def _discount_jest_todos(self, suite: _OpenElement) -> None:
        """jest-junit writes a test that is still to do as a case that passed. Only the header leaves it out."""
        tests, failures, skipped = (count_in(suite.attributes, key) for key in ("tests", "failures", "skipped"))
        real_passes = tests - failures - skipped
        if "tests" in suite.attributes and 0 <= real_passes < suite.passes:
            todos = suite.passes - int(real_passes)
            self._tally.counts["passed"] -= todos
            self._tally.counts["skipped"] += todos

    def _suite_name(self) -> str | None:
        return self._open[-1].attributes.get("name")

    def _close_suite(self, suite: _OpenElement) -> None:
        if self._pytest_tests is not None:
            for test in self._pytest_tests.last_attempts():
                self._tally.keep(test)
            self._pytest_tests = None
        if self._open and self._is_by("jest tests"):
            self._discount_jest_todos(suite)
        suite_name = suite.attributes.get("name")
        label = f"suite '{suite_name}'" if suite_name else "a suite"
        if suite.inner_tags & (_ERROR_TAGS | _FAILURE_TAGS):
            self._add_fault(suite_name, f"{label} has an error outside any test")
        if not self._already_refutes and _header_has_unexplained_failures(suite):
            self._add_fault(suite_name, f"the header of {label} counts failures that no test case explains")

    def _add_fault(self, suite_name: str | None, text: str) -> None:
        self._already_refutes = True
        self._tally.add_broken_group(self.name, suite_name or "(unnamed)", text, self._message.text.strip())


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
    return count_in(suite.attributes, "failures") + count_in(suite.attributes, "errors") > suite.failed_attempts
