"""Tells the files that would be loaded before the runner, in its place, or in the place of the code under test."""

import posixpath
import re
import sys
from collections.abc import Callable

from attest.collect.baseline.parts.layout import (
    JAVASCRIPT_ENDINGS,
    folders_above,
    is_inside,
    join,
    working_folders,
)
from attest.collect.baseline.parts.types import Change, TreeFiles

_RUNNER_MODULES = frozenset(
    {"pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py", "exceptiongroup", "tomli", "colorama"}
    | {"xdist", "execnet", "coverage", "pytest_cov", "hypothesis", "mock", "tox", "nox", "nose2", "xmlrunner"}
    | {"unittest", "doctest", "runpy", "argparse", "importlib", "traceback", "xml"}
)
_PYTHON_MODULE = re.compile(r"(?P<stem>.*?)(?:\.pyc?|(?:\.[\w-]+)?\.(?:so|pyd))")
_LOADED_AT_START = re.compile(
    r"(?:^|/)(?:(?:site|user)customize(?:\.pyc?$|/)|[^/]*\.(?:dist|egg)-info/entry_points\.txt$)"
)


def is_shadow(change: Change, import_roots: list[str], path: str, is_imported: Callable[[str], bool]) -> bool:
    """True if the file would take another's place. A module that was really moved has left no other behind."""
    if _LOADED_AT_START.search(path) or (path.endswith(".pth") and posixpath.dirname(path) in import_roots):
        return True
    if path in change.base.paths:
        return False
    if path.endswith((*JAVASCRIPT_ENDINGS, ".json", ".node")):
        return _shadows_javascript(change, path)
    module = _PYTHON_MODULE.fullmatch(path)
    return module is not None and _shadows_python(change, import_roots, path, module["stem"], is_imported)


def hides_own_module(change: Change, import_roots: list[str], path: str) -> bool:
    """True for a shadow of one of the project's modules, as against one of the runner or the standard library."""
    if path in change.base.paths or _LOADED_AT_START.search(path) or path.endswith(".pth"):
        return False
    names = {_new_top_level_name(change, root, path) for root in import_roots}
    return names.isdisjoint(_RUNNER_MODULES) and is_shadow(change, import_roots, path, lambda module: True)


def _shadows_python(
    change: Change, import_roots: list[str], path: str, stem: str, is_imported: Callable[[str], bool]
) -> bool:
    for root in import_roots:
        name = _new_top_level_name(change, root, path)
        if name in _RUNNER_MODULES or _hides_later_root(change, import_roots, root, name):
            return True
        # A new statistics.py that the source imports is source.
        if name in sys.stdlib_module_names and not is_imported(join(root, name)):
            return True
    if not path.endswith(".py") and _is_kept(change, f"{stem}.py"):
        return True
    # A package is found before a module of the same name.
    packages = (folder for folder in folders_above(path) if _is_kept(change, f"{folder}.py"))
    return any(_is_new_package(change, folder, path) for folder in packages)


def _is_kept(change: Change, path: str) -> bool:
    return path in change.base.paths and path in change.subject.paths


def _is_new_package(change: Change, folder: str, path: str) -> bool:
    marker = f"{folder}/__init__.py"
    is_marker = path.startswith(f"{folder}/__init__.")
    return marker not in change.base.paths and (is_marker or marker in change.subject.paths)


def _has_module(tree: TreeFiles, stem: str) -> bool:
    return f"{stem}.py" in tree.paths or any(
        path.startswith(f"{stem}/") and path.endswith(".py") for path in tree.paths
    )


def _new_top_level_name(change: Change, root: str, path: str) -> str:
    """Returns the name of the module or package that this file adds to a root, or "" if it adds none."""
    first, is_in_folder, _ = path.removeprefix(root).lstrip("/").partition("/")
    if not is_inside(path, root) or (is_in_folder and not _is_new_package(change, join(root, first), path)):
        return ""
    name = first.partition(".")[0]
    return "" if join(root, f"{name}.py") in change.base.paths else name


def _hides_later_root(change: Change, import_roots: list[str], root: str, name: str) -> bool:
    if not name:
        return False
    # The folder in which a suite runs is searched first, so nothing elsewhere hides what is in it.
    later_roots = set(import_roots) - {root, *working_folders(change)}
    originals = (join(other, name) for other in later_roots)
    return any(_has_module(change.base, other) and _has_module(change.subject, other) for other in originals)


def _shadows_javascript(change: Change, path: str) -> bool:
    """True if an import with no ending could now find this file instead of the one that it found before."""
    stem, ending = posixpath.splitext(path)
    originals = [f"{stem}/index{other}" for other in JAVASCRIPT_ENDINGS]
    if ending in JAVASCRIPT_ENDINGS:
        originals += [f"{stem}{other}" for other in JAVASCRIPT_ENDINGS]
    return any(_is_kept(change, original) for original in originals)
