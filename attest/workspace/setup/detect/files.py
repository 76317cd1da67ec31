"""The files of a project, as git sees them. Every path is from the project's folder, which is itself "."."""

import json
import os
import posixpath
import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from attest.subjects.git import Repository, split_paths

# What is installed or built. It is passed over even where git does not ignore it yet.
_NOT_THE_PROJECTS = frozenset(
    [".git", ".attest", "node_modules", ".venv", "venv", ".tox", ".nox", "site-packages", "__pycache__", ".yarn"]
)
_MAX_BYTES = 1 << 20


class ProjectFiles:
    """Lists and reads a project's files. One that is absent or unreadable reads as empty.

    Unless `may_run` is set, no interpreter or environment manager is asked about them.
    """

    def __init__(self, root: Path, repository: Repository | None, *, may_run: bool) -> None:
        self.may_run = may_run
        self.root = root
        self.repository = repository
        listed = _walk(root) if repository is None else self._ask_git("--cached", "--others")
        self.paths = sorted({path for path in listed if _is_the_projects(path)})
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in self.paths:
            self._by_name[posixpath.basename(path)].append(path)
        self._all = frozenset(self.paths)

    def __contains__(self, path: str) -> bool:
        return path in self._all

    @cached_property
    def ignored(self) -> list[str]:
        """The paths that git ignores. A folder that is ignored whole is listed once, and ends in a slash."""
        return [] if self.repository is None else self._ask_git("--others", "--ignored", "--directory")

    def folders_with(self, *names: str) -> list[str]:
        """Returns the folders that hold a file of one of these names, each before those inside it."""
        folders = {folder_of(path) for name in names for path in self._by_name.get(name, ())}
        return sorted(folders, key=lambda folder: (folder != ".", folder.split("/")))

    def inside(self, folder: str) -> list[str]:
        """Returns the files at any depth in a folder."""
        return [path for path in self.paths if is_inside(path, folder)]

    def text(self, path: str) -> str:
        """Returns the first megabyte of a file, with plain line ends and no byte order mark."""
        file = self.root / path
        try:
            if not file.is_file():
                return ""
            with file.open(encoding="utf-8-sig", errors="replace") as stream:
                return stream.read(_MAX_BYTES)
        except OSError:
            return ""

    def toml(self, path: str) -> dict[str, Any]:
        """Returns a TOML file's table, which is empty if the file is broken."""
        try:
            return tomllib.loads(self.text(path))
        except (ValueError, RecursionError):
            return {}

    def json(self, path: str) -> dict[str, Any] | None:
        """Returns a JSON file's object, or None if it holds none."""
        try:
            value = json.loads(self.text(path))
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None

    def _ask_git(self, *options: str) -> list[str]:
        assert self.repository is not None
        folder = self.root.relative_to(self.repository.top).as_posix()
        listing = self.repository.git("-C", folder, "ls-files", "-z", "--exclude-standard", *options)
        return split_paths(listing)


def _is_the_projects(path: str) -> bool:
    # A name that cannot be printed cannot be written into a contract either.
    return path.isprintable() and _NOT_THE_PROJECTS.isdisjoint(path.split("/")[:-1])


def _walk(root: Path) -> list[str]:
    paths = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in _NOT_THE_PROJECTS]
        relative = os.path.relpath(folder, root)
        paths += [join(relative, name) for name in names]
    return paths


def join(folder: str, *names: str) -> str:
    """Returns the shortest form of a path in `folder`."""
    return posixpath.normpath(posixpath.join(folder, *names))


def folder_of(path: str) -> str:
    """Returns the folder that holds a path."""
    return posixpath.dirname(path) or "."


def is_inside(path: str, folder: str) -> bool:
    """True if the path is that folder, or lies in it."""
    return folder in (".", path) or path.startswith(f"{folder}/")


def is_inside_any(path: str, folders: Iterable[str]) -> bool:
    """True if the path is one of the folders, or lies in one."""
    return any(is_inside(path, folder) for folder in folders)


def outside(paths: Iterable[str], folders: Collection[str]) -> list[str]:
    """Returns the paths that lie in none of the folders."""
    return [path for path in paths if not is_inside_any(path, folders)]


def has_name(path: str, names: Iterable[str]) -> bool:
    """True if the file's name fits one of these patterns, such as `test_*.py`."""
    return any(fnmatchcase(posixpath.basename(path), name) for name in names)


def relative(path: str, folder: str) -> str:
    """Returns the way from `folder` to `path`."""
    return posixpath.relpath(f"/{path}", f"/{folder}")


def upwards(folder: str) -> list[str]:
    """Returns a folder and all those above it, up to the project's."""
    folders = [folder]
    while folders[-1] != ".":
        folders.append(folder_of(folders[-1]))
    return folders


def group_by_owner(paths: Iterable[str], folders: Collection[str]) -> dict[str, list[str]]:
    """Gives each path to the nearest of `folders` above it. One that has none is left out."""
    groups: dict[str, list[str]] = {folder: [] for folder in folders}
    for path in paths:
        owner = next((folder for folder in upwards(folder_of(path)) if folder in groups), None)
        if owner is not None:
            groups[owner].append(path)
    return groups


def anchored(path: str) -> str:
    """Returns the .gitignore pattern for exactly this path."""
    return "/" + re.sub(r"[][*?\\]| $", r"\\\g<0>", path)


def lookup(table: object, *keys: str) -> Any:
    """Returns the value under these keys of nested tables, or None."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def strings(value: object) -> list[str]:
    """Returns the strings of a setting that is one string or a list."""
    values = value if isinstance(value, list) else [value]
    return [text for text in values if isinstance(text, str)]
