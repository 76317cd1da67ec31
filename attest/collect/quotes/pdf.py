"""PDF: the text by PDFium, and ruled tables by pdfplumber, which is slow and so sees only pages with lines."""

import ctypes
import io
import logging
import re
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from attest.collect.quotes.document import RAISED, Document, Range, marked_notes, table_cells

Box = tuple[float, float, float, float]

_OPENING_ERRORS = {
    raw.FPDF_ERR_PASSWORD: "it is encrypted; save a copy without the password",
    raw.FPDF_ERR_SECURITY: "it is encrypted by a scheme that cannot be read; save a copy without it",
}
# PDFium's sign for a hyphen at the end of a line, which it has joined to the next.
_LINE_HYPHENS = (0x02, 0xFFFE)

logging.getLogger("pdfminer").setLevel(logging.ERROR)


def read_pdf(data: bytes, progress: Callable[[int, int], None]) -> Document:
    """Raises ValueError."""
    made, texts, size, pictures = Document(""), [], 0, False
    try:
        with ExitStack() as stack:
            pdf, ruled = stack.enter_context(closing(pdfium.PdfDocument(data))), None
            for number in range(len(pdf)):
                with closing(pdf[number]) as page, closing(page.get_textpage()) as letters:
                    text = _text(letters)
                    made.pages.append((size, number + 1))
                    if not text.strip():
                        made.blank_pages.append(number + 1)
                        pictures |= _has(page, raw.FPDF_PAGEOBJ_IMAGE)
                    elif _has(page, raw.FPDF_PAGEOBJ_PATH) and not page.get_rotation():
                        ruled = ruled or stack.enter_context(_with_plumber(data))
                        _add_tables(made, ruled.pages[number], letters, text, size)
                texts.append(text + "\n")
                size += len(texts[-1])
                progress(number + 1, len(pdf))
    except pdfium.PdfiumError as error:
        raise ValueError(_OPENING_ERRORS.get(error.err_code, "it is broken or cut off; get the file again")) from None
    made.text = "".join(texts)
    if not made.text.strip():
        raise ValueError("it is a scan, with no text; put it through OCR first" if pictures else "it has no text")
    for (start, _), text in zip(made.pages, texts, strict=True):
        made.notes += marked_notes(made.text, start, start + len(text))
    return made


def _has(page: Any, kind: int) -> bool:
    return any(islice(page.get_objects(filter=[kind]), 1))


def _text(letters: Any) -> str:
    """One character for each of PDFium's, so that an offset gives its place on the page."""
    text = letters.get_text_range()
    if len(text) != (count := letters.count_chars()):
        codes = (raw.FPDFText_GetUnicode(letters, at) for at in range(count))
        text = "".join(chr(code) if code < 0xD800 or 0xE000 <= code < 0x110000 else "\ufffd" for code in codes)
    chars = list(text.translate({**dict.fromkeys(_LINE_HYPHENS, "\u00ad"), ord("\r"): " ", 0: " "}))
    # Otherwise "$50" with footnote 1 would read "$501".
    for found in re.finditer(r"[0-9]", text):
        if _is_raised(letters, text, found.start()):
            chars[found.start()] = found[0].translate(RAISED)
    return "".join(chars)


def _is_raised(letters: Any, text: str, at: int) -> bool:
    """Smaller than a neighbour on its line, and above that one's baseline."""
    base, height = _baseline(letters, at)
    for near in (range(at - 1, max(at - 5, -1), -1), range(at + 1, min(at + 5, len(text)))):
        for other in (each for each in near if not text[each].isspace()):
            other_base, other_height = _baseline(letters, other)
            if height < 0.9 * other_height and 0.15 * other_height < base - other_base < 0.7 * other_height:
                return True
            if not text[other].isdigit():
                break
    return False


def _baseline(letters: Any, at: int) -> tuple[float, float]:
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    raw.FPDFText_GetCharOrigin(letters, at, x, y)
    raw.FPDFText_GetMatrix(letters, at, matrix)
    return y.value, raw.FPDFText_GetFontSize(letters, at) * abs(matrix.d)


def _with_plumber(data: bytes) -> Any:
    import pdfplumber

    try:
        return pdfplumber.open(io.BytesIO(data))
    except Exception:
        raise ValueError("it is broken: its tables cannot be read; get the file again") from None


def _add_tables(made: Document, page: Any, letters: Any, text: str, offset: int) -> None:
    try:
        tables = [[row.cells for row in table.rows] for table in page.find_tables()]
    except Exception:
        raise ValueError(f"it is broken: the tables of page {page.page_number} cannot be read") from None
    finally:
        page.close()
    tables = [each for each in tables if len(each) > 1 and len(each[0]) > 1]
    top = page.height + page.mediabox[1]
    boxes = ((at, letters.get_charbox(at)) for at in range(len(text)) if tables and not text[at].isspace())
    centres = [(at, (box[0] + box[2]) / 2, top - (box[1] + box[3]) / 2) for at, box in boxes]

    def inside(box: Box) -> Range:
        found = [at for at, x, y in centres if box[0] <= x < box[2] and box[1] <= y < box[3]]
        return (offset + found[0], offset + found[-1] + 1) if found else (offset, offset)

    for number, rows in enumerate(tables, start=1):
        ranges = {box: inside(box) for row in rows for box in row if box}
        lefts, tops = (sorted({box[side] for box in ranges}) for side in (0, 1))
        # A merged cell covers several places of the grid.
        grid = [
            [next((r for b, r in ranges.items() if b[0] <= x < b[2] and b[1] <= y < b[3]), None) for x in lefts]
            for y in tops
        ]
        merged = len(set(grid[0])) < len(grid[0]) and len(grid) > 2
        made.cells += table_cells(number, grid, 1 + merged, None)
