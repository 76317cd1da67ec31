"""Reads Playwright's JSON report, with what attest's reporter and fixture attach to it."""

import base64
import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from attest.collect.observation import Attachment
from attest.collect.reports.tally import ResultTally
from attest.collect.suite_run import CaseResult, ReportedTest
from attest.collect.tree.screenshot import media_type_of
from attest.model.statements.subject import content_ref

MAX_STEPS = 500
MAX_SCREENSHOTS = 100
MAX_TEXT = 2000
_MAX_TITLE = 300
# Secrets in these members would escape redaction, so the snapshot leaves them out.
_UNKEPT_KEYS = ("body", "buffer", "config")


class _PlaywrightObject(Struct, rename="camel"):
    """An object of the report. Only the members that attest reads are declared."""


class _PlaywrightAttachment(_PlaywrightObject):
    name: str = ""
    content_type: str = ""
    path: str | None = None
    body: str | None = None


class _PlaywrightStep(_PlaywrightObject):
    title: str
    assertion: bool = False
    error: Any = None


class _PlaywrightLocation(_PlaywrightObject):
    file: str | None = None


class _PlaywrightError(_PlaywrightObject):
    message: str = "an error"
    location: _PlaywrightLocation | None = None


class _PlaywrightAttempt(_PlaywrightObject):
    status: str | None = None
    error: _PlaywrightError | None = None
    steps: list[_PlaywrightStep] = []
    attachments: list[_PlaywrightAttachment] = []


class _PlaywrightTest(_PlaywrightObject):
    """A spec as it ran in one project, such as one browser."""

    status: str
    expected_status: str = "passed"
    project_name: str | None = None
    results: list[_PlaywrightAttempt] = []


class _PlaywrightSpec(_PlaywrightObject):
    title: str = ""
    file: str | None = None
    ok: bool = True
    tests: list[_PlaywrightTest] = []


class _PlaywrightSuite(_PlaywrightObject):
    title: str = ""
    specs: list[_PlaywrightSpec] = []
    suites: "list[_PlaywrightSuite]" = []


class _PlaywrightStats(_PlaywrightObject):
    unexpected: int = 0


class _PlaywrightReport(_PlaywrightObject):
    suites: list[_PlaywrightSuite]
    errors: list[_PlaywrightError] = []
    stats: _PlaywrightStats | None = None


class _PageState(_PlaywrightObject):
    """What attest's fixture attaches: the URLs that a test visited, and the page on which it ended."""

    visited: list[str]
    url: str
    title: str
    text: str


class Browsing:
    """What the tests did in a browser: their steps, assertions, pages and screenshots.

    `load_screenshot` gives a screenshot's bytes, or None if it may not count.
    """

    def __init__(self, load_screenshot: Callable[[str], bytes | None], redact: Callable[[str], str]) -> None:
        self._load_screenshot = load_screenshot
        self._redact = redact
        self._actions: list[str] = []  # The steps that are not assertions.
        self._assertions = {"passed": 0, "failed": 0}
        self._visited: list[str] = []
        self._final_page: dict[str, str] | None = None
        self._screenshots: list[Attachment] = []
        self._tests: list[dict[str, Any]] = []

    def add(self, test: str, attempt: _PlaywrightAttempt) -> None:
        """Records one attempt at a test. Steps from attest's reporter take the place of Playwright's own."""
        steps = attempt.steps
        page = None
        for attachment in attempt.attachments:
            body = base64.b64decode(attachment.body) if attachment.body else None
            if attachment.name == "attest-steps" and body:
                steps = msgspec.json.decode(body, type=list[_PlaywrightStep])
            elif attachment.name == "attest-page" and body:
                page = msgspec.json.decode(body, type=_PageState)
            elif attachment.content_type.startswith("image/"):
                self._add_screenshot(body, attachment.path)
        titles = [self._add_step(step) for step in steps]
        page_facts = self._add_page(page) if page is not None and page.visited else None
        self._tests.append({"test": self._redact(test), "status": attempt.status, "steps": titles, "page": page_facts})

    def facts(self) -> dict[str, Any]:
        """Returns only the facts that the run really has, since the evidence provides each of GUI_NAMES among them."""
        facts = {
            "target_url": self._visited[0][:MAX_TEXT] if self._visited else None,
            "executed_steps": self._actions[:MAX_STEPS],
            "screenshots": [content_ref(screenshot.content) for screenshot in self._screenshots],
            "assertion_results": self._assertions if any(self._assertions.values()) else None,
            "final_page_state": self._final_page,
            "origins": sorted({_origin_of(url) for url in self._visited}),
        }
        return {name: value for name, value in facts.items() if value}

    def attachments(self) -> list[Attachment]:
        """Returns a record of each test's steps, then the screenshots. There are none if no test ran."""
        if not self._tests:
            return []
        record = json.dumps(self._tests, indent=1).encode()
        return [Attachment("steps", record, "application/json"), *self._screenshots]

    def _add_screenshot(self, picture: bytes | None, path: str | None) -> None:
        if len(self._screenshots) >= MAX_SCREENSHOTS:
            return
        if not picture and path:
            picture = self._load_screenshot(path)
        if not picture:
            return
        media_type = media_type_of(picture)
        if media_type:
            self._screenshots.append(Attachment(f"screenshot:{len(self._screenshots) + 1}", picture, media_type))

    def _add_step(self, step: _PlaywrightStep) -> str:
        """Records an action or counts an assertion, and returns its redacted title."""
        title = self._redact(step.title)[:_MAX_TITLE]
        if step.assertion:
            self._assertions["failed" if step.error else "passed"] += 1
        else:
            self._actions.append(title)
        return title

    def _add_page(self, page: _PageState) -> dict[str, str]:
        """Records where a test went, and returns its last page, redacted."""
        self._visited += map(self._redact, page.visited)
        texts = {"url": page.url, "title": page.title, "text": page.text}
        self._final_page = {key: self._redact(text)[:MAX_TEXT] for key, text in texts.items()}
        return self._final_page


def read_playwright(data: bytes, name: str, tally: ResultTally, browsing: Browsing) -> bytes:
    """Adds a report's tests to the tally, and the last attempt at each to `browsing`.

    Returns the report without its configuration and encoded bodies, where secrets would escape redaction.
    """
    report = msgspec.json.decode(data, type=_PlaywrightReport)
    failures = 0
    not_run = 0
    for title, spec, test in _all_tests(report.suites, ()):
        result = _result_of(test)
        if result in ("failed", "errored"):
            failures += 1
        if not test.results and test.expected_status != "skipped":
            not_run += 1
        tally.add(ReportedTest(title, result, _message_of(test), spec.file), flaky=test.status == "flaky")
        if _has_unexplained_failure(spec):
            tally.add_fault(f"{name}: '{title}' is marked as failed")
        if test.results and result != "skipped":
            browsing.add(title, test.results[-1])

    for error in report.errors:
        first_line = error.message.strip().partition("\n")[0]
        tally.add_fault(f"{name}: an error outside any test: {first_line}")
        file = error.location.file if error.location else None
        tally.keep(ReportedTest(file or "(outside any test)", "errored", error.message, file, is_group=True))
    if not_run and not failures:
        tally.add_fault(f"{name}: {not_run} of the tests did not run")
    if report.stats and report.stats.unexpected > failures:
        tally.add_fault(f"{name}: its stats count failures that no test explains")
    return json.dumps(json.loads(data, object_hook=_without_unkept_keys), indent=1).encode()


def _all_tests(
    suites: list[_PlaywrightSuite], outer_titles: tuple[str, ...]
) -> Iterator[tuple[str, _PlaywrightSpec, _PlaywrightTest]]:
    """Yields each test at any depth, after its full title and its spec."""
    for suite in suites:
        titles = (*outer_titles, suite.title)
        for spec in suite.specs:
            for test in spec.tests:
                yield " > ".join(filter(None, (test.project_name, *titles, spec.title))), spec, test
        yield from _all_tests(suite.suites, titles)


def _result_of(test: _PlaywrightTest) -> CaseResult:
    last_status = test.results[-1].status if test.results else None
    if last_status == "interrupted" or test.status not in ("expected", "unexpected", "flaky", "skipped"):
        return "errored"
    if test.status == "unexpected":
        return "failed"
    # An expected failure, from test.fail(), shows nothing to work.
    if test.status == "skipped" or test.expected_status != "passed" or last_status in (None, "skipped"):
        return "skipped"
    return "passed" if last_status == "passed" else "failed"


def _message_of(test: _PlaywrightTest) -> str:
    error = test.results[-1].error if test.results else None
    return error.message if error else ""


def _has_unexplained_failure(spec: _PlaywrightSpec) -> bool:
    return not spec.ok and all(_result_of(test) in ("passed", "skipped") for test in spec.tests)


def _without_unkept_keys(members: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in members.items() if key not in _UNKEPT_KEYS}


def _origin_of(url: str) -> str:
    # The brackets of a redaction would be taken for an IPv6 address.
    parts = urlsplit(url.replace("[REDACTED]", "REDACTED"))
    return f"{parts.scheme}://{parts.netloc}"
