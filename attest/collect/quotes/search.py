"""Finds a quote whatever the typesetting, and never where it would say something else."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from attest.collect.quotes.boundaries import is_partial
from attest.collect.quotes.document import SUPERSCRIPTS, Cell, Document, TextRange, value_at
from attest.collect.quotes.folding import search_key, tidy
from attest.model.language import sentences
from attest.model.language.sentences import CJK

MAX_MATCHES = 200
# How far a sentence may reach to either side of a match.
_SENTENCE_REACH = 600
_MAX_MARK_LENGTH = 8
# A sentence may end in a footnote's mark, just as it may in a closing bracket.
_MARKS_TO_BRACKETS = str.maketrans(dict.fromkeys(f"*†‡{SUPERSCRIPTS}", ")"))
# For the nearest passage: about how many pieces of the quote vote, how often each may, and how wide a bucket is.
_VOTING_PIECES = 200
_MAX_VOTES_PER_PIECE = 2000
_BUCKET = 8


class QuoteLocation(Struct, frozen=True):
    """One match, with what gives it its meaning. `text` is the source's own, without the marks of footnotes.

    `where` has those of `page`, `line`, `heading`, `table`, `row` and `column` that apply.
    """

    range: TextRange
    text: str
    sentence: str
    where: dict[str, int | str]
    last_line: int | None
    headers: list[str]
    footnotes: list[str]

    @property
    def locator_parts(self) -> list[str]:
        """Each part of `where` in words, such as `page 2` or `lines 3-4`."""
        parts = {key: f"{key} {value}" for key, value in self.where.items()}
        first_line = self.where.get("line")
        if self.last_line != first_line:
            parts["line"] = f"lines {first_line}-{self.last_line}"
        return list(parts.values())

    @property
    def locator(self) -> str:
        """Where the match stands, in the words that `--locator` takes."""
        return ", ".join(self.locator_parts)


class SearchResult(NamedTuple):
    """A quote's matches, and the first spot where it stands only as part of a word, a number or a denial."""

    places: list[QuoteLocation]
    partial: TextRange | None


class SearchableDocument:
    """A document, with its text in the form in which quotes are compared."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self._key, self._offsets = search_key(document.text)

    def find(self, quote: str) -> SearchResult:
        """Returns the places where a quote stands whole, in order and MAX_MATCHES at most."""
        key = comparable(quote)
        if not key:
            return SearchResult([], None)
        places = []
        first_partial = None
        for position in _positions(self._key, key):
            match = self._in_document(position, position + len(key) - 1)
            if is_partial(self.document.text, match):
                first_partial = first_partial or match
                continue
            places.append(self.place(match))
            if len(places) == MAX_MATCHES:
                break
        return SearchResult(places, first_partial)

    def nearest(self, quote: str) -> TextRange | None:
        """Returns the passage that is most like a quote, to show in an error. It is None if no piece of it is there."""
        key = comparable(quote)
        votes = self._votes_for_start(key)
        if not votes:
            return None
        start = min(votes, key=lambda bucket: (-votes[bucket], bucket)) * _BUCKET
        # The start is known only to within a bucket, so that much is left off each end.
        first = start + _BUCKET - 1
        last = max(first, start + len(key) - _BUCKET)
        end_of_key = len(self._key) - 1
        return self._in_document(min(first, end_of_key), min(last, end_of_key))

    def place(self, offsets: tuple[int, int]) -> QuoteLocation:
        """Describes a stretch of the text: where it stands, and its sentence, headers and footnotes."""
        match = self._with_trailing_mark(TextRange(*offsets))
        cells = self._cells_touching(match)
        context = self._context_of(match, TextRange(*offsets), cells)
        all_headers = dict.fromkeys(header for cell in cells for header in cell.headers)
        headers = [header for header in all_headers if not match.start <= header.start < match.end]
        return QuoteLocation(
            range=match,
            text=self._text_of(match),
            sentence=self._text_of(context),
            where=self._where(match.start, cells),
            last_line=value_at(self.document.lines, match.end - 1),
            headers=list(filter(None, map(self._text_of, headers))),
            footnotes=self._footnotes_in([context, *headers]),
        )

    def _in_document(self, first: int, last: int) -> TextRange:
        """Returns the stretch of the document that the key's characters from `first` to `last` came from."""
        return TextRange(self._offsets[first], self._offsets[last] + 1)

    def _votes_for_start(self, key: str) -> Counter[int]:
        """Has each short piece of a quote, wherever it occurs, vote for the bucket in which the quote would begin."""
        piece_length = min(len(key), 2 if re.search(f"[{CJK}]", key) else 5)
        step = max(1, len(key) // _VOTING_PIECES)
        votes: Counter[int] = Counter()
        for shift in range(0, len(key) - piece_length + 1, step):
            positions = islice(_positions(self._key, key[shift : shift + piece_length]), _MAX_VOTES_PER_PIECE)
            buckets = {max(0, position - shift) // _BUCKET for position in positions}
            # The next bucket gets a vote too, since a changed word shifts all that follows it.
            votes.update(buckets | {bucket + 1 for bucket in buckets})
        return votes

    def _with_trailing_mark(self, match: TextRange) -> TextRange:
        following = self.document.text[match.end : match.end + _MAX_MARK_LENGTH]
        mark_length = len(following) - len(following.lstrip(SUPERSCRIPTS))
        return TextRange(match.start, match.end + mark_length)

    def _cells_touching(self, match: TextRange) -> list[Cell]:
        """Returns the cells that a match overlaps. The first is the innermost in which it starts."""
        cells = [cell for cell in self.document.cells if cell.start < match.end and match.start < cell.end]
        return sorted(cells, key=lambda cell: (not cell.start <= match.start < cell.end, cell.end - cell.start))

    def _context_of(self, match: TextRange, without_mark: TextRange, cells: list[Cell]) -> TextRange:
        """Widens a match to its sentences, or to its cell. One that runs over several cells stays as it is."""
        if len(cells) > 1:
            return match
        around = cells[0] if cells else self._sentences_around(without_mark)
        return TextRange(min(around.start, match.start), max(around.end, match.end))

    def _sentences_around(self, match: TextRange) -> TextRange:
        base = max(0, match.start - _SENTENCE_REACH)
        nearby = self.document.text[base : match.end + _SENTENCE_REACH].translate(_MARKS_TO_BRACKETS)
        spans = [TextRange(base + start, base + end) for start, end in sentences.split(nearby)]
        touched = [span for span in spans if span.start < match.end and match.start < span.end]
        return TextRange(touched[0].start, touched[-1].end) if touched else match

    def _where(self, offset: int, cells: list[Cell]) -> dict[str, int | str]:
        where: dict[str, int | str | None] = {
            "page": value_at(self.document.pages, offset),
            "line": value_at(self.document.lines, offset),
            "heading": value_at(self.document.headings, offset),
        }
        if cells:
            where |= {"table": cells[0].table, "row": cells[0].row, "column": cells[0].column}
        return {name: value for name, value in where.items() if value is not None}

    def _footnotes_in(self, stretches: list[TextRange]) -> list[str]:
        texts = [
            tidy(footnote.text)
            for footnote in self.document.footnotes
            if any(stretch.start < footnote.start <= stretch.end for stretch in stretches)
        ]
        return list(dict.fromkeys(texts))

    def _text_of(self, stretch: TextRange) -> str:
        """Returns a stretch of the text on one line, without the marks of footnotes."""
        start, end = stretch
        text = self.document.text[start:end]
        marks = [footnote for footnote in self.document.footnotes if start < footnote.start < end]
        # From the last to the first, so that the earlier offsets stay right.
        for mark in sorted(marks, key=lambda footnote: -footnote.start):
            text = text[: mark.start - start] + text[mark.end - start :]
        return tidy(text)


def comparable(text: str) -> str:
    """Returns a form of a text that is equal for any two that differ only in their typesetting."""
    key, _ = search_key(text)
    return key


def _positions(text: str, piece: str) -> Iterator[int]:
    """Yields the offset of each occurrence of `piece`, overlapping ones included."""
    position = text.find(piece)
    while position >= 0:
        yield position
        position = text.find(piece, position + 1)
