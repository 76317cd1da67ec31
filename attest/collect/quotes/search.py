"""Finds a quote whatever the typesetting, and never where it would say something else."""

import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Iterator
from functools import cache

from msgspec import Struct

from attest.collect.quotes.document import SUPERSCRIPTS, Document, Range, value_at
from attest.model.language import quantities, sentences
from attest.model.language.sentences import CJK, NEGATION

MAX_MATCHES = 200
_REACH = 600
_FOLDED = {
    **dict.fromkeys("\u2018\u2019\u201a\u201b\u2032\u300e\u300f", "'"),
    **dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-"),
    **dict.fromkeys(f"\u00ad\u200b\u200c\u200d\u2060\ufeff*†‡{SUPERSCRIPTS}", ""),
    "。": ".",
    "、": ",",
}
_LATIN = rf"[^\W\d_{CJK}]"
# A hyphen inside a word, with the line's end after it; and any space that does not part two words or two numbers.
_NOISE = re.compile(
    rf"(?<={_LATIN})-\s*(?={_LATIN})|(?P<kept>(?<=[^\W{CJK}])\s+(?=[^\W{CJK}])|(?<=\d[.,])\s+(?=\d))|\s+"
)
_NEGATED = re.compile(
    rf"(?:(?:{NEGATION})(?:\s+(?:longer|be|an?|any|always))?|[不没未无][可能得会予再是有法以支持提供允许享受]{{1,3}})[\s-]*$"
)


class Place(Struct, frozen=True):
    """One match. `text` is the source's own, without the marks of footnotes."""

    range: Range
    text: str
    sentence: str
    where: dict[str, int | str]
    last_line: int | None
    headers: list[str]
    footnotes: list[str]

    @property
    def parts(self) -> list[str]:
        first = self.where.get("line")
        named = {**self.where, **({"line": f"{first}-{self.last_line}"} if self.last_line != first else {})}
        return [
            f"{'lines' if key == 'line' and self.last_line != first else key} {value}" for key, value in named.items()
        ]

    @property
    def locator(self) -> str:
        return ", ".join(self.parts)


class Searchable:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._key, self._offsets = _keyed(document.text)

    def find(self, quote: str) -> tuple[list[Place], list[Range]]:
        """Its matches, and the places where it stands only as part of a word, a number or a denial."""
        key, whole, torn = _keyed(quote)[0], list[Range](), list[Range]()
        at = self._key.find(key) if key else -1
        while at >= 0 and len(whole) < MAX_MATCHES:
            found = self._offsets[at], self._offsets[at + len(key) - 1] + 1
            (torn if self._is_torn(*found) else whole).append(found)
            at = self._key.find(key, at + 1)
        return [self.place(each) for each in whole], torn[:1]

    def nearest(self, quote: str) -> Range | None:
        """Each piece of the quote votes for where the quote would begin."""
        key = _keyed(quote)[0]
        size = min(len(key), 2 if re.search(f"[{CJK}]", key) else 5)
        votes: Counter[int] = Counter()
        for shift in range(0, len(key) - size + 1, max(1, len(key) // 200)):
            starts = {max(0, at - shift) // 8 for at in _positions(self._key, key[shift : shift + size])}
            votes.update(starts | {each + 1 for each in starts})
        if not votes:
            return None
        best = min(votes, key=lambda each: (-votes[each], each)) * 8
        first, last = (
            self._offsets[min(each, len(self._key) - 1)] for each in (best + 7, max(best + 7, best + len(key) - 8))
        )
        return first, last + 1

    def place(self, found: Range) -> Place:
        document, (start, end) = self.document, found
        after = document.text[end : end + 8]
        end += len(after) - len(after.lstrip(SUPERSCRIPTS))
        cells = [each for each in document.cells if each.start < end and start < each.end]
        cells.sort(key=lambda each: (not each.start <= start < each.end, each.end - each.start))
        around = (cells[0].start, cells[0].end) if len(cells) == 1 else (start, end) if cells else self.sentence(found)
        around = (min(around[0], start), max(around[1], end))
        headers = [
            each for each in dict.fromkeys(one for cell in cells for one in cell.headers) if not start <= each[0] < end
        ]
        where = {name: value_at(marks, start) for name, marks in (("page", document.pages), ("line", document.lines))}
        named: dict[str, int | str | None] = {**where, "heading": value_at(document.headings, start)}
        named |= {"table": cells[0].table, "row": cells[0].row, "column": cells[0].column} if cells else {}
        notes = (n.text for n in document.notes for first, last in (around, *headers) if first < n.start <= last)
        return Place(
            range=(start, end),
            text=self.text((start, end)),
            sentence=self.text(around),
            where={name: value for name, value in named.items() if value is not None},
            last_line=value_at(document.lines, end - 1),
            headers=list(filter(None, map(self.text, headers))),
            footnotes=list(dict.fromkeys(map(tidy, notes))),
        )

    def sentence(self, found: Range) -> Range:
        base = max(0, found[0] - _REACH)
        near = self.document.text[base : found[1] + _REACH].translate(
            dict.fromkeys(map(ord, f"*†‡{SUPERSCRIPTS}"), ")")
        )
        touched = [each for each in sentences.split(near) if each[0] + base < found[1] and found[0] < each[1] + base]
        return (touched[0][0] + base, touched[-1][1] + base) if touched else found

    def text(self, found: Range) -> str:
        text = self.document.text[slice(*found)]
        for note in sorted((n for n in self.document.notes if found[0] < n.start < found[1]), key=lambda n: -n.start):
            text = text[: note.start - found[0]] + text[note.end - found[0] :]
        return tidy(text)

    def _is_torn(self, start: int, end: int) -> bool:
        text = self.document.text
        # Within its block, however that is indented or quoted.
        lead = re.split(r"\n[ \t]*\n", text[max(0, start - _REACH) : start])[-1]
        tail = re.split(r"\n[ \t]*\n", text[end : end + 40])[0]
        lead = re.sub(r"\s[\s>]*", " ", lead)[-40:]
        unmarked = (
            re.sub(f"[{SUPERSCRIPTS}]+", " ; ", each) for each in (text[start:end], lead + text[start:end] + tail)
        )
        if quantities.unsupported(next(unmarked), unmarked):
            return True
        before, inside, after = (_folded(each) for each in (lead, text[start:end], tail))
        word, numeral = rf"[^\W_{CJK}]", "[\\d零一二两三四五六七八九十百千万亿]"
        joins = (
            (rf"({word}|{_LATIN}(-\s*|'))$", word),
            (rf"({numeral}|\d[.,:/]|-|(?<![\w.])\.)$", numeral),
        )
        if any(re.search(left, before) and re.match(right, inside) for left, right in joins) or _NEGATED.search(
            before.rstrip("\"'(")
        ):
            return True
        ends = (
            (rf"{word}$", word),
            (rf"{_LATIN}$", rf"-\s*{_LATIN}|'t\b"),
            (rf"{numeral}$", rf"{numeral}|[-.,:/]\d"),
        )
        return any(re.search(left, inside) and re.match(right, after) for left, right in ends)


def tidy(text: str) -> str:
    """On one line, as a person would copy it."""
    text = re.sub(r"\u00ad\s*|\u200b", "", text)
    text = re.sub(rf"(?<={_LATIN}-)[ \t]*\n\s*(?={_LATIN})|(?<=[{CJK}\uff0c。])[ \t]*\n[ \t]*(?=[{CJK}])", "", text)
    return " ".join(text.split())


def comparable(text: str) -> str:
    return _keyed(text)[0]


@cache
def _fold(char: str) -> str:
    return _FOLDED.get(char, unicodedata.normalize("NFKD", char).casefold())


def _folded(text: str) -> str:
    return "".join(map(_fold, text))


def _keyed(text: str) -> tuple[str, "array[int]"]:
    """What is compared, and for each of its characters the offset that it came from."""
    text = re.sub(r"(?<=\d)\*(?=\d)", "\u00d7", text)
    text = re.sub(r"\u00ad\s+", lambda found: "\u00ad" * len(found[0]), text)
    pieces = list(map(_fold, text))
    folded, origins = "".join(pieces), array("I", (at for at, piece in enumerate(pieces) for _ in piece))
    parts, offsets, done = [], array("I"), 0
    for found in _NOISE.finditer(folded):
        kept = " " if found["kept"] else ""
        parts += [folded[done : found.start()], kept]
        offsets += origins[done : found.start() + len(kept)]
        done = found.end()
    return "".join([*parts, folded[done:]]), offsets + origins[done:]


def _positions(text: str, piece: str) -> Iterator[int]:
    at = text.find(piece)
    for _ in range(2000):
        if at < 0:
            return
        yield at
        at = text.find(piece, at + 1)
