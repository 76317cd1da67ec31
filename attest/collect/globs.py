"""Which files a path or glob names, and which of them a command wrote."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path


def matching(pattern: str, base: Path) -> list[Path]:
    """A file whose very name looks like a glob is taken as itself."""
    if (base / pattern).is_file():
        return [Path(os.path.normpath(base / pattern))]
    found = glob.glob(pattern, root_dir=base, recursive=True, include_hidden=True)
    return sorted({Path(os.path.normpath(base / each)) for each in found if (base / each).is_file()})


def distinct(paths: Sequence[Path]) -> list[Path]:
    """One path for each file, so that a link or an overlapping glob does not count it twice."""
    return list({path.resolve(): path for path in reversed(paths)}.values())[::-1]


class Before:
    """The state of the files that some patterns name, taken before a command runs."""

    def __init__(self, patterns: Sequence[str], base: Path) -> None:
        self._base = base
        self._marks = {path: mark(path) for pattern in patterns for path in matching(pattern, base)}

    def had(self, path: Path) -> bool:
        return path in self._marks

    def split(self, pattern: str, *, dated: bool) -> tuple[list[Path], list[Path]]:
        """The matching files that were written since, and those that were not. A reproducible build keeps its
        files' times; a `dated` file, such as a report, does not, so a `chmod` cannot pass for writing it."""
        fields = 3 if dated else 4
        written: list[Path] = []
        old: list[Path] = []
        for path in matching(pattern, self._base):
            (old if self._marks.get(path, ())[:fields] == mark(path)[:fields] else written).append(path)
        return written, old


def mark(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
