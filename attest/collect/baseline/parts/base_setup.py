"""What the base's commands and configuration say about its tests, such as the scripts and plugins that they load."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from attest.collect.baseline.parts.commands import SimpleCommand, reached_commands, split_script
from attest.collect.baseline.parts.doctests import parse_python
from attest.collect.baseline.parts.layout import (
    JAVASCRIPT_ENDINGS,
    configures_project,
    is_in_project,
    is_installed,
    join,
    read_text,
    working_folders,
)
from attest.collect.baseline.parts.settings import Document, load_settings, value_at
from attest.collect.baseline.parts.syntax import descendants, field_text, parse_javascript
from attest.collect.baseline.parts.types import Change

_PYTEST_FILES = re.compile(r"\.?pytest\.(?:ini|toml)|pyproject\.toml|tox\.ini|setup\.cfg")
_PYTEST_TABLES = [("pytest",), ("tool:pytest",), ("tool", "pytest"), ("tool", "pytest", "ini_options")]
_JAVASCRIPT_FILES = re.compile(r"(?:jest|vitest|vite)\..*config.*|vitest\.workspace\..*|\.mocharc.*|package\.json")
_LOADING_KEYS = (
    *("setupFiles", "setupFilesAfterEnv", "globalSetup", "globalTeardown", "testEnvironment", "environment"),
    *("runner", "testRunner", "testSequencer", "testResultsProcessor", "reporter", "reporters", "preset"),
    *("resolver", "transform", "snapshotSerializers", "snapshotResolver", "require", "file"),
)
_LOADING_OPTIONS = (
    *(f"--{key}" for key in _LOADING_KEYS),
    *("-r", "-c", "--config", "--config-file", "--import", "--loader", "--test-reporter", "--env-file"),
    *("--test-global-setup", "--init-script", "--settings"),
)
_RUNNERS = ("pytest", "py.test", "jest", "vitest", "mocha", "_mocha", "node", "tsx", "tox", "mvn", "mvnw", "gradlew")
_TOOLING = re.compile(
    r"(?:^|[/._-])(?:(?:run)?tests?|specs?|checks?|run|ci|scripts?|tools|hack|manage|(?:gnu)?makefile|justfile|taskfile)"
    r"(?:[/._-]|$)|\.mk$",
    re.IGNORECASE,
)


def _words(value: object) -> list[str]:
    """Returns a setting of pytest as words, whether it is written as a list or as one text."""
    if isinstance(value, list):
        value = " ".join(map(str, value))
    return [word for command in split_script("", str(value or "")) for word in command.words]


class BaseSetup:
    """Reads the base's setup when first asked. The subject has no say, or it could call its source a test or not."""

    def __init__(self, change: Change) -> None:
        self._change = change
        self._base = change.base

    @cached_property
    def commands(self) -> list[SimpleCommand]:
        """Every command that the suites reach, with the options that pytest's configuration adds."""
        added = [SimpleCommand(folder, ("pytest", *_words(table.get("addopts")))) for folder, table in self._pytest]
        return [*reached_commands(self._change, self._base), *added]

    @cached_property
    def import_roots(self) -> list[str]:
        """The folders from which Python imports top-level modules."""
        roots = {join(folder, below) for folder in working_folders(self._change) for below in (".", "src")}
        roots = {root for root in roots if not (root.endswith("src") and f"{root}/__init__.py" in self._base.paths)}
        roots |= {join(folder, root) for folder, table in self._pytest for root in _words(table.get("pythonpath"))}
        variables = [SimpleCommand(join(self._change.project, run.dir), run.env or ()) for run in self._change.suites]
        for command in (*self.commands, *variables):
            for value in command.values_of(["PYTHONPATH"]):
                roots |= {join(command.folder, root) for root in value.split(":")}
        return sorted(roots)

    @cached_property
    def test_globs(self) -> list[str]:
        """The names that pytest is told to collect, but for those that would take in every module."""
        globs = [glob for _, table in self._pytest for glob in _words(table.get("python_files"))]
        return [glob for glob in globs if glob not in ("*.py", "*", "__init__.py", "", ".")]

    @cached_property
    def loaded_files(self) -> set[str]:
        """The scripts that start the tests, and the setup files, plugins and configuration that the runners load."""
        found = set(self._javascript_setup_files())
        for command in self.commands:
            found.update(path for path in command.scripts() if self._is_tooling(path))
            if command.runs(_RUNNERS):
                for value in command.values_of(_LOADING_OPTIONS):
                    found.update(_javascript_candidates(command.folder, value))
        for plugin in self._pytest_plugins():
            stems = [join(root, plugin.replace(".", "/")) for root in self.import_roots]
            found.update(f"{stem}{ending}" for stem in stems for ending in (".py", "/__init__.py"))
        return found

    @cached_property
    def runs_doctests(self) -> bool:
        """True if a command asks for doctests, or a test module loads them."""
        if any("doctest" in word for command in self.commands for word in command.words):
            return True
        modules = (path for path in self._base.paths if re.search(r"test[^/]*\.py$", path))
        texts = (read_text(self._base, path) for path in modules if is_in_project(self._change, path))
        return any(re.search(r"Doc(?:Test|File)Suite|doctest\.test(?:mod|file)|Sybil\(", text) for text in texts)

    def _is_tooling(self, script: str) -> bool:
        """False for a program that a suite starts in order to try it, such as bin/cli.js."""
        if _TOOLING.search(script.removeprefix(f"{self._change.project}/")):
            return True
        suites = (SimpleCommand(join(self._change.project, run.dir), run.argv) for run in self._change.suites)
        is_the_command = any(script in suite.scripts() for suite in suites)
        return is_the_command and not script.endswith((".py", *JAVASCRIPT_ENDINGS))

    def _files_named(self, pattern: re.Pattern[str]) -> Iterator[tuple[str, str]]:
        """Yields the folder and the path of each such file that could configure the project."""
        for path in self._base.paths:
            folder, _, name = path.rpartition("/")
            if pattern.fullmatch(name) and not is_installed(path) and configures_project(self._change, folder):
                yield folder, path

    @cached_property
    def _pytest(self) -> list[tuple[str, Document]]:
        """Each table of pytest's settings, with its folder."""
        tables = []
        for folder, path in self._files_named(_PYTEST_FILES):
            # pytest cannot take a plugin from a file that it cannot read either.
            with suppress(ValueError):
                document = load_settings(path, self._base.read(path))
                tables += [(folder, value_at(document, key)) for key in _PYTEST_TABLES]
        return [(folder, table) for folder, table in tables if isinstance(table, dict)]

    def _pytest_plugins(self) -> Iterator[str]:
        for command in self.commands:
            if command.runs(["pytest", "py.test"]):
                yield from command.values_of(["-p"])
                yield from (word[2:] for word in command.words if re.match(r"-p\w", word))
        for suite in self._change.suites:
            for value in SimpleCommand("", suite.env or ()).values_of(["PYTEST_PLUGINS"]):
                yield from value.split(",")
        for _, path in self._files_named(re.compile(r"conftest\.py")):
            with suppress(ValueError):
                yield from _plugins_of_conftest(self._base.read(path) or b"")

    def _javascript_setup_files(self) -> Iterator[str]:
        for folder, path in self._files_named(_JAVASCRIPT_FILES):
            for name in _loaded_by(path, read_text(self._base, path)):
                yield from _javascript_candidates(folder, name.replace("<rootDir>", "."))


def _javascript_candidates(folder: str, name: str) -> list[str]:
    """Returns the files that Node could take a name for."""
    if "." not in name and "/" not in name:
        # A package, or one of the runner's own, such as the reporter `json`.
        return []
    path = join(folder, name)
    return [path, *(f"{path}{index}{ending}" for index in ("", "/index") for ending in JAVASCRIPT_ENDINGS)]


def _plugins_of_conftest(content: bytes) -> Iterator[str]:
    if b"pytest_plugins" not in content:
        return
    for statement in parse_python(content).body:
        if isinstance(statement, ast.Assign) and ast.unparse(statement.targets[0]) == "pytest_plugins":
            yield from (str(node.value) for node in ast.walk(statement.value) if isinstance(node, ast.Constant))


def _loaded_by(path: str, text: str) -> Iterator[str]:
    """Yields the names that a JavaScript runner's configuration gives to its settings that load a file."""
    import yaml

    if path.endswith("package.json"):
        with suppress(ValueError):
            document = load_settings(path, text.encode())
            yield from _loaded_by("runners.json", json.dumps([document.get(name) for name in ("jest", "mocha")]))
    elif path.endswith((".yml", ".yaml")):
        with suppress(yaml.YAMLError, ValueError):
            yield from _loaded_by("mocharc.json", json.dumps([yaml.safe_load(text)], default=str, skipkeys=True))
    elif any(key in text for key in _LOADING_KEYS):
        for node in descendants(parse_javascript(path, text.encode())):
            if node.type == "pair" and field_text(node, "key").strip("'\"") in _LOADING_KEYS:
                strings = (inner for inner in descendants(node.named_children[-1]) if inner.type == "string_fragment")
                yield from ((string.text or b"").decode() for string in strings)
