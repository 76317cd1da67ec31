"""Reads reports, telling their format by content. Several files add up."""

import codecs
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from attest.collect.observation import Attachment
from attest.collect.redact import Redactor, whole_lines
from attest.collect.reports import cargo_and_go as console
from attest.collect.reports import tap
from attest.collect.reports.ctrf import read_ctrf
from attest.collect.reports.junit import read_junit
from attest.collect.reports.playwright import Browsing, read_playwright
from attest.collect.reports.sarif import Findings, read_sarif
from attest.collect.reports.tally import Tally, bad_report, inventory_facts
from attest.errors import AttestError
from attest.files import unreadable
from attest.model.collectors.parameters import GUI_NAMES, TEST_NAMES, FailOn
from attest.model.third_party.json_access import plain_json
from attest.model.third_party.sbom import Inventory
from attest.wire import strictjson
from attest.wire.text import sniff_encoding

MAX_BYTES = 512 << 20
MAX_NAME_LENGTH = 300
_CHUNK = 1 << 20
_DECLARED = rb"""\A\s*<\?xml[^>]*?encoding=["']([A-Za-z0-9._-]+)["']"""
_COLOUR = re.compile(r"\x1b(?:\[[0-9;]*[A-Za-z]|\(B)")
_FORMATS = "attest reads JUnit XML, TAP (`prove -v`), CTRF, SARIF, Playwright's JSON, `cargo test` and `go test -v`"
_TEXT_FORMATS = (
    (tap.LOOKS_LIKE, tap.read_tap),
    (console.LOOKS_LIKE_CARGO, console.read_cargo),
    (console.LOOKS_LIKE_GO, console.read_go),
)


class Reports:
    def __init__(self, redactor: Redactor, fail_on: FailOn, load_screenshot: Callable[[str], bytes | None]) -> None:
        self._redactor = redactor
        self._fail_on = fail_on
        self._tests: Tally | None = None
        self._findings: Findings | None = None
        self._inventory: Inventory | None = None
        self._browsing = Browsing(load_screenshot, redactor.text)
        self._copies: list[Attachment] = []
        self.digests: list[str] = []

    def read(self, path: Path, name: str) -> None:
        # One pass serves the parser, the digest and the snapshot, so that all three saw the same bytes.
        digest, copy = hashlib.sha256(), bytearray()

        def copied(chunks: Iterable[str]) -> Iterator[str]:
            for piece in whole_lines(chunks):
                copy.extend(self._redactor.text(piece).encode())
                yield piece

        decoded = _decoded(path, name, digest)
        head = next(decoded)
        chunks = chain([head], decoded)
        if head.startswith("<"):
            read_junit(copied(chunks), name, self._tally())
            stored = re.sub(_DECLARED, lambda found: found[0].replace(found[1], b"utf-8"), bytes(copy), count=1)
            media_type = "application/xml"
        elif head.startswith("{"):
            stored = self._redactor.content(self._read_json("".join(chunks).encode(), name))
            media_type = "application/json"
        else:
            _text_reader(head, name)(_lines(copied(chunks)), name, self._tally())
            stored, media_type = bytes(copy), "text/plain"
        self._copies.append(Attachment(f"report:{name}", stored, media_type))
        self.digests.append(f"sha256:{digest.hexdigest()}")

    @property
    def names(self) -> tuple[str, ...]:
        browsed = self._browsing.facts()
        return (
            *(TEST_NAMES if self._is_of_tests else ()),
            *(("scan_result",) if self._findings else ()),
            *(("sbom",) if self._inventory else ()),
            *(name for name in GUI_NAMES if name in browsed),
        )

    @property
    def attachments(self) -> list[Attachment]:
        return [*self._copies, *self._browsing.attachments()]

    @property
    def _is_of_tests(self) -> bool:
        return bool(self._tests) or not (self._findings or self._inventory)

    def facts(self) -> dict[str, Any]:
        facts = self._browsing.facts() | (inventory_facts(self._inventory) if self._inventory else {})
        if self._findings:
            scan = self._findings.facts()
            facts = scan | {"tools": self._clean(scan["tools"])} | facts
        if self._is_of_tests:
            tests = self._tests or Tally()
            facts = tests.facts() | {"failing_tests": self._clean(tests.failing)} | facts
        return facts

    def problems(self) -> list[str]:
        found = self._tests.problems() if self._tests and self.digests else []
        found += self._inventory.problems() if self._inventory else []
        return self._clean([*found, *(self._findings.problems(self._fail_on) if self._findings else ())])

    def _tally(self) -> Tally:
        self._tests = self._tests or Tally()
        return self._tests

    def _read_json(self, data: bytes, name: str) -> bytes:
        """Returns what to keep of it."""
        try:
            keys = strictjson.decode(data, dict[str, msgspec.Raw]).keys()
            if keys & {"bomFormat", "spdxVersion"}:
                self._inventory = self._inventory or Inventory()
                self._inventory.add(plain_json(data))
            elif "runs" in keys:
                self._findings = self._findings or Findings()
                read_sarif(data, name, self._findings)
            elif "suites" in keys:
                return read_playwright(data, name, self._tally(), self._browsing)
            elif "results" in keys:
                read_ctrf(data, name, self._tally())
            else:
                raise bad_report(name, "it is JSON of no known format", _FORMATS)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise bad_report(name, str(error), f"was it cut off, or mixed with other output? {_FORMATS}") from None
        return data

    def _clean(self, texts: Iterable[str]) -> list[str]:
        return [self._redactor.text(_COLOUR.sub("", each))[:MAX_NAME_LENGTH] for each in texts]


def is_report(path: Path) -> bool:
    try:
        Reports(Redactor(), "none", lambda _: None).read(path, path.name)
    except AttestError:
        return False
    return True


def _text_reader(head: str, name: str) -> Callable[[Iterable[str], str, Tally], None]:
    """The format whose mark comes first, since a test may print what looks like another."""
    plain = "\n".join(_lines([head]))
    marks = [(found.start(), read) for mark, read in _TEXT_FORMATS if (found := re.search(mark, plain))]
    if not marks:
        raise bad_report(name, "it is of no known format", _FORMATS)
    return min(marks, key=lambda each: each[0])[1]


def _lines(pieces: Iterable[str]) -> Iterator[str]:
    for piece in pieces:
        yield from re.split(r"\r\n?|\n", _COLOUR.sub("", piece))


def _decoded(path: Path, name: str, digest: "hashlib._Hash") -> Iterator[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise AttestError("too-large", f"{name}: a report may have {MAX_BYTES >> 20} MiB at most", "split it")
        with path.open("rb") as file:
            data = file.read(_CHUNK)
            if not data.strip():
                raise AttestError("bad-report", f"{name}: the report is empty", "let the test run finish")
            decoder, first = _decoder(data, name), True
            while data:
                digest.update(data)
                following = file.read(_CHUNK)
                text = decoder.decode(data, final=not following)
                yield _from_its_start(text) if first else text
                data, first = following, False
    except OSError as error:
        raise unreadable(path, "report", error) from None
    except UnicodeError as error:
        raise AttestError(
            "bad-report", f"{name}: the report's text cannot be decoded: {error}", "save it as UTF-8"
        ) from None


def _from_its_start(text: str) -> str:
    """XML may not start with a space, while in TAP an indent has meaning."""
    text = text.lstrip("\N{BYTE ORDER MARK}")
    return bare if (bare := text.lstrip()).startswith(("<", "{")) else text


def _decoder(head: bytes, name: str) -> codecs.IncrementalDecoder:
    """The bytes outrank the declaration, which is left as it was when a file is saved again."""
    declared = found[1].decode() if (found := re.match(_DECLARED, head)) else "utf-8"
    encoding = sniff_encoding(head) or ("utf-8" if re.match("(?i)utf-?(16|32)", declared) else declared)
    try:
        "<".encode(encoding)  # refuses codecs such as zlib, which are not for text
    except LookupError:
        raise AttestError("bad-report", f"{name}:1: unknown encoding '{encoding}'", "save it as UTF-8") from None
    # Console output holds whatever the tests printed.
    is_structured = head[:1024].decode(encoding, "ignore").lstrip().startswith(("<", "{"))
    return codecs.getincrementaldecoder(encoding)("strict" if is_structured else "replace")
