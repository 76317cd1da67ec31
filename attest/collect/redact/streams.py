"""Cuts a long text into pieces that can be redacted one by one."""

from collections.abc import Iterable, Iterator

from attest.collect.redact.names import has_keyword
from attest.collect.redact.private_keys import MAX_KEY_BLOCK

# How many lines at the end of a piece are held back, in case the value of a name on them is still to come.
_MAX_HELD_LINES = 8
_MAX_HELD_LINE_LENGTH = 200


def whole_lines(chunks: Iterable[str]) -> Iterator[str]:
    """Yields the same text, cut only at a line's end and never inside a key, so that each piece can be redacted."""
    held: list[str] = []
    for chunk in chunks:
        held.append(chunk)
        if "\n" in chunk:
            text = "".join(held)
            cut = _last_safe_cut(text)
            held = [text[cut:]]
            yield text[:cut]
    yield "".join(held)


def _last_safe_cut(text: str) -> int:
    """Returns the position after the last whole line, or before a name or a PEM block that may still be open there."""
    cut = text.rfind("\n") + 1
    for _ in range(_MAX_HELD_LINES):
        start = text.rfind("\n", 0, max(0, cut - 1)) + 1
        if cut - start > _MAX_HELD_LINE_LENGTH or not has_keyword(text[start:cut].lower()):
            break
        cut = start
    block_start = text.rfind("-----BEGIN ", max(0, cut - MAX_KEY_BLOCK), cut)
    if block_start >= 0 and text.find("-----END ", block_start, cut) < 0:
        return text.rfind("\n", 0, block_start) + 1
    return cut
