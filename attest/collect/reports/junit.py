"""Reads JUnit XML, in its many dialects, as a stream. Cases are counted, and a header can only add doubt."""

from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from attest.collect.reports.tally import CaseResult, ResultTally, bad_report

MAX_DEPTH = 200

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


def read_junit(chunks: Iterable[str], name: str, tally: ResultTally) -> None:
    """Adds a report's test cases to the tally. Raises `bad-report`, also for XML that declares entities."""
    # The text is already decoded, so whatever encoding it declares is overridden.
    parser = DefusedXMLParser(target=_JunitCounter(name, tally), encoding="utf-8")
    try:
        for chunk in chunks:
            parser.feed(chunk.encode())
        parser.close()
    except ParseError as error:
        line, _ = error.position
        hint = "was it cut off? let the test run finish, and write the report again"
        raise bad_report(f"{name}:{line}", f"it is not well-formed XML ({ErrorString(error.code)})", hint) from None
    except DefusedXmlException:
        raise bad_report(name, "it declares XML entities", "remove its DOCTYPE; no test runner writes one") from None


class _OpenElement:
    """What is remembered of an element until its end tag."""

    __slots__ = ("attributes", "failed_attempts", "inner_tags", "tag")

    def __init__(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.tag = tag
        self.attributes = attributes
        self.inner_tags: set[str] = set()  # At any depth, but not inside another case or suite.
        self.failed_attempts = 0  # At any depth.


class _JunitCounter:
    """The XML parser's target, which it calls at each start tag, at each end tag, and at the end."""

    def __init__(self, name: str, tally: ResultTally) -> None:
        self._name = name
        self._tally = tally
        self._open: list[_OpenElement] = []
        self._already_refutes = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        tag = tag.rpartition("}")[2]  # Without its namespace.
        if not self._open and tag not in _SUITE_TAGS:
            cause = f"its root is <{tag}>, not <testsuites> or <testsuite>"
            raise bad_report(self._name, cause, "pass a JUnit XML file")
        if len(self._open) >= MAX_DEPTH:
            raise bad_report(self._name, f"it is nested over {MAX_DEPTH} levels deep", "is it the right file?")
        self._open.append(_OpenElement(tag, attributes))

    def end(self, _: str) -> None:
        element = self._open.pop()
        if element.tag == "testcase":
            self._count_case(element)
        elif element.tag in _SUITE_TAGS:
            self._check_suite(element)
        if not self._open:
            return
        parent = self._open[-1]
        parent.failed_attempts += element.failed_attempts
        if element.tag in _FAILED_ATTEMPT_TAGS:
            parent.failed_attempts += 1
        parent.inner_tags.add(element.tag)
        if element.tag != "testcase" and element.tag not in _SUITE_TAGS:
            parent.inner_tags |= element.inner_tags

    def close(self) -> None:
        pass

    def _count_case(self, case: _OpenElement) -> None:
        result = _result_of(case)
        if result in ("errored", "failed"):
            self._already_refutes = True
        name = "::".join(filter(None, (case.attributes.get("classname"), case.attributes.get("name"))))
        self._tally.add(name or "(unnamed)", result, flaky=bool(case.inner_tags & _FLAKY_TAGS))

    def _check_suite(self, suite: _OpenElement) -> None:
        suite_name = suite.attributes.get("name")
        label = f"suite '{suite_name}'" if suite_name else "a suite"
        if suite.inner_tags & (_ERROR_TAGS | _FAILURE_TAGS):
            self._add_fault(f"{label} has an error outside any test")
        if not self._already_refutes and _header_has_unexplained_failures(suite):
            self._add_fault(f"the header of {label} counts failures that no test case explains")

    def _add_fault(self, text: str) -> None:
        self._already_refutes = True
        self._tally.add_fault(f"{self._name}: {text}")


def _result_of(case: _OpenElement) -> CaseResult:
    statuses = {case.attributes.get(key, "").lower().replace("_", "") for key in ("status", "result")}
    if case.inner_tags & _ERROR_TAGS or statuses & _ERROR_STATUSES:
        return "errored"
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
