"""Tells test files and the runners' configuration files by their usual names."""

import posixpath
import re
from functools import cached_property

from attest.collect.baseline.parts.layout import MANIFESTS, configures_project, folders_above, join, working_folders
from attest.collect.baseline.parts.types import Change

_JS = r"\.(?:[cm]?[jt]s|[jt]sx)"
_HELPERS = r"test[-_]?(?:[uU]til|[hH]elper|[sS]upport|[sS]etup)s?"
_PYTHON_TEST = r"test_.*\.py|.*_tests?\.py|tests\.py|conftest\.py"
_JAVASCRIPT_TEST = rf".*[._-]test{_JS}|.*[._]spec{_JS}|.*\.(?:test|spec)-d\.ts|test-.*{_JS}"
# A Go test lies beside its source, so unlike these it says nothing about its folder.
_TEST_OF_A_FOLDER = re.compile(f"{_PYTHON_TEST}|{_JAVASCRIPT_TEST}|.*Spec{_JS}")
_TEST_FILE = re.compile(
    rf"{_PYTHON_TEST}|{_JAVASCRIPT_TEST}|.*_test\.go|tests\.rs|{_HELPERS}(?:\.py|\.go|{_JS})"
    r"|.*\.(?:snap|snapshot|ambr|golden)|.*\.approved\.\w+"
)
# Deeper down these are often a library's own tools for testing, such as werkzeug/test.py.
_TEST_FILE_AT_A_TOP = re.compile(rf"(?:run_?)?tests?(?:\.py|{_JS})|test[A-Z].*\.py")
_TEST_FOLDER = re.compile(
    rf"tests|__(?:tests?|snapshots|mocks|fixtures|image_snapshots|file_snapshots)__|{_HELPERS}"
    r"|test[-_]?(?:data|fixtures|files)|(?:unit|integration|functional|e2e)[-_]?tests"
)
_SOURCE_SET_OF_TESTS = re.compile(r"test|it|testFixtures|[a-z]\w*Test")
_MAYBE_TEST_FOLDERS = ("test", "testing", "spec", "specs", "e2e")
_MAYBE_DATA_FOLDERS = ("fixtures", "fixture", "golden", "goldens", "snapshots", "cassettes")

_CONFIGURATION = re.compile(
    r"(?:(?P<folder>.*?)/)??(?:"
    r"\.?pytest\.(?:ini|toml)|conftest\.py|tox\.toml|toxfile\.py|noxfile\.py|\.?unittest\.cfg"
    rf"|(?:jest|vitest)[.-](?:[\w-]+\.)*(?:config|setup|workspace|projects|preset)(?:\.[\w-]+)*(?:{_JS}|\.json)"
    rf"|setup(?:Tests|Jest|Vitest){_JS}|\.mocharc(?:\.\w+)?|\.(?:nyc|c8)rc(?:\.\w+)?|(?:nyc|ava)\.config{_JS}"
    r"|\.env\.test(?:\.local)?|node\.config\.json|\.npmrc|\.yarnrc(?:\.yml)?|\.yarn/(?:releases|plugins)/.*"
    r"|\.cargo/config(?:\.toml)?|\.config/nextest\.toml|go\.work"
    r"|junit-platform\.properties|testng\.xml|\.mvn/.*|mvnw|gradlew|gradle/wrapper/.*"
    r")"
)


def is_configuration(change: Change, path: str) -> bool:
    """True for a file that only configures a runner, in the project or in a folder above it."""
    match = _CONFIGURATION.fullmatch(path)
    return match is not None and configures_project(change, match["folder"] or "")


class UsualNames:
    """Tells test files by name. Where a name is also used for source, what lies around it decides."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._working_folders = working_folders(change)

    def is_test(self, path: str) -> bool:
        """True for a test, a helper, a fixture, a golden file or a snapshot of the project."""
        # The folders above the project say nothing: a project may itself lie in one that is called `tests`.
        folders = []
        for folder in folders_above(path):
            if folder == join(self._change.project):
                break
            folders.append(folder)

        for folder in reversed(folders):
            if f"/{folder}".endswith("/src/main"):
                return False
            if self._is_test_folder(folder, path):
                return True

        folder, name = posixpath.split(path)
        return bool(_TEST_FILE.fullmatch(name) or (_TEST_FILE_AT_A_TOP.fullmatch(name) and self._is_top(folder)))

    def _is_test_folder(self, folder: str, path: str) -> bool:
        parent, name = posixpath.split(folder)
        if path.endswith(".rs") and "src" in parent.split("/"):
            # Whether any other Rust module is for tests is said where it is declared.
            return name == "tests"
        if _TEST_FOLDER.fullmatch(name):
            return True
        if posixpath.basename(parent) == "src" and _SOURCE_SET_OF_TESTS.fullmatch(name):
            return name == "test" or path.removeprefix(f"{folder}/").startswith(("java/", "kotlin/", "resources/"))
        if name in _MAYBE_TEST_FOLDERS:
            return (name == "test" and self._is_top(parent)) or folder in self._folders_with_tests
        if name in _MAYBE_DATA_FOLDERS and not path.endswith((".py", ".go")):
            return self._is_top(parent) or parent in self._folders_beside_tests
        return False

    def _is_top(self, folder: str) -> bool:
        """True for the folder of the project, of a suite, or of one package in a workspace."""
        if folder in self._working_folders:
            return True
        trees = (self._change.base, self._change.subject)
        return any(join(folder, manifest) in tree.paths for tree in trees for manifest in MANIFESTS)

    @cached_property
    def _folders_with_tests(self) -> set[str]:
        """The folders with a test somewhere below. A new test does not turn an old folder of source into one."""
        base_paths = self._change.base.paths
        old_folders = {folder for path in base_paths for folder in folders_above(path)}
        found = set()
        for path in (*base_paths, *self._change.paths):
            if _TEST_OF_A_FOLDER.fullmatch(posixpath.basename(path)):
                above = set(folders_above(path))
                found |= above if path in base_paths else above - old_folders
        return found

    @cached_property
    def _folders_beside_tests(self) -> set[str]:
        paths = map(posixpath.split, self._change.base.paths)
        return {folder for folder, name in paths if _TEST_FILE.fullmatch(name)}
