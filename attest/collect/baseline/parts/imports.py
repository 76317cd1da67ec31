"""Reads which modules a Python, JavaScript or Go file imports, closely enough to tell source from a test's helper."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from attest.collect.baseline.parts.layout import JAVASCRIPT_ENDINGS, folders_above, join, read_text
from attest.collect.baseline.parts.types import TreeFiles

_PYTHON_FROM = re.compile(r"^[ \t]*from +(\.*)([\w.]*) +import +(\([^()]*\)|.*)", re.MULTILINE)
_PYTHON_IMPORT = re.compile(r"^[ \t]*import +([\w.]+)", re.MULTILINE)
_JAVASCRIPT_IMPORT = re.compile(r"""(?:from|import|require)[ (]*["']([^"'\n]+)["']""")
_GO_IMPORT = re.compile(r'^(?:import|\t) ?(?:[\w.]+ )?"(\w[\w-]*\.[^"\n]+)"$', re.MULTILINE)


class Imports:
    """All that some files of a tree import."""

    def __init__(self, tree: TreeFiles, paths: Iterable[str]) -> None:
        self._modules: set[str] = set()
        for path in paths:
            for module in _imported_by(tree, path):
                self._modules.update([without_ending(module), *folders_above(module)])

    def include(self, path: str) -> bool:
        """True if they import this file, or anything in this folder. An import may start at any folder."""
        return not self._modules.isdisjoint(_tails(without_ending(path).removesuffix("/__init__")))


def without_ending(path: str) -> str:
    """Returns the path of a file of code as an import names it."""
    stem, ending = posixpath.splitext(path)
    return stem if ending in (".py", ".go", *JAVASCRIPT_ENDINGS) else path


def _tails(path: str) -> list[str]:
    """Returns "a/b/c", "b/c" and "c" for the first of them."""
    steps = path.split("/")
    return ["/".join(steps[start:]) for start in range(len(steps))]


def _imported_by(tree: TreeFiles, path: str) -> Iterator[str]:
    """Yields each module as a path. That of a relative import starts at the repository's top."""
    folder = posixpath.dirname(path)
    if path.endswith(".py"):
        yield from _python_imports(folder, read_text(tree, path))
    elif path.endswith(".go"):
        for package in _GO_IMPORT.findall(read_text(tree, path)):
            yield from _tails(package)
    elif path.endswith((*JAVASCRIPT_ENDINGS, ".vue", ".svelte")):
        for name in _JAVASCRIPT_IMPORT.findall(read_text(tree, path)):
            # Projects often let `@/`, `~/` or `#` stand for their folder of source.
            yield join(folder, name) if name.startswith(".") else name.lstrip("@~#/")


def _python_imports(folder: str, text: str) -> Iterator[str]:
    for module in _PYTHON_IMPORT.findall(text):
        yield module.replace(".", "/")
    for dots, module, names in _PYTHON_FROM.findall(text):
        start = join(folder, *[".."] * (len(dots) - 1)) if dots else ""
        yield from (join(start, *module.split("."), name) for name in re.findall(r"[\w*]+", names))
