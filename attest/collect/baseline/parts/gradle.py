"""Splits a Gradle build script into the statements that configure its tests and the rest."""

import re
from functools import partial
from typing import NamedTuple

from attest.collect.baseline.parts.syntax import Edit, apply_edits, spliced_part, without_comments
from attest.collect.baseline.parts.types import ChangedPart

_ABOUT_TESTS = re.compile(
    r"""(?:project\.)?(?:tasks\.|sourceSets\.)?(?:test|testing)\s*[.{]"""
    r"""|(?:project\.)?tasks\b[^{]*(?:["']test["']|[<(]\s*(?:[\w.]+\.)?Test\b)"""
    r"""|(?:withType|named|getByName)\b[^{]*(?:["']test["']|[<(]\s*Test\b)"""
    r"""|val\s+test\s+by\b|gradle\.startParameter\.excludedTaskNames"""
)


class _Script(NamedTuple):
    """A script's statements about tests, each with the blocks around it, and where each other block ends."""

    statements: list[tuple[tuple[str, ...], int, int]]
    block_ends: dict[tuple[str, ...], int]


def _read(language: str, content: bytes) -> _Script:
    # In Latin-1 a character's position is its byte's.
    text = content.decode("latin-1")
    code = without_comments(language, text, keep_strings=False)
    script = _Script([], {(): len(content)})
    blocks: list[str] = []
    position = 0
    while statement := re.compile(r"[^\s;{}][^\n;{}]*\{?|[{}]").search(code, position):
        start, position = statement.span()
        if statement[0] == "}":
            script.block_ends.setdefault(tuple(blocks), start)
            blocks = blocks[:-1]
        elif _ABOUT_TESTS.match(text[start:position]):
            position = _end_of_statement(code, start)
            script.statements.append((tuple(blocks), start, position))
        elif statement[0].endswith("{"):
            blocks.append("".join(text[start:position].split()))
    return script


def _end_of_statement(code: str, start: int) -> int:
    depth = 0
    for mark in re.compile(r"[\n;(){}\[\]]").finditer(code, start):
        depth += (mark[0] in "({[") - (mark[0] in ")}]")
        if depth < 0 or (depth == 0 and mark[0] in "\n;"):
            return mark.start()
    return len(code)


def _tests_in(language: str, content: bytes) -> list[bytes]:
    return [
        " ".join([*blocks, ""]).encode("latin-1") + re.sub(rb"\n\s+", b"\n  ", content[start:end])
        for blocks, start, end in _read(language, content).statements
    ]


def _transplant(language: str, target: bytes, donor: bytes) -> bytes:
    script = _read(language, target)
    edits = [Edit(start, end) for _, start, end in script.statements]
    for blocks, start, end in _read(language, donor).statements:
        if blocks in script.block_ends:
            place = script.block_ends[blocks]
            edits.append(Edit(place, place, b"\n" + donor[start:end] + b"\n"))
        else:
            # The block around it is gone, so only the whole of the other script is known to work.
            return donor
    return apply_edits(target, edits)


def gradle_part(path: str, old: bytes | None, new: bytes | None) -> ChangedPart | None:
    """Returns how the script's configuration of its tests changed, if it did."""
    language = "kotlin" if path.endswith(".kts") else "groovy"
    return spliced_part(path, old, new, partial(_tests_in, language), partial(_transplant, language))
