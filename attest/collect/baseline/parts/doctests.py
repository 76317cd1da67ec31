"""Finds Python's doctests, in docstrings and in text files."""

import ast
import codecs
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import accumulate
from typing import NamedTuple

from attest.collect.baseline.parts.layout import decode
from attest.collect.baseline.parts.syntax import Edit, apply_edits, as_part, spliced_part
from attest.collect.baseline.parts.types import ChangedPart, Splice

# As doctest reads it, an example goes on to the next empty line.
_EXAMPLE = re.compile(r"^[ \t]*>>>.*(?:\n[ \t]*\S.*)*", re.MULTILINE)
_Definition = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


class _Docstring(NamedTuple):
    """A docstring's place and its examples. Where there is none, the place is empty and before the first statement."""

    start: int
    end: int
    examples: list[str]


def parse_python(content: bytes) -> ast.Module:
    """Returns a file's syntax tree. Raises ValueError if it is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(content)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(str(error)) from None


def _definitions(node: ast.AST, name: str) -> Iterator[tuple[str, _Definition]]:
    if isinstance(node, _Definition):
        name = f"{name}.{node.name}".lstrip(".") if hasattr(node, "name") else name
        yield name, node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _definitions(child, name)


@lru_cache(maxsize=256)
def _docstrings(content: bytes) -> dict[str, _Docstring]:
    line_starts = [0, *accumulate(map(len, content.splitlines(keepends=True)))]
    if content.startswith(codecs.BOM_UTF8):
        line_starts[0] = len(codecs.BOM_UTF8)
    found: dict[str, _Docstring] = {}
    for name, definition in _definitions(parse_python(content), ""):
        if not definition.body:
            continue
        first = definition.body[0]
        text = ast.get_docstring(definition)
        if text is None:
            line = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])])
            start = end = line_starts[line - 1] + first.col_offset
        else:
            start = line_starts[first.lineno - 1] + first.col_offset
            end = line_starts[(first.end_lineno or 0) - 1] + (first.end_col_offset or 0)
        # A property's setter, or an overload, shares its name with the definition that has the examples.
        if name not in found or not found[name].examples:
            found[name] = _Docstring(start, end, _EXAMPLE.findall(text or ""))
    return found


def _tests_in(content: bytes) -> list[bytes]:
    if b">>>" not in content:
        return []
    return [
        "\n".join([f"# {name or 'the module'}", *docstring.examples]).encode(errors="replace")
        for name, docstring in sorted(_docstrings(content).items())
        if docstring.examples
    ]


def has_examples(content: bytes) -> bool:
    """True for a module that parses, and has a doctest."""
    try:
        return bool(_tests_in(content))
    except (ValueError, RecursionError):
        return False


def _transplant(others: list[bytes], target: bytes, donor: bytes) -> bytes:
    # A definition that the donor lacks may have moved here from another file, and takes its old examples along.
    given = {name: (content, found) for content in (*others, donor) for name, found in _docstrings(content).items()}
    edits = []
    for name, own in _docstrings(target).items():
        content, other = given.get(name, (b"", _Docstring(0, 0, [])))
        if own.examples == other.examples:
            continue
        text = content[other.start : other.end] or b'""'
        if own.start == own.end:
            indent = target[target.rfind(b"\n", 0, own.start) + 1 : own.start]
            text += b"; " if indent.strip() else b"\n" + indent
        edits.append(Edit(own.start, own.end, text))
    return apply_edits(target, edits)


def docstrings_part(path: str, old: bytes | None, new: bytes | None, others: list[bytes]) -> ChangedPart | None:
    """Returns how the examples in a module's docstrings changed, if they did. Raises ValueError if it is not Python.

    `others` are the old versions of the other modules that changed.
    """
    return spliced_part(path, old, new, _tests_in, partial(_transplant, others))


def text_part(path: str, old: bytes | None, new: bytes | None) -> ChangedPart | None:
    """Returns how the examples in a text file changed, if they did. It holds no source, so it goes back whole."""
    old_tests, new_tests = (as_part(map(str.encode, _EXAMPLE.findall(decode(content)))) for content in (old, new))
    return None if old_tests == new_tests else ChangedPart(path, old_tests, new_tests, Splice(old, new))
