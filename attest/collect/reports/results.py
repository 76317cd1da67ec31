"""Lists the tests of a report, in the same form whichever format it has."""

import re
from collections import Counter
from pathlib import Path

from attest.collect.redact import without_colours
from attest.collect.suite_run import ReportedTest

MAX_MESSAGE_LENGTH = 2000

# How Python and Java print an object that has no text of its own, as a test's parameter may be.
_MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-f]{6,16}(?=>)|(?<=[\w;])@[0-9a-f]{5,8}(?![\w.])")


class MessageStart:
    """Gathers the start of a test's message from pieces of text, and drops the rest."""

    __slots__ = ("text",)

    def __init__(self) -> None:
        self.text = ""

    def add(self, piece: str) -> None:
        """Appends as much of the piece as there is room for."""
        self.text += piece[: MAX_MESSAGE_LENGTH - len(self.text)]


class ResultList:
    """Fills a list of tests, and takes out of each name whatever differs between two runs of the same tests."""

    def __init__(self, tests: list[ReportedTest], directory: Path | None) -> None:
        self._tests = tests
        self._uses_of_name: Counter[str] = Counter()
        places = {directory.absolute(), directory.resolve()} if directory else set()
        # The longest first, since one may end with the other, as /private/tmp does with /tmp.
        self._prefixes = sorted((f"{place}/" for place in places), key=len, reverse=True)

    def append(self, test: ReportedTest) -> None:
        """Lists one test."""
        name = _MEMORY_ADDRESS.sub("", self._portable(test.name))
        self._uses_of_name[name] += 1
        if self._uses_of_name[name] > 1:
            name = f"{name} #{self._uses_of_name[name]}"
        message = "" if test.result == "passed" else self._portable(test.message).strip()[:MAX_MESSAGE_LENGTH]
        file = self._portable(test.file) if test.file else None
        self._tests.append(ReportedTest(name, test.result, message, file, test.is_group))

    def _portable(self, text: str) -> str:
        text = without_colours(text)
        for prefix in self._prefixes:
            text = text.replace(f"file://{prefix}", "").replace(prefix, "")
        return text
