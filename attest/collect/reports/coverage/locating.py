"""Finds the files that reports of coverage name, among the paths of the tree.

To take one file for another would lend it coverage. So a name that could mean several files means none.
"""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from attest.collect.reports.coverage.measured import ReportedFile

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")
_INSTALLED = re.compile(r"/(?:site-packages|dist-packages|node_modules|\.cargo|pkg/mod)/")
_GO_MODULE = re.compile(r'(?m)^[ \t]*module\s+"?(?P<path>[^\s"]+)')
_MAX_PATH_LENGTH = 4096


class FileLocator:
    """Knows the tree's `paths`, the `top` at which it lay while the tests ran, and the `directory` that they ran in."""

    def __init__(self, paths: Collection[str], top: Path, directory: Path) -> None:
        self._paths = paths
        self._top = top
        self._prefixes = {f"{str(place).rstrip('/')}/" for place in (top.absolute(), top.resolve())}
        # As a path of the tree, in which the top is ".".
        self.directory = self._in_tree(directory)

    def locate(self, files: Iterable[ReportedFile]) -> dict[ReportedFile, str]:
        """Returns the path of each file that can be found."""
        found: dict[ReportedFile, set[str]] = {}
        foreign: dict[ReportedFile, dict[str, str]] = {}
        for file in files:
            if len(file.name) > _MAX_PATH_LENGTH:
                continue
            if file.naming == "package":
                found[file] = self._by_package(file)
            elif file.naming == "import" and (path := self._by_module(file.name)):
                found[file] = {path}
            else:
                names = _full_names(file)
                found[file] = {path for name in names if (path := self._by_path(name, file.report_folder))}
                foreign[file] = {} if found[file] else dict(self._by_foreign_root(names))
        located = {file: paths.pop() for file, paths in found.items() if len(paths) == 1}
        # Where the report shows the tree at its own place, a path elsewhere is another file.
        native_folders = {file.report_folder for file in located}
        return located | _under_one_root(
            {file: roots for file, roots in foreign.items() if file.report_folder not in native_folders}
        )

    def _by_path(self, name: str, report_folder: Path) -> str | None:
        if _ABSOLUTE.match(name):
            candidates = [name.removeprefix(prefix) for prefix in self._prefixes if name.startswith(prefix)]
        else:
            candidates = [_joined(start, name) for start in self._starts(report_folder)]
        return next((path for path in candidates if path in self._paths), None)

    def _starts(self, report_folder: Path) -> list[str]:
        """Returns where a relative path may start. Each package of a workspace keeps its report inside itself."""
        inner = PurePosixPath(posixpath.relpath(self._in_tree(report_folder), self.directory))
        above_report = [] if ".." in inner.parts else [inner, *inner.parents]
        return [*(_joined(self.directory, str(folder)) for folder in above_report), self.directory, "."]

    def _by_foreign_root(self, names: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Yields each place at which the tree may have lain on another machine, with the file that is then meant."""
        for name in names:
            is_foreign = _ABSOLUTE.match(name) and not name.startswith(tuple(self._prefixes))
            if not is_foreign or _INSTALLED.search(name):
                continue
            for slash in re.finditer("/", name):
                for start in dict.fromkeys((self.directory, ".")):
                    path = _joined(start, name[slash.end() :])
                    if path in self._paths:
                        yield f"{name[: slash.end()]}\0{start}", path

    def _by_module(self, name: str) -> str | None:
        for module, folder in self._go_modules:
            path = _joined(folder, name.removeprefix(f"{module}/"))
            if name.startswith(f"{module}/") and path in self._paths:
                return path
        return None

    def _by_package(self, file: ReportedFile) -> set[str]:
        """Two modules may have the same class. Then it is the one that lies nearest to the report."""
        namesakes = self._paths_by_name.get(posixpath.basename(file.name), ())
        report = self._in_tree(file.report_folder)
        nearness = {
            path: len(posixpath.commonpath([path, report]))
            for path in namesakes
            if f"/{path}".endswith(f"/{file.name}")
        }
        nearest = max(nearness.values(), default=0)
        return {path for path, shared in nearness.items() if shared == nearest}

    @cached_property
    def _go_modules(self) -> list[tuple[str, str]]:
        """Each module's import path and folder. The longest path comes first, since modules may nest."""
        modules = []
        for path in self._paths_by_name.get("go.mod", ()):
            file = self._top / path
            declared = _GO_MODULE.search(file.read_text("utf-8-sig", "replace")) if file.is_file() else None
            if declared:
                modules.append((declared["path"], posixpath.dirname(path)))
        return sorted(modules, key=lambda module: (-len(module[0]), len(module[1])))

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        by_name = defaultdict(list)
        for path in self._paths:
            by_name[posixpath.basename(path)].append(path)
        return by_name

    def _in_tree(self, folder: Path) -> str:
        return os.path.relpath(folder.resolve(), self._top.resolve())


def _full_names(file: ReportedFile) -> set[str]:
    name = file.name.replace("\\", "/").removeprefix("file://")
    if file.naming == "import" and name.startswith("_/"):
        # This is how Go names a package that is in no module.
        name = name[1:]
    roots = () if _ABSOLUTE.match(name) else file.roots
    return {_joined(root.replace("\\", "/"), name) for root in roots or ("",)}


def _under_one_root(foreign: dict[ReportedFile, dict[str, str]]) -> dict[ReportedFile, str]:
    """Takes the tree to have lain at the one place that explains most of a folder's reports, or else the highest."""
    votes: defaultdict[Path, Counter[str]] = defaultdict(Counter)
    for file, paths_by_root in foreign.items():
        votes[file.report_folder].update(paths_by_root.keys())
    best = {
        folder: min((-count, len(root), root) for root, count in counts.items())[2]
        for folder, counts in votes.items()
        if counts
    }
    return {
        file: paths_by_root[best[file.report_folder]]
        for file, paths_by_root in foreign.items()
        if best.get(file.report_folder) in paths_by_root
    }


def _joined(start: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(start, path))
