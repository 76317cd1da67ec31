"""From a file to a document, once for each content: a PDF's text is kept for the next quote."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from attest.collect.quotes import markup
from attest.collect.quotes.document import Document, Range
from attest.collect.quotes.search import Place, Searchable
from attest.errors import AttestError
from attest.files import read_file, shown, write_durably
from attest.model.statements.subject import content_ref
from attest.version import __version__
from attest.wire.text import decode_text

MAX_BYTES = 256 << 20
MEDIA_TYPES = {"pdf": "application/pdf", "html": "text/html", "markdown": "text/markdown", "text": "text/plain"}
_KINDS = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".mdx": "markdown",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
}
_RECENT = 4

_recent: dict[tuple[str, str], Searchable] = {}


class Source(msgspec.Struct, frozen=True):
    name: str
    data: bytes
    digest: str
    kind: str
    searchable: Searchable

    def find(self, quote: str) -> tuple[list[Place], list[Range]]:
        """A quote may be copied from Markdown as it is written, or as it is shown."""
        found = self.searchable.find(quote)
        if found[0] or self.kind != "markdown":
            return found
        rendered = self.searchable.find(markup.read_markdown(quote.replace("|", " ")).text.strip())
        return rendered if any(rendered) else found


def open_source(path: Path, cache: Path | None, notify: Callable[[str], None]) -> Source:
    return source_of(read_file(path, "source", MAX_BYTES), shown(path), cache, notify)


def source_of(
    data: bytes, name: str, cache: Path | None, notify: Callable[[str], None], kind: str | None = None
) -> Source:
    digest, kind = content_ref(data), kind or _kind(data, name)
    searchable = _recent.get((digest, kind))
    if searchable is None:
        try:
            document = _pdf(data, digest, cache, notify) if kind == "pdf" else _of_text(data, name, kind)
        except (ValueError, RecursionError) as error:
            cause, _, hint = str(error).partition("; ")
            raise AttestError(
                "bad-source", f"{name}: cannot read the source: {cause}", hint or "is it the right file?"
            ) from None
        searchable = _recent[digest, kind] = Searchable(document)
        for old in list(_recent)[:-_RECENT]:
            _recent.pop(old, None)
    return Source(name, data, digest, kind, searchable)


def _kind(data: bytes, name: str) -> str:
    suffix = os.path.splitext(name)[1].lower()
    if suffix == ".pdf" or data.lstrip()[:5] == b"%PDF-":
        return "pdf"
    return _KINDS.get(suffix) or (
        "html" if re.match(rb"(?i)\W*(!doctype html|html)\b", data[:100].replace(b"\0", b"")) else "text"
    )


def _of_text(data: bytes, name: str, kind: str) -> Document:
    declared = re.search(rb"(?i)<meta[^>]*charset=[\"']?((?!utf)[\w-]+)", data[:2000]) if kind == "html" else None
    if data.startswith(b"PK\x03\x04"):
        raise ValueError("it is an archive, or an office document; save it as PDF, HTML, Markdown or text")
    with suppress(LookupError, UnicodeError):
        data = data.decode(declared[1].decode()).encode() if declared else data
    text = decode_text(data, name)
    if "\0" in text:
        raise ValueError("it is not text; attest reads PDF, HTML, Markdown and text")
    return (
        markup.read_html(text)
        if kind == "html"
        else markup.read_markdown(text)
        if kind == "markdown"
        else markup.read_plain(text)
    )


def _pdf(data: bytes, digest: str, cache: Path | None, notify: Callable[[str], None]) -> Document:
    kept = cache / f"{digest.partition(':')[2]}-{__version__}.json" if cache else None
    with suppress(OSError, msgspec.DecodeError):
        if kept is not None:
            return msgspec.json.decode(kept.read_bytes(), type=Document)
    try:
        from attest.collect.quotes.pdf import read_pdf
    except ImportError:
        raise AttestError(
            "missing-extra", "reading a PDF needs more packages", "pip install 'attest-evidence[pdf]'"
        ) from None
    due = time.monotonic() + 3

    def progress(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + 5
            notify(f"read {done} of {total} pages")

    document = read_pdf(data, progress)
    with suppress(OSError):
        if kept is not None:
            kept.parent.mkdir(exist_ok=True)
            write_durably(kept, msgspec.json.encode(document))
    return document
