"""What a page shows of one entry: its facts, and its snapshots as text or as pictures, never as markup."""

import base64
import json
import re
from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct

from attest.collect.tree.screenshot import media_type_of
from attest.model.collectors import parameters as methods
from attest.model.statements.predicates import Evidence, Snapshot
from attest.model.times import format_instant
from attest.verify.integrity import VerifiedEntry

PAGE_BYTES = 24 << 20
_MAX_TEXT, _MAX_FACT, _MAX_SNAPSHOTS = 20_000, 300, 24
_SHOWN_APART = ("failing_tests", "calls", "quote", "sentence", "headers", "footnotes", "screenshots", "nonce", "signer")
_DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk", "d": "file"}


class Block(Struct, frozen=True):
    """`kind` is picture, diff, text or absent. A diff's `lines` each have a class."""

    name: str
    kind: str
    text: str = ""
    lines: list[tuple[str, str]] = []


class Exhibit(Struct):
    about: list[tuple[str, str]] = []
    facts: list[tuple[str, str]] = []
    failing: list[str] = []
    quote: dict[str, Any] | None = None
    blocks: list[Block] = []


class Shown:
    """One for each page, which it keeps to a size."""

    def __init__(self, fetch: Callable[[str], bytes | str] | None) -> None:
        self._fetch, self._left = fetch, PAGE_BYTES

    def of(self, entry: VerifiedEntry) -> Exhibit:
        said = entry.predicate
        facts = said.facts if isinstance(said, Evidence) else msgspec.to_builtins(said)
        made = Exhibit(
            facts=[(k, _brief(v)) for k, v in facts.items() if k not in _SHOWN_APART and v not in (None, [], {})]
        )
        if not isinstance(said, Evidence):
            return made
        source = said.source
        about = {
            "Captured by": methods.describe(said.provenance.capture_method),
            "Observed": format_instant(said.observed_at),
            "Holds from": said.valid_at and format_instant(said.valid_at),
            "Expires": said.expires_at and format_instant(said.expires_at),
            "Source": ", ".join(filter(None, (source.ref, source.revision, source.locator))),
            "Scope": ", ".join(f"{key}={value}" for key, value in said.scope.items()),
        }
        made.about = [(label, _brief(text)) for label, text in about.items() if text]
        made.failing = _texts(facts.get("failing_tests"))
        if said.type == "document_span":
            made.quote = self._quote(said)
        else:
            made.blocks = [self._block(each) for each in said.snapshots[:_MAX_SNAPSHOTS] if each.size]
        return made

    def _content(self, snapshot: Snapshot) -> bytes | str:
        if self._fetch is None or snapshot.size > self._left:
            return "it is too large for this page"
        self._left -= snapshot.size
        return self._fetch(snapshot.digest)

    def _block(self, snapshot: Snapshot) -> Block:
        content = self._content(snapshot)
        if isinstance(content, str):
            return Block(snapshot.name, "absent", content)
        if picture := media_type_of(content):
            return Block(snapshot.name, "picture", f"data:{picture};base64,{base64.b64encode(content).decode()}")
        if b"\0" in content[:4096]:
            return Block(snapshot.name, "absent", "it is not text")
        text = re.sub(r"\x1b\[[0-9;]*m", "", content.decode(errors="replace"))
        if len(text) > _MAX_TEXT:
            half = _MAX_TEXT // 2
            text = f"{text[:half]}\n[… {len(text) - _MAX_TEXT:,} characters left out …]\n{text[-half:]}"
        if snapshot.media_type == "text/x-diff":
            lines = (
                each for each in text.rstrip("\n").split("\n") if not re.match(r"index \w+\.\.|--- a/|\+\+\+ b/", each)
            )
            return Block(snapshot.name, "diff", lines=[(_DIFF_LINES.get(each[:1], "same"), each) for each in lines])
        return Block(snapshot.name, "text", text.rstrip())

    def _quote(self, span: Evidence) -> dict[str, Any]:
        quote, sentence = (str(span.facts.get(each, "")) for each in ("quote", "sentence"))
        before, found, after = sentence.partition(quote) if quote else ("", "", "")
        parts = {"before": before if found else "", "quote": quote, "after": after}
        content = next((self._content(each) for each in span.snapshots if each.name == "passage"), "")
        try:
            passage = msgspec.json.decode(content, type=dict[str, str])
            # The marked words are always those of the facts, which are what was judged.
            parts |= {"before": "…" + passage["before"][-200:], "after": passage["after"][:200] + "…"}
        except (msgspec.DecodeError, KeyError):
            pass
        flowed = {name: re.sub(r"\s+", " ", re.sub("[\u00ad\u200b]", "", text)) for name, text in parts.items()}
        return {**flowed, **{name: _texts(span.facts.get(name)) for name in ("headers", "footnotes")}}


def _texts(value: object) -> list[str]:
    return [_brief(each) for each in value[:100]] if isinstance(value, list) else []


def _brief(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_FACT else text[:_MAX_FACT] + "…"
