"""JUnit XML in its many dialects, read as a stream. Cases are counted; headers can only add doubt."""

from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from attest.collect.reports.tally import Result, Tally, bad_report

MAX_DEPTH = 200

_SUITES = ("testsuites", "testsuite")
_ERRORS = {"error"}
_FAILURES = {"failure", "rerunFailure", "rerunError"}
_FLAKES = {"flakyFailure", "flakyError"}
_ATTEMPTS = _ERRORS | _FAILURES | _FLAKES
# Some writers put a case's result only in its `status` or `result` attribute.
_SAID: dict[str, set[str]] = {
    "errored": {"error", "errored", "crashed", "aborted", "timeout", "timedout", "interrupted"},
    "failed": {"fail", "failed", "failure"},
    "skipped": {"notrun", "disabled", "skip", "skipped", "suppressed", "ignored", "pending", "untested"},
}


class _Element:
    __slots__ = ("attempts", "attributes", "children", "tag")

    def __init__(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.tag = tag
        self.attributes = attributes
        self.children: set[str] = set()
        self.attempts = 0  # failed attempts at any depth below


class _Reader:
    def __init__(self, name: str, tally: Tally) -> None:
        self._name = name
        self._tally = tally
        self._open: list[_Element] = []
        self._doubted = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        tag = tag.rpartition("}")[2]
        if not self._open and tag not in _SUITES:
            raise bad_report(
                self._name, f"its root is <{tag}>, not <testsuites> or <testsuite>", "pass a JUnit XML file"
            )
        if len(self._open) >= MAX_DEPTH:
            raise bad_report(self._name, f"it is nested over {MAX_DEPTH} levels deep", "is it the right file?")
        self._open.append(_Element(tag, attributes))

    def end(self, _: str) -> None:
        element = self._open.pop()
        if element.tag == "testcase":
            self._case(element)
        elif element.tag in _SUITES:
            self._suite(element)
        if self._open:
            parent = self._open[-1]
            parent.attempts += element.attempts + (element.tag in _ATTEMPTS)
            parent.children.add(element.tag)
            if element.tag != "testcase" and element.tag not in _SUITES:
                parent.children |= element.children

    def close(self) -> None:
        pass

    def _case(self, case: _Element) -> None:
        said = {case.attributes.get(key, "").lower().replace("_", "") for key in ("status", "result")}
        result: Result = "passed"
        if case.children & _ERRORS or said & _SAID["errored"]:
            result = "errored"
        elif case.children & _FAILURES or said & _SAID["failed"]:
            result = "failed"
        elif "skipped" in case.children or said & _SAID["skipped"]:
            result = "skipped"
        self._doubted |= result in ("errored", "failed")
        name = "::".join(filter(None, (case.attributes.get("classname"), case.attributes.get("name"))))
        self._tally.add(name or "(unnamed)", result, flaky=bool(case.children & _FLAKES))

    def _suite(self, suite: _Element) -> None:
        label = f"suite '{suite.attributes['name']}'" if suite.attributes.get("name") else "a suite"
        if suite.children & (_ERRORS | _FAILURES):
            self._doubted = True
            self._tally.fault(f"{self._name}: {label} has an error outside any test")
        claimed = [suite.attributes.get(key, "").strip() or "0" for key in ("failures", "errors")]
        readable = all(each.isascii() and each.isdigit() and len(each) < 19 for each in claimed)
        if not self._doubted and (not readable or sum(map(int, claimed)) > suite.attempts):
            self._doubted = True
            self._tally.fault(f"{self._name}: the header of {label} counts failures that no test case explains")


def read_junit(chunks: Iterable[str], name: str, tally: Tally) -> None:
    # The text is already decoded, so whatever encoding it declares is overridden.
    parser = DefusedXMLParser(target=_Reader(name, tally), encoding="utf-8")
    try:
        for chunk in chunks:
            parser.feed(chunk.encode())
        parser.close()
    except ParseError as error:
        place = f"{name}:{error.position[0]}"
        hint = "was it cut off? let the test run finish, and write the report again"
        raise bad_report(place, f"it is not well-formed XML ({ErrorString(error.code)})", hint) from None
    except DefusedXmlException:
        raise bad_report(name, "it declares XML entities", "remove its DOCTYPE; no test runner writes one") from None
