"""Looks at the working tree's ignored files: which of them a clean copy needs, and which could have swayed a run."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator

from attest.subjects.git import Repository, split_paths

# Folders of installed dependencies. Without them, hardly any suite starts.
_DEPENDENCIES = (".venv", "venv", "node_modules")
# Folders that only tools write to, and that may be huge.
_CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".gradle")
_BUILD_FOLDERS = ("target", ".attest")
_CODE_OR_SETTINGS = re.compile(r"(?:\.(?:py|pth|go|rs|[cm]?[jt]sx?|java|kt|ini|toml)|\.mocharc\.\w+|\.npmrc)$")


def is_code_or_settings(path: str) -> bool:
    """True for a file that a runner may load, as against one that a test has left behind."""
    return _CODE_OR_SETTINGS.search(path) is not None


class IgnoredFiles:
    """What git ignores in the working tree. Paths start at its top."""

    def __init__(self, repository: Repository) -> None:
        self._top = repository.top
        listing = repository.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        self._paths = dict.fromkeys(path.rstrip("/") for path in split_paths(listing))

    @property
    def dependencies(self) -> list[str]:
        """The folders of installed dependencies, at any depth."""
        return [path for path in self._paths if posixpath.basename(path) in _DEPENDENCIES]

    def is_among_tracked(self, path: str) -> bool:
        """True for a file that is ignored by itself, and not with the whole of its folder."""
        return path in self._paths and posixpath.dirname(path) not in self._paths

    def files(self, kept: Collection[str]) -> Iterator[str]:
        """Yields each ignored file, apart from dependencies, caches, and the paths that a clean copy is given too."""
        passed_over = (*_DEPENDENCIES, *_CACHES, *_BUILD_FOLDERS)
        for path in self._paths:
            # pytest looks into every folder, whatever it is called in other languages.
            if posixpath.basename(path) == "target" and (self._top / path / "conftest.py").is_file():
                yield f"{path}/conftest.py"
            if path in kept or not set(path.split("/")).isdisjoint(passed_over):
                continue
            if not (self._top / path).is_dir():
                yield path
            for folder, subfolders, names in os.walk(self._top / path):
                subfolders[:] = [name for name in subfolders if name not in passed_over]
                yield from (os.path.relpath(os.path.join(folder, name), self._top) for name in names)
