"""Picks the old and new lines to show for a test. They also tell whether a test was renamed or has moved."""

import difflib
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache

from attest.collect.baseline.parts.types import ChangedPart
from attest.collect.suite_run import ReportedTest

_MAX_LINES = 40
_MAX_LINE_LENGTH = 200
# Comparing lines takes quadratic time at worst, and nobody reads a longer file's difference in a verdict.
_MAX_COMPARED_LINES = 5000
# The line that starts a test, in Python, Rust, Go, Java and Kotlin, or in JavaScript.
_TEST_START = re.compile(
    r"""\b(?:def|fn|func|fun|void)\s+(?P<name>\w+)"""
    r"""|\b(?:it|test|specify)\b[\w.]*\(\s*(?P<quote>['"`])(?P<title>.+?)(?P=quote)"""
)


class ChangedLines:
    """The changed parts of the tests, as lines."""

    def __init__(self, parts: Sequence[ChangedPart]) -> None:
        # What was there before goes first, since an added file is seldom what broke an old test.
        self._parts = sorted(parts, key=lambda part: (part.old is None, part.path))
        self._lines = cache(_lines_of)
        self._blocks = cache(_blocks_in)

    def about(self, test: ReportedTest) -> str:
        """Returns how a test's own text changed. If it did not, returns the changes that may bear on it instead."""
        parts = sorted(self._parts, key=lambda part: not _may_hold(part.path, test))
        for part in parts:
            old_blocks = self._blocks_of(test, part.old)
            new_blocks = self._blocks_of(test, part.new)
            changed = [block for block in old_blocks if block not in new_blocks]
            if changed:
                rewritten = [block for block in new_blocks if block not in old_blocks]
                new_home = None if new_blocks else self._new_home(test)
                if new_home is not None:
                    return _shortened(self._moved(test, part.path, changed[0], new_home))
                return _shortened(_difference(part.path, changed[0], rewritten[0] if rewritten else (), _MAX_LINES))
        return _shortened(line for part in parts for line in self._difference_in(part))

    def has_test(self, part: ChangedPart, test: ReportedTest) -> bool:
        """True if a file's new text has a test of this name."""
        return bool(self._blocks_of(test, part.new))

    def whole(self) -> str:
        """Returns the difference in every part."""
        return "\n".join(line for part in self._parts for line in self._difference_in(part))

    def is_renamed(self, old_test: ReportedTest, added: Sequence[ReportedTest]) -> bool:
        """True if one of the `added` tests has the old one's body under another name."""
        old_bodies = {_body(block) for part in self._parts for block in self._blocks_of(old_test, part.old)}
        new_bodies = {
            _body(block)
            for test in added
            if test.result == "passed"
            for part in self._parts
            for block in self._blocks_of(test, part.new)
        }
        return bool(old_bodies & new_bodies - {()})

    def _new_home(self, test: ReportedTest) -> ChangedPart | None:
        """Returns the file that gained a test of this name, if exactly one did."""
        gained = [
            part for part in self._parts if self._blocks_of(test, part.new) and not self._blocks_of(test, part.old)
        ]
        return gained[0] if len(gained) == 1 else None

    def _moved(self, test: ReportedTest, old_path: str, old: Sequence[str], new_home: ChangedPart) -> Iterator[str]:
        """Yields how a test changed as it went to another file. If it did not, yields every other change."""
        heading = f"{old_path}, now in {new_home.path}"
        new = self._blocks_of(test, new_home.new)[0]
        if new != old:
            yield from _difference(heading, old, new, _MAX_LINES)
            return
        yield f"--- {heading}, with the same lines"
        for part in self._parts:
            yield from self._difference_in(part)

    def _blocks_of(self, test: ReportedTest, content: bytes | None) -> list[tuple[str, ...]]:
        """Returns the text of each test in a file that has the longest label which the test's name holds."""
        blocks = self._blocks(self._lines(content))
        labels = [label for label in blocks if label in test.name and _ends_a_name(label, test.name)]
        return blocks[max(labels, key=len)] if labels else []

    def _difference_in(self, part: ChangedPart) -> Iterator[str]:
        if any(content is not None and b"\0" in content for content in (part.old, part.new)):
            yield f"--- {part.path}: a binary file changed"
            return
        lines = list(_difference(part.path, self._lines(part.old), self._lines(part.new), context=2))
        yield from lines or [f"--- {part.path}: changed, though not in any line that can be shown"]


def _lines_of(content: bytes | None) -> tuple[str, ...]:
    return tuple((content or b"").decode("utf-8-sig", errors="replace").splitlines()[:_MAX_COMPARED_LINES])


def _blocks_in(lines: tuple[str, ...]) -> dict[str, list[tuple[str, ...]]]:
    """Returns the text of each function or titled test in a file, by its name or title."""
    blocks: dict[str, list[tuple[str, ...]]] = {}
    for number, line in enumerate(lines):
        start = _TEST_START.search(line[:_MAX_LINE_LENGTH])
        if start:
            block = lines[_first_line(lines, number) : _end_line(lines, number)]
            blocks.setdefault(start["name"] or start["title"], []).append(block)
    return blocks


def _first_line(lines: Sequence[str], start: int) -> int:
    """Returns where a test's decorators or attributes begin. One of them may span several lines."""
    first = start
    for number in reversed(range(start)):
        text = lines[number].strip()
        is_inside = _indent(lines[number]) > _indent(lines[start]) or text.startswith((")", "]"))
        if text.startswith(("@", "#[")):
            first = number
        elif not (text and is_inside):
            break
    return first


def _end_line(lines: Sequence[str], start: int) -> int:
    """Returns where a test ends: before the first line that is not indented further and closes no bracket."""
    end = start + 1
    for number in range(start + 1, len(lines)):
        text = lines[number].strip()
        if not text:
            continue
        depth = _indent(lines[number]) - _indent(lines[start])
        if depth < 0 or (depth == 0 and not text.startswith((")", "]", "}"))):
            break
        end = number + 1
    return end


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _body(block: Sequence[str]) -> tuple[str, ...]:
    """Returns a test's lines with its name or title taken out."""
    return tuple(_TEST_START.sub("", line).strip() for line in block if line.strip())


def _ends_a_name(label: str, name: str) -> bool:
    """True if the label is a whole last part of the name, apart from its parameters or subtests."""
    return re.search(rf"(?<!\w){re.escape(label)}(?:$|[\[(/]| \()", name) is not None


def _may_hold(path: str, test: ReportedTest) -> bool:
    stem = posixpath.basename(path).partition(".")[0]
    return bool(stem) and stem in f"{test.name} {test.file}"


def _difference(path: str, old: Sequence[str], new: Sequence[str], context: int) -> Iterator[str]:
    """Yields the file's name, and then the lines that differ with some around them."""
    lines = list(difflib.unified_diff(old, new, n=context, lineterm=""))
    if lines:
        yield f"--- {path}"
    # The two headers and the first hunk's line numbers say nothing more.
    for line in lines[3:]:
        yield " …" if line.startswith("@@") else line


def _shortened(lines: Iterator[str]) -> str:
    shown: list[str] = []
    for line in lines:
        if len(shown) == _MAX_LINES:
            shown.append(" … and more")
            break
        shown.append(line[:_MAX_LINE_LENGTH])
    return "\n".join(shown)
