"""Follows the suites' commands through npm scripts, shell scripts and Makefiles, to all that they run."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import NamedTuple

from attest.collect.baseline.parts.layout import is_in_project, is_installed, join, read_text, working_folders
from attest.collect.baseline.parts.types import Change, TreeFiles

_SCRIPT_RUNNERS = frozenset(
    {"npm", "pnpm", "yarn", "bun", "run-s", "run-p", "npm-run-all", "concurrently", "turbo", "lerna", "nx", "--run"}
)
_SHELLS = ("sh", "bash", "dash", "zsh")
_INTERPRETER = re.compile(r"(?:ba|da|z)?sh|source|\.|python[\d.]*|node|tsx|ts-node|zx")
_TASK_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
}


class SimpleCommand(NamedTuple):
    """One program with its arguments, and the folder in which it runs."""

    folder: str
    words: tuple[str, ...]

    def runs(self, programs: Iterable[str]) -> bool:
        """True if one of these programs is among its words, whatever wraps it."""
        return not set(programs).isdisjoint(map(posixpath.basename, self.words))

    def values_of(self, options: Iterable[str]) -> list[str]:
        """Returns what it gives these options, as `--option VALUE` or as `--option=VALUE`."""
        pairs = [*pairwise(self.words), *(word.partition("=")[::2] for word in self.words)]
        return [value for option, value in pairs if option in options and value]

    def scripts(self) -> list[str]:
        """Returns the paths that it would run as programs, or take its tasks from. They need not exist."""
        words = [word for word in self.words if not re.match(r"\w+=", word)]
        found = [word for word in words[:1] if "/" in word]
        for position, word in enumerate(words):
            program = posixpath.basename(word)
            if program in _TASK_FILES:
                folder = "/".join(self.values_of(["-C", "--directory"]))
                names = self.values_of(["-f", "--file"]) or _TASK_FILES[program]
                found += [posixpath.join(folder, name) for name in names]
            elif _INTERPRETER.fullmatch(program) and (program != "." or position == 0):
                found += _script_among(words[position + 1 :])
        return [join(self.folder, path) for path in found]


def _script_among(arguments: list[str]) -> list[str]:
    """Returns the argument that an interpreter would run, if it is given a file."""
    for argument in arguments:
        if argument in ("-m", "-c"):
            break
        if not argument.startswith("-") and ("." in argument or "/" in argument):
            return [argument]
    return []


def split_script(folder: str, script: str) -> list[SimpleCommand]:
    """Returns the commands in a shell script, as far as they can be told without running it."""
    commands = []
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:
            # A quotation that goes on over several lines.
            tokens = line.split()
        words: list[str] = []
        for token in [*tokens, ";"]:
            if token.strip(";&|()"):
                words.append(token)
            elif words:
                commands.append(SimpleCommand(folder, tuple(words)))
                words = []
    return commands


def npm_scripts(tree: TreeFiles, manifest: str) -> dict[str, str]:
    """Returns the scripts of a package.json. One that npm could not read has none."""
    try:
        scripts = json.loads(read_text(tree, manifest))["scripts"]
        return {name: script for name, script in scripts.items() if isinstance(script, str)}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def scripts_called(commands: Iterable[SimpleCommand], names: Iterable[str]) -> set[str]:
    """Returns those of a package's script names that the commands call, with their `pre` and `post` scripts."""
    words = {
        word.removeprefix("npm:") for command in commands if command.runs(_SCRIPT_RUNNERS) for word in command.words
    }
    if not words.isdisjoint(("t", "tst", "it", "cit")):
        words.add("test")
    words |= {f"{stage}{word}" for word in words for stage in ("pre", "post")}
    # A word such as `--filter *` names packages, and `test:*` names scripts.
    patterns = [word for word in words if word.strip("*")]
    return {name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)}


def reached_commands(change: Change, tree: TreeFiles) -> list[SimpleCommand]:
    """Returns the suites' own commands, and every command that they lead to in this tree."""
    manifests = {join(folder, "package.json") for folder in working_folders(change)}
    manifests |= {path for path in tree.paths if path.endswith("/package.json") and is_in_project(change, path)}
    packages = {posixpath.dirname(path): npm_scripts(tree, path) for path in manifests if not is_installed(path)}

    waiting = [SimpleCommand(join(change.project, suite.dir), suite.argv) for suite in change.suites]
    reached = set()
    while waiting:
        command = waiting.pop()
        if command not in reached:
            reached.add(command)
            waiting.extend(_started_by(command, tree, packages))
    return sorted(reached)


def _started_by(
    command: SimpleCommand, tree: TreeFiles, packages: dict[str, dict[str, str]]
) -> Iterator[SimpleCommand]:
    if command.runs(_SHELLS):
        for option, script in pairwise(command.words):
            if re.fullmatch(r"-[a-z]*c[a-z]*", option):
                yield from split_script(command.folder, script)

    if command.runs(_SCRIPT_RUNNERS):
        for folder, scripts in packages.items():
            for name in scripts_called([command], scripts):
                yield from split_script(folder, scripts[name])

    for path in command.scripts():
        text = read_text(tree, path)
        if command.runs(["make"]):
            yield from _recipes(command, text)
        elif path.endswith(".sh") or re.match(r"#!.*sh\b", text):
            yield from split_script(command.folder, text)


def _recipes(command: SimpleCommand, makefile: str) -> Iterator[SimpleCommand]:
    """Yields what make runs for the targets that the command names."""
    for target, needs, recipe in re.findall(r"^([\w.-]+) *:(?!=)(.*)\n((?:\t.*\n?)*)", makefile, re.MULTILINE):
        if target in command.words:
            yield SimpleCommand(command.folder, ("make", *needs.split()))
            yield from split_script(command.folder, re.sub(r"(?m)^\t[@+-]*", "", recipe))
