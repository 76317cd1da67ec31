"""What reports of coverage say, before their files are found in the tree."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

# Whether each line that can run did run, by its number.
LineHits = dict[int, bool]


class ReportedFile(Struct, frozen=True):
    """A source file as one report names it.

    Attributes:
        naming: How `name` is meant: as a path, as Go's import path, or as a path from a root of Java's packages.
        report_folder: Where the report lies.
        roots: The folders from which the report says that its paths start.
    """

    name: str
    naming: Literal["path", "import", "package"]
    report_folder: Path
    roots: tuple[str, ...] = ()


class Coverage:
    """The lines of every file in the reports so far."""

    def __init__(self) -> None:
        self.files: dict[ReportedFile, LineHits] = {}

    def lines_of(self, file: ReportedFile) -> LineHits:
        """Returns the lines of a file, for a reader to add to."""
        return self.files.setdefault(file, {})

    def problems(self) -> list[str]:
        """Returns each reason why these reports refute. How much is enough is for a condition to say."""
        return [] if any(self.files.values()) else ["the coverage report measures no line"]


def mark(lines: LineHits, number: int, *, ran: bool) -> None:
    """Notes one measurement of a line. It is covered if any measurement says that it ran."""
    lines[number] = ran or lines.get(number, False)
