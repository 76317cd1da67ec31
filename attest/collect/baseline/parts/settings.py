"""Splits the TOML, INI and JSON files in which a runner's settings stand beside the project's own."""

import configparser
import copy
import io
import json
import posixpath
import re
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from attest.collect.baseline.parts.commands import SimpleCommand, scripts_called
from attest.collect.baseline.parts.layout import decode
from attest.collect.baseline.parts.types import ChangedPart, Splice

Document = dict[str, Any]
Key = tuple[str, ...]

# The runner's keys in each file. A step is a glob, and a table in a list goes by its `name`.
_RUNNER_KEYS: dict[str, list[Key]] = {
    "pyproject.toml": [
        ("tool", "pytest*"),
        ("tool", "tox"),
        ("tool", "hatch", "envs", "hatch-test"),
        ("project", "entry-points", "pytest11"),
        ("tool", "poetry", "plugins", "pytest11"),
    ],
    "setup.cfg": [("tool:pytest",), ("pytest",), ("tox:tox",), ("testenv*",), ("options.entry_points", "pytest11")],
    "tox.ini": [("pytest",), ("tox",), ("testenv*",)],
    "package.json": [(runner,) for runner in ("jest", "jest-junit", "mocha", "vitest", "babel", "c8", "nyc")],
    "Cargo.toml": [
        ("test",),
        ("package", "autotests"),
        ("profile", "test"),
        *(("lib", switch) for switch in ("test", "doctest", "harness")),
        *((target, "*", switch) for target in ("bin", "example") for switch in ("test", "harness")),
    ],
}
# These hold a suite's command only if the suite is started through that program.
_TASK_KEYS: dict[str, Key] = {
    "hatch": ("tool", "hatch", "envs"),
    "pdm": ("tool", "pdm", "scripts"),
    "poe": ("tool", "poe"),
    "task": ("tool", "taskipy"),
}
SETTINGS_FILES = tuple(_RUNNER_KEYS)


def load_settings(path: str, content: bytes | None) -> Document:
    """Parses a TOML, JSON or INI file, going by its name. Raises ValueError if it is not one."""
    if content is None:
        return {}
    text = decode(content)
    try:
        if path.endswith(".toml"):
            return tomllib.loads(text)
        if path.endswith(".json"):
            return {**json.loads(text)}
        parser = _ini_parser()
        # pytest ends a line wherever `splitlines` does, which is at more characters than configparser would.
        parser.read_file(text.splitlines(), path)
        return {section: dict(parser[section]) for section in parser.sections()}
    except (configparser.Error, TypeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _ini_parser() -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False, default_section="")
    parser.optionxform = str  # type: ignore[assignment]
    return parser


def _dump(path: str, document: Document) -> bytes:
    if path.endswith(".toml"):
        import tomlkit

        return tomlkit.dumps(document).encode()
    if path.endswith(".json"):
        return f"{json.dumps(document, indent=2)}\n".encode()
    parser = _ini_parser()
    parser.read_dict(document)
    text = io.StringIO()
    parser.write(text)
    return text.getvalue().encode()


def _children(value: object) -> Document:
    if isinstance(value, list):
        return {str(table.get("name")): table for table in value if isinstance(table, dict)}
    return value if isinstance(value, dict) else {}


def value_at(document: Document, key: Key) -> Any:
    """Returns the value of a nested key, or None if there is none."""
    value: Any = document
    for step in key:
        value = _children(value).get(step)
    return value


def _expand(value: object, pattern: Key) -> Iterator[Key]:
    """Yields each key of a document that fits the pattern."""
    if not pattern:
        yield ()
        return
    for name, child in _children(value).items():
        if fnmatchcase(name, pattern[0]):
            yield from ((name, *rest) for rest in _expand(child, pattern[1:]))


def _with_values(document: Document, values: dict[Key, Any]) -> Document:
    """Returns a copy of a document with these keys set. None takes a key out."""
    document = copy.deepcopy(document)
    for key, value in values.items():
        table = document
        for step in key[:-1]:
            # What is set below a list's missing table, or below a plain value, goes nowhere.
            children = _children(table)
            table = children.get(step, {}) if value is None else children.setdefault(step, {})
        if value is None:
            _children(table).pop(key[-1], None)
        else:
            _children(table)[key[-1]] = value
    return document


def _runner_keys(name: str, documents: list[Document], commands: list[SimpleCommand]) -> list[Key]:
    patterns = list(_RUNNER_KEYS[name])
    if name == "pyproject.toml":
        patterns += [key for program, key in _TASK_KEYS.items() if any(command.runs([program]) for command in commands)]
    keys = {key for document in documents for pattern in patterns for key in _expand(document, pattern)}
    if name == "package.json":
        scripts = {script for document in documents for script in _children(document.get("scripts"))}
        keys |= {("scripts", script) for script in scripts_called(commands, scripts)}
    return sorted(keys)


def _shown(path: str, values: dict[Key, Any]) -> bytes | None:
    present = {key: value for key, value in values.items() if value is not None}
    return _dump(path, _with_values({}, present)) if present else None


def _spliced(path: str, content: bytes | None, values: dict[Key, Any]) -> bytes | None:
    if content is None and re.search(r"(package\.json|Cargo\.toml)$", path):
        # A runner's settings alone would be a broken package.
        return None
    return _dump(path, _with_values(load_settings(path, content), values))


def settings_part(
    path: str, old_content: bytes | None, new_content: bytes | None, commands: list[SimpleCommand]
) -> ChangedPart | None:
    """Returns how the runner's settings in a shared file changed, if they did. Raises ValueError if it is malformed."""
    name = posixpath.basename(path)
    old, new = load_settings(path, old_content), load_settings(path, new_content)
    keys = _runner_keys(name, [old, new], commands)
    old_values = {key: value_at(old, key) for key in keys}
    new_values = {key: value_at(new, key) for key in keys}
    if old_values == new_values:
        return None
    put_back = dict(old_values)
    if old_content is None:
        # A new package has no old tests, and npm stops at a package that lacks the script.
        put_back |= {key: "true" for key in keys if key[0] == "scripts"}
    splice = Splice(_spliced(path, new_content, put_back), _spliced(path, old_content, new_values))
    return ChangedPart(path, _shown(path, old_values), _shown(path, new_values), splice)
