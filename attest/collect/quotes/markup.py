"""Plain text, HTML, and Markdown by way of HTML. What a reader would not see, or sees struck out, is left out."""

import html
import re
from typing import Any

from attest.collect.quotes.document import RAISED, Document, Note, Range, marked_notes, table_cells

_UNSEEN = ("script", "style", "template", "head", "noscript", "del", "s", "strike", "svg", "iframe")
_INLINE = "a abbr b bdi bdo cite code data dfn em font i ins kbd label mark q samp small span strong sub sup time"
_INLINE += " tt u var wbr"
_HIDING = r"(?i)display\s*:\s*none|visibility\s*:\s*hidden|line-through"
_MAX_SPAN = 100


def read_plain(text: str) -> Document:
    starts = [0, *(each.end() for each in re.finditer("\n", text))]
    return Document(
        text, lines=[(at, n) for n, at in enumerate(starts, start=1)], notes=marked_notes(text, 0, len(text))
    )


def read_markdown(text: str) -> Document:
    from markdown_it import MarkdownIt

    # Neither front matter nor footnotes are in CommonMark. Each line stays where it is.
    text = re.sub(r"(?s)\A---\n.*?\n---\n", lambda found: "\n" * found[0].count("\n"), text)
    text = re.sub(
        r"(?m)^\[\^([^\]\s]+)\]: *(.*(?:\n {2,}\S.*)*)",
        lambda m: f'<span id="note-{html.escape(m[1])}">{m[2]}</span>',
        text,
    )
    text = re.sub(r"\[\^([^\]\s]+)\]", lambda found: f'<sup><a href="#note-{html.escape(found[1])}">*</a></sup>', text)
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = parser.parse(text)
    line = 1
    for token in tokens:
        line = token.map[0] + 1 + (token.type == "fence") if token.map else line
        if token.nesting == 1 or token.type in ("fence", "code_block"):
            token.attrSet("data-line", str(line))
    return read_html(parser.renderer.render(tokens, parser.options, {}), own_lines=False)


def read_html(text: str, *, own_lines: bool = True) -> Document:
    """Raises ValueError."""
    from lxml import etree

    parser = etree.HTMLParser(encoding="utf-8", no_network=True, remove_comments=True, remove_pis=True)
    root = etree.fromstring(text.encode(), parser) if text.strip() else None
    if fatal := next(iter(parser.error_log.filter_from_fatals()), None):
        raise ValueError(fatal.message)
    return Document("") if root is None else _Page(root, own_lines).document()


class _Page:
    def __init__(self, root: Any, own_lines: bool) -> None:
        self._own_lines = own_lines
        self._ids = {each.get("id"): each for each in root.iter() if each.get("id")}
        self._parts: list[str] = []
        self._size, self._line, self._tables = 0, 1, 0
        self._ranges: dict[Any, Range] = {}
        self._made = Document("")
        self._walk(root)

    def document(self) -> Document:
        self._made.text = text = "".join(self._parts)
        self._made.notes += marked_notes(text, 0, len(text))
        self._made.headings.sort()
        return self._made

    def _add(self, text: str | None, *, counted: bool = True) -> None:
        for piece in (text or "").splitlines(keepends=True):
            if counted and (not self._made.lines or self._made.lines[-1][1] != self._line):
                self._made.lines.append((self._size, self._line))
            self._parts.append(piece)
            self._size += len(piece)
            self._line += counted and piece.endswith("\n")

    def _walk(self, element: Any) -> None:
        tag = element.tag
        if tag in _UNSEEN or element.get("hidden") is not None or re.search(_HIDING, element.get("style") or ""):
            return
        if (note := self._note_of(element)) is not None:
            self._made.notes.append(Note(self._size, self._size, note))
            return
        line = str(element.sourceline if self._own_lines else element.get("data-line"))
        self._line = int(line) if line.isdecimal() else self._line
        gap = "" if tag in _INLINE.split() else "\n" if tag == "br" else "\n\n"
        self._add(gap, counted=False)
        start, first = self._size, len(self._parts)
        self._add((element.text or "").translate(RAISED) if tag == "sup" else element.text)
        for child in element:
            self._walk(child)
            self._add(child.tail)
        self._ranges[element] = start, self._size
        if tag in ("h1", "h2", "h3", "h4", "h5", "h6"):
            self._made.headings.append((start, " ".join("".join(self._parts[first:]).split())))
        elif tag == "table":
            self._table(element)
        self._add(gap if tag != "br" else "", counted=False)

    def _note_of(self, element: Any) -> str | None:
        link = element if element.tag == "a" else element.find("a") if element.tag == "sup" else None
        if link is None or not link.get("href", "").startswith("#"):
            return None
        is_mark = element.tag == "sup" or link.find("sup") is not None or "noteref" in link.get("role", "")
        target = self._ids.get(link.get("href")[1:])
        if not is_mark or target is None:
            return None
        # An anchor may stand before its note, and not round it.
        holder = (
            target if len("".join(target.itertext()).strip()) > 4 or target.getparent() is None else target.getparent()
        )
        return "".join(holder.itertext()).strip("↩\ufe0e^ \n")[:1000]

    def _table(self, table: Any) -> None:
        rows = [each for each in table.xpath("tr | */tr") if each in self._ranges]
        places: dict[tuple[int, int], Range] = {}
        for r, row in enumerate(rows):
            c = 0
            for cell in (each for each in row.xpath("td | th") if each in self._ranges):
                while (r, c) in places:
                    c += 1
                down, across = (
                    min(int(n), _MAX_SPAN) if (n := cell.get(key, "1")).isdecimal() else 1
                    for key in ("rowspan", "colspan")
                )
                places |= {(r + y, c + x): self._ranges[cell] for y in range(down or 1) for x in range(across or 1)}
        width = 1 + max((c for _, c in places), default=0)
        grid = [[places.get((r, c)) for c in range(width)] for r in range(len(rows))]
        header_rows = next(
            (r for r, row in enumerate(rows) if row.find("td") is not None and row.getparent().tag != "thead"), 1
        )
        self._tables += 1
        self._made.cells += table_cells(self._tables, grid, header_rows or 1, self._ranges.get(table.find("caption")))
