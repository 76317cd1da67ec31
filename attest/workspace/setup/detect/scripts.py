"""Reads the scripts of a package.json: follows `test` through the scripts that it calls, down to single commands."""

import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase

from msgspec import Struct

# A word as the shell splits it, with its quotes left in, or an operator.
_TOKEN = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\&|;<>()`])+|&&|\S""")
_OPERATORS = frozenset("&|<>()`'\"\\")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_SEQUENCERS = ("run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently")
_QUIET = ("-s", "--silent", "--if-present", "-q", "--quiet")
# Scripts that call each other twice over would otherwise take for ever to follow.
_MAX_DEPTH = 8


class Step(Struct, frozen=True):
    """One command that a script comes to.

    Attributes:
        words: Its words as the shell would get them, with their quotes.
        callers: The scripts that lead to it, outermost first.
        is_whole_script: True if the last of them is this command and nothing else.
        is_plain: False if it has pipes or other syntax, so that no argument can be added to it.
    """

    words: tuple[str, ...]
    callers: tuple[str, ...]
    is_whole_script: bool = False
    is_plain: bool = True

    @property
    def text(self) -> str:
        """The command, for a shell."""
        return " ".join(self.words)

    @property
    def chainable_text(self) -> str:
        """The command in a form that `&&` can join to others."""
        return self.text if self.is_plain else f"({self.text})"


def steps_of(scripts: dict[str, str], name: str, callers: tuple[str, ...] = ()) -> Iterator[Step]:
    """Yields the commands that running a script comes to, with those of its `pre` and `post` scripts."""
    for script in (f"pre{name}", name, f"post{name}"):
        if script in scripts and script not in callers:
            yield from _steps_in(scripts, scripts[script], (*callers, script))


def unquoted(word: str) -> str:
    """Returns a word of a plain step without its quotes."""
    return "".join(shlex.split(word))


def _steps_in(scripts: dict[str, str], text: str, callers: tuple[str, ...], added: tuple[str, ...] = ()) -> list[Step]:
    """Returns the steps of one script's text, to which its caller has `added` arguments."""
    tokens = [*_TOKEN.findall(text), *added]
    if _OPERATORS.intersection(tokens) or tokens[:1] in (["if"], ["for"]):
        return [Step((text, *added), callers, is_plain=False)]
    commands: list[list[str]] = [[]]
    for token in tokens:
        if token in ("&&", ";"):
            commands.append([])
        else:
            commands[-1].append(token)
    steps: list[Step] = []
    for index, words in enumerate(commands):
        if words[:1] == ["cd"]:
            # The rest of this script runs in another folder, which must not leak into the steps of its caller.
            rest = " && ".join(" ".join(later) for later in commands[index:] if later)
            return [*steps, Step((rest,), callers, is_plain=False)]
        if not words:
            continue
        called = _called_steps(scripts, words, callers) if len(callers) < _MAX_DEPTH else None
        is_whole = len(commands) == 1 and not added
        steps += [Step(tuple(words), callers, is_whole)] if called is None else called
    return steps


def _called_steps(scripts: dict[str, str], words: list[str], callers: tuple[str, ...]) -> list[Step] | None:
    """Returns the steps of the scripts that a command calls, or None if it calls none."""
    if words[0] in _SEQUENCERS:
        names = _sequenced_scripts(scripts, words[1:])
        return [step for name in names for step in steps_of(scripts, name, callers)] or None
    start = next((index for index, word in enumerate(words) if word in _MANAGERS or word == "node"), None)
    call = None if start is None else _script_call(scripts, words[start:])
    if call is None or call[0] in callers:
        return None
    name, added = call
    steps = [
        *steps_of(scripts, f"pre{name}", callers),
        *_steps_in(scripts, scripts[name], (*callers, name), added),
        *steps_of(scripts, f"post{name}", callers),
    ]
    # Of what stands before the call, variables matter to the tests. A wrapper such as `nyc` only measures them.
    variables = tuple(word for word in words[:start] if _ASSIGNMENT.match(word))
    if not variables:
        return steps
    return [Step((*variables, *step.words), step.callers, is_plain=step.is_plain) for step in steps]


def _script_call(scripts: dict[str, str], words: list[str]) -> tuple[str, tuple[str, ...]] | None:
    """Returns the script that a command such as `npm run unit -- --bail` calls, and the arguments that it adds."""
    program, *rest = (word for word in words if word not in _QUIET)
    if rest[:1] in (["run"], ["run-script"], ["--run"]):
        rest = rest[1:]
    elif program in ("node", "bun") or (program == "npm" and rest[:1] != ["test"]):
        return None
    if not rest or unquoted(rest[0]) not in scripts:
        return None
    name, *added = rest
    if added[:1] == ["--"]:
        return unquoted(name), tuple(added[1:])
    is_for_npm = program == "npm" and any(word.startswith("-") for word in added)
    return None if is_for_npm else (unquoted(name), tuple(added))


def _sequenced_scripts(scripts: dict[str, str], words: list[str]) -> list[str]:
    """Returns the scripts that the arguments of `run-s` or its like name, or none if one of them is something else."""
    names = []
    for word in map(unquoted, words):
        pattern = re.sub(r"^(?:npm|pnpm|yarn)(?::| run | )", "", word)
        matching = [
            name
            for name in scripts
            if fnmatchcase(name, pattern) and ("**" in pattern or name.count(":") == pattern.count(":"))
        ]
        if not matching and not word.startswith("-"):
            return []
        names += matching
    return names
