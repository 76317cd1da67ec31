"""Tells test files and the runners' configuration files by their usual names.

Source that is taken for a test is put back, and what was broken in it goes unseen. So where a name is also used for
source, such as `testing/` or `ab_test.py`, it counts only if the product does not import it.
"""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache

from attest.collect.baseline.parts.imports import Imports, without_ending
from attest.collect.baseline.parts.layout import (
    MANIFESTS,
    configures_project,
    folders_above,
    is_inside,
    is_installed,
    join,
    read_text,
    working_folders,
)
from attest.collect.baseline.parts.types import Change, TreeFiles

_JS = r"\.(?:[cm]?[jt]s|[jt]sx)"
_CERTAIN_FILE = re.compile(
    rf"conftest\.py|.*\.test(?:{_JS}|\.json)|.*\.(?:test|spec)-d\.ts|.*_test\.go|tests\.rs"
    r"|.*\.(?:snap|snapshot|ambr|golden)|.*\.approved\.\w+"
)
_EXPECTED_OUTPUT = re.compile(
    r"\.expected$|(?:^|[._-])(?:expected|golden)(?:[._-].*)?\.(?:json|txt|out|csv|tsv|ya?ml|xml|html)$"
)
# What the runners collect.
_COLLECTED_FILE = re.compile(rf"test_.*\.py|.*_tests?\.py|.*[._-](?:test|spec){_JS}|.*[a-z]Spec{_JS}|test-.*{_JS}")
_HOLDS_TESTS = re.compile(r"^[ \t]*(?:(?:async )?def test|(?:describe|it|test)[(.])", re.MULTILINE)
_HELPER = re.compile(r"testing|_?test[-_]?(?:[uU]til|[hH]elper|[sS]upport|[sS]etup|[lL]ib)s?")

_CERTAIN_FOLDER = re.compile(
    r"__(?:tests?|snapshots|mocks|(?:test)?fixtures|image_snapshots|file_snapshots)__|test[-_]?(?:data|fixtures|files)"
)
_FOLDER_OF_TESTS = re.compile(r"tests?|(?:unit|integration|functional|e2e)[-_]?tests")
_FOLDER_OF_TESTS_AT_A_TOP = re.compile(r"testing|specs?|e2e|\w+[-_]tests")
_FOLDERS_OF_DATA = ("fixtures", "fixture", "golden", "goldens", "snapshots", "cassettes")
_JVM_TESTS = re.compile(r"(?:^|/)src/(?:test|it|testFixtures|[a-z]\w*Test)/(?:java|kotlin|groovy|scala|resources)/")

# Code whose imports say nothing about what the product needs.
_NOT_AN_IMPORTER = re.compile(
    r"(?:^|[/._-])(?:conf)?(?:tests?|testing|test(?:util|helper|data)s?|specs?|e2e|fixtures?|mocks?|stories)[/._-]"
    r"|(?:^|/)(?:docs?|examples?|bench\w*|scripts|vendor)/|(?:^|/)(?:jest|vitest|vite)\.|(?:^|/)setupTests\.",
    re.IGNORECASE,
)

_CONFIGURATION = re.compile(
    r"(?:(?P<folder>.*?)/)??(?:"
    r"\.?pytest\.(?:ini|toml)|conftest\.py|tox\.toml|toxfile\.py|noxfile\.py"
    rf"|(?:jest|vitest)[.-](?:[\w-]+\.)*(?:config|setup|workspace|projects|preset)(?:\.[\w-]+)*(?:{_JS}|\.json)"
    # An alias or a plugin of Vite or Babel can replace any module, so no part of their files is only source.
    rf"|(?:vite|babel)\.config(?:{_JS}|\.json)|\.babelrc(?:\.\w+)?"
    rf"|setup(?:Tests|Jest|Vitest){_JS}|\.mocharc(?:\.\w+)?|\.(?:nyc|c8)rc(?:\.\w+)?|nyc\.config{_JS}"
    r"|\.env\.test(?:\.local)?|node\.config\.json|\.npmrc|\.yarnrc(?:\.yml)?|\.yarn/(?:releases|plugins)/.*"
    r"|\.cargo/config(?:\.toml)?|\.config/nextest\.toml"
    r"|junit-platform\.properties|testng\.xml|META-INF/services/org\.(?:junit|testng)\..*"
    r"|\.mvn/.*|mvnw|gradlew|gradle/wrapper/.*"
    r")"
)


def is_collected(path: str) -> bool:
    """True for a file that is named as the tests which a runner collects are, and not as its helpers or data."""
    return path.endswith("_test.go") or _COLLECTED_FILE.fullmatch(posixpath.basename(path)) is not None


def is_configuration(change: Change, path: str) -> bool:
    """True for a file that configures a runner, in the project or in a folder above it."""
    match = _CONFIGURATION.fullmatch(path)
    return match is not None and configures_project(change, match["folder"] or "")


class UsualNames:
    """Tells test files by name. Where a name is also used for source, what lies around it decides."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._project = join(change.project)
        self._working_folders = working_folders(change)

    def is_test(self, path: str) -> bool:
        """True for a test, a helper, a fixture, a golden file or a snapshot of the project."""
        if _JVM_TESTS.search(path.removeprefix(f"{self._project}/")):
            return True
        # The folders above the project say nothing: a project may itself lie in one that is called `tests`.
        outside = {self._project, *folders_above(self._project)}
        for folder in sorted(set(folders_above(path)) - outside):
            if f"/{folder}".endswith("/src/main") and not path.endswith((".js", ".ts")):
                return False
            if self._is_test_folder(folder, path):
                return True
        return self._is_test_file(path)

    def is_imported(self, path: str) -> bool:
        """True if the product imports this file or folder. For what the base had, the subject has no say."""
        if path in self._change.base.paths or path in self._old_folders:
            return _imports_of_base(self._change.base, self._project).include(path)
        return self._new_imports.include(path)

    def is_newly_imported(self, path: str) -> bool:
        """True if a file of the product that changed imports this one."""
        return self._new_imports.include(path)

    def may_be_product(self, path: str) -> bool:
        """True if the product imports this file in either tree, or a test is named after it."""
        return self.is_newly_imported(path) or not self._only_tests_need(path)

    def _is_test_file(self, path: str) -> bool:
        name = posixpath.basename(path)
        stem = without_ending(name)
        if _CERTAIN_FILE.fullmatch(name):
            return True
        if _EXPECTED_OUTPUT.search(name) and path in self._change.base.paths:
            return True
        if _COLLECTED_FILE.fullmatch(name):
            return self._holds_tests(path) or self._only_tests_need(path)
        # Any other Go file is compiled into its package, whatever it is called.
        is_module = stem != name and not name.endswith(".go")
        if is_module and (_HELPER.fullmatch(stem) or stem in ("test", "tests", "runtests")):
            return self._only_tests_need(path)
        if name.startswith("test") and name.endswith(".py"):
            # unittest imports every such file, so a new one could sway it even with no test inside.
            is_new = path not in self._change.base.paths
            return (is_new or self._holds_tests(path)) and not self.is_imported(path)
        return False

    def _is_test_folder(self, folder: str, path: str) -> bool:
        parent, name = posixpath.split(folder)
        if path.endswith(".rs") and "src" in parent.split("/"):
            # Whether any other Rust module is for tests is said where it is declared.
            return name == "tests"
        if _CERTAIN_FOLDER.fullmatch(name):
            return True
        if _FOLDER_OF_TESTS.fullmatch(name) and self._is_top(parent):
            return True
        if self._is_top(folder):
            # A package of its own, such as packages/testing.
            return False
        if _FOLDER_OF_TESTS.fullmatch(name):
            return folder in self._folders_with_tests or self._only_tests_need(folder)
        if _FOLDER_OF_TESTS_AT_A_TOP.fullmatch(name) and self._is_top(parent) and folder in self._folders_with_tests:
            return not self.is_imported(folder)
        return self._may_serve_tests(folder) and self._only_tests_need(folder)

    def _may_serve_tests(self, folder: str) -> bool:
        """True for a folder that is named like one of helpers or of data, and has no tests of its own."""
        parent, name = posixpath.split(folder)
        is_data = name in _FOLDERS_OF_DATA and (self._is_top(parent) or parent in self._folders_beside_tests)
        return bool(is_data or _HELPER.fullmatch(name)) and folder not in self._folders_with_tests

    def _holds_tests(self, path: str) -> bool:
        return _HOLDS_TESTS.search(read_text(self._change.base, path)) is not None

    def _only_tests_need(self, path: str) -> bool:
        """True unless the product imports it, or a test is named after it, as test_testing.py is after testing.py."""
        return without_ending(posixpath.basename(path)) not in self._tested_names and not self.is_imported(path)

    def _is_top(self, folder: str) -> bool:
        """True for the folder of the project, of a suite, or of one package in a workspace."""
        has_manifest = any(join(folder, manifest) in self._change.base.paths for manifest in MANIFESTS)
        return has_manifest or folder in self._working_folders

    @cached_property
    def _new_imports(self) -> Imports:
        return Imports(self._change.subject, _importers(self._change.paths, self._project))

    @cached_property
    def _old_folders(self) -> set[str]:
        return _with_folders_above(map(posixpath.dirname, self._change.base.paths))

    @cached_property
    def _old_tests(self) -> list[str]:
        return _named_like_tests(self._change.base.paths)

    @cached_property
    def _tested_names(self) -> set[str]:
        stems = (without_ending(posixpath.basename(path)) for path in self._old_tests)
        return {re.sub(r"^test_|[._-](?:test|spec)$", "", stem, count=1) for stem in stems}

    @cached_property
    def _folders_beside_tests(self) -> set[str]:
        return set(map(posixpath.dirname, self._old_tests))

    @cached_property
    def _folders_with_tests(self) -> set[str]:
        """The folders with a test somewhere below. A new test does not change what an old folder is."""
        new = _with_folders_above(map(posixpath.dirname, _named_like_tests(self._change.paths)))
        return _with_folders_above(self._folders_beside_tests) | (new - self._old_folders)


def _named_like_tests(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if path.endswith("_test.go") or _COLLECTED_FILE.fullmatch(posixpath.basename(path))]


def _with_folders_above(folders: Iterable[str]) -> set[str]:
    return {above for folder in set(folders) for above in (folder, *folders_above(folder))}


def _importers(paths: Iterable[str], project: str) -> list[str]:
    own = (path for path in paths if not is_installed(path))
    return [path for path in own if not _NOT_AN_IMPORTER.search(path.removeprefix(f"{project}/"))]


@lru_cache(maxsize=1)
def _imports_of_base(base: TreeFiles, project: str) -> Imports:
    """Reads all the project's source, so the answer is kept for the next question about the same tree."""
    return Imports(base, _importers((path for path in base.paths if is_inside(path, project)), project))
