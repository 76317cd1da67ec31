"""Playwright's JSON report, with what attest's reporter and fixture attach to it."""

import base64
import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from attest.collect.observation import Attachment
from attest.collect.reports.tally import Result, Tally
from attest.collect.tree.screenshot import media_type_of
from attest.model.collectors.parameters import GUI_NAMES
from attest.model.statements.subject import content_ref

MAX_STEPS = 500
MAX_SCREENSHOTS = 100
MAX_TEXT = 2000
_MAX_TITLE = 300


class _Part(Struct, rename="camel"):
    pass


class _Attached(_Part):
    name: str = ""
    content_type: str = ""
    path: str | None = None
    body: str | None = None


class _Step(_Part):
    title: str
    assertion: bool = False
    error: Any = None


class _Attempt(_Part):
    status: str | None = None
    steps: list[_Step] = []
    attachments: list[_Attached] = []


class _Test(_Part):
    status: str
    expected_status: str = "passed"
    project_name: str | None = None
    results: list[_Attempt] = []


class _Spec(_Part):
    title: str = ""
    ok: bool = True
    tests: list[_Test] = []


class _Suite(_Part):
    title: str = ""
    specs: list[_Spec] = []
    suites: "list[_Suite]" = []


class _Stats(_Part):
    unexpected: int = 0


class _Error(_Part):
    message: str = "an error"


class _Report(_Part):
    suites: list[_Suite]
    errors: list[_Error] = []
    stats: _Stats | None = None


class _Page(_Part):
    visited: list[str]
    url: str
    title: str
    text: str


class Browsing:
    """What the tests did in a browser. `load` gives a screenshot's bytes, or None if it may not count."""

    def __init__(self, load: Callable[[str], bytes | None], clean: Callable[[str], str]) -> None:
        self._load = load
        self._clean = clean
        self.steps: list[str] = []
        self.assertions = {"passed": 0, "failed": 0}
        self.visited: list[str] = []
        self.final: dict[str, str] | None = None
        self.screenshots: list[Attachment] = []
        self.record: list[dict[str, Any]] = []

    def add(self, test: str, attempt: _Attempt) -> None:
        steps, page = attempt.steps, None
        for each in attempt.attachments:
            body = base64.b64decode(each.body) if each.body else None
            if each.name == "attest-steps" and body:
                steps = msgspec.json.decode(body, type=list[_Step])
            elif each.name == "attest-page" and body:
                page = msgspec.json.decode(body, type=_Page)
            elif each.content_type.startswith("image/") and len(self.screenshots) < MAX_SCREENSHOTS:
                picture = body or (self._load(each.path) if each.path else None)
                if picture and (media_type := media_type_of(picture)):
                    self.screenshots.append(Attachment(f"screenshot:{len(self.screenshots) + 1}", picture, media_type))
        titles = [self._clean(each.title)[:_MAX_TITLE] for each in steps]
        self.steps += [title for title, each in zip(titles, steps, strict=True) if not each.assertion]
        for each_step in steps:
            if each_step.assertion:
                self.assertions["failed" if each_step.error else "passed"] += 1
        state = None
        if page is not None and page.visited:
            self.visited += map(self._clean, page.visited)
            texts = {"url": page.url, "title": page.title, "text": page.text}
            state = self.final = {key: self._clean(text)[:MAX_TEXT] for key, text in texts.items()}
        self.record.append({"test": self._clean(test), "status": attempt.status, "steps": titles, "page": state})

    def facts(self) -> dict[str, Any]:
        """Only what the run really has, since each name here is one that the evidence provides."""
        values = (
            self.visited[0][:MAX_TEXT] if self.visited else None,
            self.steps[:MAX_STEPS],
            [content_ref(each.content) for each in self.screenshots],
            self.assertions if any(self.assertions.values()) else None,
            self.final,
        )
        facts = {name: value for name, value in zip(GUI_NAMES, values, strict=True) if value}
        origins = {f"{each.scheme}://{each.netloc}" for each in map(urlsplit, map(_unmasked, self.visited))}
        return facts | ({"origins": sorted(origins)} if origins else {})

    def attachments(self) -> list[Attachment]:
        steps = json.dumps(self.record, indent=1).encode()
        return [Attachment("steps", steps, "application/json"), *self.screenshots] if self.record else []


def read_playwright(data: bytes, name: str, tally: Tally, browsing: Browsing) -> bytes:
    """Returns the report without its configuration and encoded bodies, where secrets would escape redaction."""
    report = msgspec.json.decode(data, type=_Report)
    failures = unrun = 0
    for title, spec, test in _tests(report.suites, ()):
        result = _result(test)
        failures += result in ("failed", "errored")
        unrun += not test.results and test.expected_status != "skipped"
        tally.add(title, result, flaky=test.status == "flaky")
        if not spec.ok and all(_result(each) in ("passed", "skipped") for each in spec.tests):
            tally.fault(f"{name}: '{title}' is marked as failed")
        if test.results and result != "skipped":
            browsing.add(title, test.results[-1])
    for error in report.errors:
        tally.fault(f"{name}: an error outside any test: {error.message.strip().partition(chr(10))[0]}")
    if unrun and not failures:
        tally.fault(f"{name}: {unrun} of the tests did not run")
    if report.stats and report.stats.unexpected > failures:
        tally.fault(f"{name}: its stats count failures that no test explains")
    hidden = ("body", "buffer", "config")
    plain = json.loads(data, object_hook=lambda found: {key: each for key, each in found.items() if key not in hidden})
    return json.dumps(plain, indent=1).encode()


def _tests(suites: list[_Suite], path: tuple[str, ...]) -> Iterator[tuple[str, _Spec, _Test]]:
    for suite in suites:
        for spec in suite.specs:
            for test in spec.tests:
                yield " > ".join(filter(None, (test.project_name, *path, suite.title, spec.title))), spec, test
        yield from _tests(suite.suites, (*path, suite.title))


def _result(test: _Test) -> Result:
    last = test.results[-1].status if test.results else None
    if last == "interrupted" or test.status not in ("expected", "unexpected", "flaky", "skipped"):
        return "errored"
    if test.status == "unexpected":
        return "failed"
    # An expected failure, from test.fail(), shows nothing to work.
    if test.status == "skipped" or test.expected_status != "passed" or last in (None, "skipped"):
        return "skipped"
    return "passed" if last == "passed" else "failed"


def _unmasked(url: str) -> str:
    """The mask's brackets would be taken for an IPv6 address."""
    return url.replace("[REDACTED]", "REDACTED")
