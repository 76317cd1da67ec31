"""Decides which files belong to the tests as a whole."""

import posixpath
import re
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from attest.collect.baseline.parts.base_setup import BaseSetup
from attest.collect.baseline.parts.layout import (
    configures_project,
    folders_above,
    is_in_project,
    is_inside,
    is_installed,
    join,
    read_text,
)
from attest.collect.baseline.parts.names import UsualNames, is_configuration
from attest.collect.baseline.parts.rust_modules import is_module_of_tests
from attest.collect.baseline.parts.settings import SETTINGS_FILES
from attest.collect.baseline.parts.shadows import hides_own_module, is_shadow
from attest.collect.baseline.parts.types import Change


class WholeFiles:
    """Tells test files, the runners' own files and shadows from everything else."""

    def __init__(self, change: Change, setup: BaseSetup) -> None:
        self._change = change
        self._setup = setup
        self._names = UsualNames(change)
        # One matcher each, since git itself would not let `!` take a file out of a folder that is matched.
        self._patterns = [
            (not pattern.startswith("!"), GitIgnoreSpec.from_lines([pattern.removeprefix("!")]))
            for pattern in reversed(change.patterns)
        ]

    def includes(self, path: str) -> bool:
        """True if the whole of this file is to be put back."""
        change = self._change
        in_project = is_in_project(change, path)
        if is_installed(path):
            # Node looks for packages in every folder above the project too.
            return in_project or configures_project(change, f"/{path}".partition("/node_modules/")[0].lstrip("/"))
        if in_project and is_shadow(change, self._setup.import_roots, path, self._names.is_imported):
            return True
        stated = self._stated_by_contract(path)
        if stated is not None:
            return stated
        if is_configuration(change, path) or self._is_loaded(path):
            return True
        return in_project and (self._names.is_test(path) or self._is_declared_a_test(path))

    def stands_in_for_source(self, path: str) -> bool:
        """True for a new file that the product now loads in place of one of its own."""
        if is_installed(path) or not hides_own_module(self._change, self._setup.import_roots, path):
            return False
        is_of_runner = is_configuration(self._change, path) or self._is_loaded(path)
        return not (is_of_runner or self._stated_by_contract(path) or self._names.is_test(path))

    def _stated_by_contract(self, path: str) -> bool | None:
        project = join(self._change.project)
        if not is_inside(path, project):
            return None
        relative = path.removeprefix(project).lstrip("/")
        return next((is_test for is_test, matcher in self._patterns if matcher.match_file(relative)), None)

    def _is_loaded(self, path: str) -> bool:
        # `pytest -c pyproject.toml` does not make the rest of that file the runner's.
        is_loaded = path in self._setup.loaded_files and posixpath.basename(path) not in SETTINGS_FILES
        return is_loaded and not self._names.is_imported(path)

    def _is_declared_a_test(self, path: str) -> bool:
        """True for a file with no usual name that the code or the configuration around it makes one of the tests."""
        base = self._change.base
        tree = base if path in base.paths else self._change.subject
        if path.endswith(".py"):
            is_collected = any(PurePosixPath(path).match(glob) for glob in self._setup.test_globs)
            return is_collected and not self._names.is_imported(path)
        if path.endswith(".rs"):
            return is_module_of_tests(tree, path)
        if path.endswith(".go"):
            # A helper that takes the test as an argument, and that no other module can import.
            is_helper = "/internal/" in f"/{path}" and re.search(r"\btesting\.TB?\b", read_text(tree, path))
            return bool(is_helper) and not self._names.is_imported(posixpath.dirname(path))
        if path.endswith(".md"):
            crate_roots = (read_text(base, join(folder, "src/lib.rs")) for folder in folders_above(path))
            included = re.compile(rf'doc\s*=\s*include_str!\("[^"]*{re.escape(posixpath.basename(path))}"')
            return any(map(included.search, crate_roots))
        return False
