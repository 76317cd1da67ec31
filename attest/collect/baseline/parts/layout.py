"""Where things are in a repository: the project's folders, and the folders that hold no work of its own."""

import posixpath
from collections.abc import Iterator

from attest.collect.baseline.parts.types import Change, TreeFiles

JAVASCRIPT_ENDINGS = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "package.json", "Cargo.toml", "go.mod"),
    *("pom.xml", "build.gradle", "build.gradle.kts"),
)
# Programs and compiled copies that a run loads, but that nobody writes by hand.
INSTALLED_FOLDERS = frozenset({"node_modules", "site-packages", "__pycache__", ".venv", ".tox", ".nox"})


def join(*paths: str) -> str:
    """Joins paths into the shortest form, in which the repository's top is ""."""
    joined = posixpath.normpath(posixpath.join(*paths))
    return "" if joined == "." else joined


def is_inside(path: str, folder: str) -> bool:
    """True if the path is the folder, or is somewhere below it."""
    return not folder or path == folder or path.startswith(f"{folder}/")


def folders_above(path: str) -> Iterator[str]:
    """Yields each folder that holds the path, nearest first, and the top last."""
    while path.strip("/"):
        path = posixpath.dirname(path)
        yield path


def working_folders(change: Change) -> list[str]:
    """Returns the project's folder, and each folder in which a suite runs."""
    return sorted({join(change.project), *(join(change.project, suite.dir) for suite in change.suites)})


def is_in_project(change: Change, path: str) -> bool:
    """True if the path is the project's own, and not a sibling's."""
    return any(is_inside(path, folder) for folder in working_folders(change))


def configures_project(change: Change, folder: str) -> bool:
    """True if a runner may read configuration from this folder, which is so inside the project and above it."""
    return any(is_inside(folder, working) or is_inside(working, folder) for working in working_folders(change))


def is_installed(path: str) -> bool:
    """True for a file inside a folder of dependencies or of bytecode."""
    return not INSTALLED_FOLDERS.isdisjoint(path.split("/")[:-1])


def decode(content: bytes | None) -> str:
    """Returns a file as text, with no byte order mark and with plain line ends. No file is no text."""
    return (content or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")


def read_text(tree: TreeFiles, path: str) -> str:
    """Returns the text of a tree's file, or "" if it has no such file."""
    return decode(tree.read(path)) if path in tree.paths else ""
