"""Finds vitest's tests inside source files: the blocks `if (import.meta.vitest) { … }`."""

from functools import partial

from attest.collect.baseline.parts.syntax import Edit, apply_edits, field_text, parse_javascript, spliced_part
from attest.collect.baseline.parts.types import ChangedPart


def in_source_part(path: str, old: bytes | None, new: bytes | None) -> ChangedPart | None:
    """Returns how the blocks of tests in a source file changed, if they did."""
    return spliced_part(path, old, new, partial(_tests_in, path), partial(_transplant, path))


def _blocks(path: str, content: bytes) -> list[tuple[int, int]]:
    if b"import.meta.vitest" not in content:
        return []
    statements = parse_javascript(path, content).named_children
    guarded = (node for node in statements if field_text(node, "condition") == "(import.meta.vitest)")
    # What stands under `else` is source.
    return [node.byte_range for node in guarded if not field_text(node, "alternative")]


def _tests_in(path: str, content: bytes) -> list[bytes]:
    return [content[start:end] for start, end in _blocks(path, content)]


def _transplant(path: str, target: bytes, donor: bytes) -> bytes:
    source = apply_edits(target, [Edit(start, end) for start, end in _blocks(path, target)])
    return b"\n".join([source, *_tests_in(path, donor)])
