"""Reads PDF: the text by PDFium, and ruled tables by pdfplumber, which is slow and so sees only pages with lines."""

import ctypes
import io
import logging
import re
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from attest.collect.quotes.document import (
    TO_SUPERSCRIPTS,
    Cell,
    Document,
    Grid,
    TextRange,
    marked_footnotes,
    table_cells,
)

_OPENING_ERRORS = {
    raw.FPDF_ERR_PASSWORD: "it is encrypted; save a copy without the password",
    raw.FPDF_ERR_SECURITY: "it is encrypted by a scheme that cannot be read; save a copy without it",
}
# The first two are PDFium's signs for a hyphen at the end of a line, which it has joined to the next.
_CLEAN_UP = str.maketrans({"\x02": "\N{SOFT HYPHEN}", "\ufffe": "\N{SOFT HYPHEN}", "\r": " ", "\0": " "})
# How many characters to either side of a digit may show the baseline of its line.
_NEIGHBOURS = 4

logging.getLogger("pdfminer").setLevel(logging.ERROR)


class _CellBox(NamedTuple):
    """A cell's rectangle as pdfplumber gives it, measured from the top of the page."""

    left: float
    top: float
    right: float
    bottom: float

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x < self.right and self.top <= y < self.bottom


class _CharacterCentre(NamedTuple):
    """The middle of the character at `offset` in the document's text, measured as a _CellBox is."""

    offset: int
    x: float
    y: float


def read_pdf(data: bytes, progress: Callable[[int, int], None]) -> Document:
    """Makes a document of a PDF, calling `progress` with the pages read so far and their total.

    Raises ValueError, whose message is a cause and perhaps, after a semicolon, a hint.
    """
    try:
        with ExitStack() as stack:
            pdf = stack.enter_context(closing(pdfium.PdfDocument(data)))
            builder = _PdfBuilder(data, stack)
            for index in range(len(pdf)):
                with closing(pdf[index]) as page, closing(page.get_textpage()) as text_page:
                    builder.add_page(index, page, text_page)
                progress(index + 1, len(pdf))
    except pdfium.PdfiumError as error:
        raise ValueError(_OPENING_ERRORS.get(error.err_code, "it is broken or cut off; get the file again")) from None
    return builder.document()


class _PdfBuilder:
    """Gathers a PDF's pages into one document. If it has to open pdfplumber, `stack` closes it."""

    def __init__(self, data: bytes, stack: ExitStack) -> None:
        self._data = data
        self._stack = stack
        self._plumber: Any = None
        self._document = Document("")
        self._page_texts: list[str] = []
        self._length = 0
        self._has_scanned_page = False

    def add_page(self, index: int, page: Any, text_page: Any) -> None:
        text = _page_text(text_page)
        self._document.pages.append((self._length, index + 1))
        if not text.strip():
            self._document.blank_pages.append(index + 1)
            self._has_scanned_page |= _has_object(page, raw.FPDF_PAGEOBJ_IMAGE)
        elif _has_object(page, raw.FPDF_PAGEOBJ_PATH) and not page.get_rotation():
            if self._plumber is None:
                self._plumber = self._stack.enter_context(_open_with_plumber(self._data))
            self._document.cells += _ruled_cells(self._plumber.pages[index], text_page, text, self._length)
        self._page_texts.append(text + "\n")
        self._length += len(text) + 1

    def document(self) -> Document:
        document = self._document
        document.text = "".join(self._page_texts)
        if not document.text.strip():
            if self._has_scanned_page:
                raise ValueError("it is a scan, with no text; put it through OCR first")
            raise ValueError("it has no text")
        for (start, _), text in zip(document.pages, self._page_texts, strict=True):
            document.footnotes += marked_footnotes(document.text, start, start + len(text))
        return document


def _has_object(page: Any, object_type: int) -> bool:
    return any(islice(page.get_objects(filter=[object_type]), 1))


def _page_text(text_page: Any) -> str:
    """Returns one character for each of PDFium's, so that an offset gives its place on the page."""
    text = text_page.get_text_range()
    count = text_page.count_chars()
    if len(text) != count:
        text = "".join(_character(raw.FPDFText_GetUnicode(text_page, index)) for index in range(count))
    characters = list(text.translate(_CLEAN_UP))
    # Otherwise "$50" with footnote 1 would read "$501".
    for digit in re.finditer(r"[0-9]", text):
        if _is_raised(text_page, text, digit.start()):
            characters[digit.start()] = digit[0].translate(TO_SUPERSCRIPTS)
    return "".join(characters)


def _character(code: int) -> str:
    is_valid = code < 0xD800 or 0xE000 <= code < 0x110000
    return chr(code) if is_valid else "\N{REPLACEMENT CHARACTER}"


def _is_raised(text_page: Any, text: str, index: int) -> bool:
    """Tells whether a digit is smaller than a neighbour on its line, and stands above that one's baseline."""
    baseline, height = _baseline_and_height(text_page, index)
    leftwards = reversed(range(max(index - _NEIGHBOURS, 0), index))
    rightwards = range(index + 1, min(index + 1 + _NEIGHBOURS, len(text)))
    for direction in (leftwards, rightwards):
        for neighbour in direction:
            if text[neighbour].isspace():
                continue
            their_baseline, their_height = _baseline_and_height(text_page, neighbour)
            is_smaller = height < 0.9 * their_height
            is_above = 0.15 * their_height < baseline - their_baseline < 0.7 * their_height
            if is_smaller and is_above:
                return True
            if not text[neighbour].isdigit():
                break  # Only a digit may be part of the same mark.
    return False


def _baseline_and_height(text_page: Any, index: int) -> tuple[float, float]:
    x = ctypes.c_double()
    y = ctypes.c_double()
    raw.FPDFText_GetCharOrigin(text_page, index, x, y)
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text_page, index, matrix)
    return y.value, raw.FPDFText_GetFontSize(text_page, index) * abs(matrix.d)


def _open_with_plumber(data: bytes) -> Any:
    import pdfplumber

    try:
        return pdfplumber.open(io.BytesIO(data))
    except Exception:
        raise ValueError("it is broken: its tables cannot be read; get the file again") from None


def _ruled_cells(plumber_page: Any, text_page: Any, text: str, page_start: int) -> list[Cell]:
    """Returns the cells of a page's ruled tables. pdfplumber finds their boxes, and PDFium the text inside each."""
    tables = _find_tables(plumber_page)
    if not tables:
        return []
    page_top = plumber_page.height + plumber_page.mediabox[1]
    centres = []
    for index, character in enumerate(text):
        if not character.isspace():
            left, bottom, right, top = text_page.get_charbox(index)
            centres.append(_CharacterCentre(page_start + index, (left + right) / 2, page_top - (bottom + top) / 2))

    cells = []
    for number, boxes in enumerate(tables, start=1):
        grid = _as_grid({box: _text_inside(box, centres, page_start) for box in boxes})
        # A merged cell in the first row heads a group of columns, whose own headers are in the second.
        has_merged_header = len(set(grid[0])) < len(grid[0])
        header_rows = 2 if has_merged_header and len(grid) > 2 else 1
        cells += table_cells(number, grid, header_rows, caption=None)
    return cells


def _find_tables(plumber_page: Any) -> list[list[_CellBox]]:
    """Returns the boxes of each table that has at least two rows and two columns."""
    try:
        tables = [[row.cells for row in table.rows] for table in plumber_page.find_tables()]
    except Exception:
        raise ValueError(f"it is broken: the tables of page {plumber_page.page_number} cannot be read") from None
    finally:
        plumber_page.close()
    tables = [rows for rows in tables if len(rows) > 1 and len(rows[0]) > 1]
    return [[_CellBox(*box) for row in rows for box in row if box] for rows in tables]


def _text_inside(box: _CellBox, centres: list[_CharacterCentre], page_start: int) -> TextRange:
    offsets = [centre.offset for centre in centres if box.holds(centre.x, centre.y)]
    if not offsets:
        return TextRange(page_start, page_start)
    return TextRange(offsets[0], offsets[-1] + 1)


def _as_grid(texts: dict[_CellBox, TextRange]) -> Grid:
    """Lays cells out on a grid with a line at every left and top edge, so that a merged cell covers several places."""

    def text_covering(x: float, y: float) -> TextRange | None:
        return next((text for box, text in texts.items() if box.holds(x, y)), None)

    lefts = sorted({box.left for box in texts})
    tops = sorted({box.top for box in texts})
    return [[text_covering(left, top) for left in lefts] for top in tops]
