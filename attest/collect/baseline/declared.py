"""Reads which tests Go and JavaScript files declare, where no earlier run has listed them.

Source can end the process with status 0 before a test has its result, and both `go test` and Node call that a pass.
"""

import posixpath
import re
from collections.abc import Sequence

from attest.collect.baseline.parts.layout import JAVASCRIPT_ENDINGS, folders_above, join, read_text
from attest.collect.baseline.parts.syntax import without_comments
from attest.collect.baseline.parts.types import TreeFiles
from attest.collect.suite_run import ReportedTest

_GO_TEST = re.compile(r"^func (Test\w*)\(\w+ \*testing\.T\)", re.MULTILINE)
_GO_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.MULTILINE)
# Only a title that is written out in full, with nothing to escape.
_TITLE = r"""(?:it|test)\(\s*["'`] *([^"'`$\\\n]+?) *["'`]\s*,"""
_JAVASCRIPT_TEST = re.compile(rf"\b{_TITLE}")
_UNCONDITIONAL_TEST = re.compile(rf"^{_TITLE}", re.MULTILINE)


def has_run(tree: TreeFiles, group: ReportedTest, names: Sequence[str]) -> bool:
    """True if `names` has a test that the group's files declare, and each that they declare unconditionally.

    It is also true if they spell out none.
    """
    file = group.file or group.name
    if file.endswith(JAVASCRIPT_ENDINGS):
        texts = (read_text(tree, path) for path in tree.paths if f"/{path}".endswith(f"/{file}"))
        codes = [without_comments("typescript", text) for text in texts]
        # In a workspace, several packages may have a file of that name.
        return not codes or any(_has_javascript_run(code, names) for code in codes)
    return _has_go_run(tree, group.name, names)


def has_file_run(path: str, text: str, names: Sequence[str]) -> bool:
    """True unless a Go or JavaScript file surely declares a test that is not among `names`."""
    if path.endswith(JAVASCRIPT_ENDINGS):
        return _has_javascript_run(without_comments("typescript", text), names)
    if not path.endswith("_test.go") or "//go:build" in text:
        return True
    return {name.rpartition("::")[2].partition("/")[0] for name in names}.issuperset(_GO_TEST.findall(text))


def _has_go_run(tree: TreeFiles, package: str, names: Sequence[str]) -> bool:
    paths = (path for path in tree.paths if path.endswith("_test.go") and _go_package(tree, path) == package)
    # A file with a build constraint may never be compiled.
    texts = (text for text in (read_text(tree, path) for path in paths) if "//go:build" not in text)
    declared = {f"{package}::{name}" for text in texts for name in _GO_TEST.findall(text)}
    return not declared or any(name.startswith(tuple(declared)) for name in names)


def _has_javascript_run(code: str, names: Sequence[str]) -> bool:
    titles = set(_JAVASCRIPT_TEST.findall(code))
    found = {title for title in titles if any(title in name for name in names)}
    return not titles or (bool(found) and found.issuperset(_UNCONDITIONAL_TEST.findall(code)))


def _go_package(tree: TreeFiles, path: str) -> str | None:
    """Returns the import path of a file's package."""
    for folder in folders_above(path):
        if module := _GO_MODULE.search(read_text(tree, join(folder, "go.mod"))):
            return join(module[1], posixpath.relpath(posixpath.dirname(path) or ".", folder or "."))
    return None
