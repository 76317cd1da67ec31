"""A document of any format: its visible text, and where in the original each part of it stands."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct

SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
RAISED = str.maketrans("0123456789", SUPERSCRIPTS)
_LOWERED = str.maketrans(SUPERSCRIPTS, "0123456789")
_MAX_NOTE = 1000

Range = tuple[int, int]
T = TypeVar("T")


class Cell(Struct, frozen=True, array_like=True):
    """Rows and columns count from 1. `headers` are its column's, its row's and the caption."""

    start: int
    end: int
    table: int
    row: int
    column: int
    headers: list[Range]


class Note(Struct, frozen=True, array_like=True):
    """A footnote, at its mark in the text."""

    start: int
    end: int
    text: str


class Document(Struct):
    """`pages`, `lines` and `headings` each give the offset from which a value holds."""

    text: str
    pages: list[tuple[int, int]] = []
    lines: list[tuple[int, int]] = []
    headings: list[tuple[int, str]] = []
    cells: list[Cell] = []
    notes: list[Note] = []
    blank_pages: list[int] = []


def value_at(marks: Sequence[tuple[int, T]], offset: int) -> T | None:
    at = bisect_right(marks, offset, key=lambda each: each[0])
    return marks[at - 1][1] if at else None


def table_cells(number: int, grid: list[list[Range | None]], header_rows: int, caption: Range | None) -> list[Cell]:
    """A cell that spans several places of `grid` stands in each."""
    found: dict[Range, Cell] = {}
    for r, row in enumerate(grid):
        for c, place in enumerate(row):
            if place is not None and place[0] < place[1]:
                above = [each[c] for each in grid[: min(r, header_rows)] if c < len(each)]
                headers = [
                    each for each in (*above, row[0] if r >= header_rows else None, caption) if each and each != place
                ]
                cell = found.setdefault(place, Cell(*place, number, r + 1, c + 1, []))
                cell.headers.extend(
                    each for each in dict.fromkeys(headers) if each not in cell.headers and each[0] < each[1]
                )
    return list(found.values())


def marked_notes(text: str, start: int, end: int) -> list[Note]:
    """For each mark, such as ¹ or †, the next line of that stretch to begin with it."""
    mark = rf"[{SUPERSCRIPTS}]+|[*†‡]{{1,3}}"
    begins = [
        (each.start(), each[1].translate(_LOWERED), each.end())
        for each in re.compile(rf"(?m)^({mark}|\d{{1,2}}(?=[.)]? ))[.)]?\s*").finditer(text, start, end)
    ]
    notes = []
    for found in re.compile(rf"(?<=[^\s*†‡{SUPERSCRIPTS}])(?:{mark})").finditer(text, start, end) if begins else ():
        fitting = [each for each in begins if each[0] > found.start() and each[1] == found[0].translate(_LOWERED)]
        # A line that begins with a plain number may be anything, so a raised one comes first, and else the last.
        first = next((each for each in fitting if not text[each[0]].isdecimal()), fitting[-1] if fitting else None)
        if first is not None:
            stop = next((each[0] for each in begins if each[0] > first[0] and not text[each[0]].isdecimal()), end)
            body = re.split(r"\n\s*\n|(?<=[.。]) ?\n", text[first[2] : min(stop, first[2] + _MAX_NOTE)])[0]
            notes.append(Note(found.start(), found.end(), body))
    return notes
