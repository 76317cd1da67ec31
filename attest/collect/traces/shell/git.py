"""Git's ways to spell a command: its global options, its aliases, and the subcommands that run others."""

import re
import shlex
from itertools import pairwise

from attest.model.statements.trajectory import UNKNOWN, WILDCARD

_OPTIONS_WITH_VALUE = (
    *("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--super-prefix", "--config-env", "--attr-source"),
    "--shallow-file",
)


def plain_form(words: list[str], assignments: list[str]) -> tuple[list[str], list[str]]:
    """Returns a git command with its subcommand second, and the shell texts that it has git run."""
    program, *arguments = words
    aliases: dict[str, str] = {}
    if any(re.match(r"(?is)GIT_CONFIG_(KEY_\d+|PARAMETERS)=.*alias\.", assignment) for assignment in assignments):
        return [program, UNKNOWN], []
    arguments = _after_global_options(arguments, aliases)
    if UNKNOWN in aliases:
        return [program, UNKNOWN], []
    meaning = aliases.pop(arguments[0].lower(), None) if arguments else None
    if meaning is None:
        return [program, *arguments], _scripts(arguments)
    # One alias may lead to another.
    script = f"git {UNKNOWN}" if aliases else f"{_alias_as_script(meaning)} {shlex.join(arguments[1:])}"
    # Git ignores an alias that has the name of one of its own commands, so both readings count.
    return [program, *arguments], [script]


def _after_global_options(arguments: list[str], aliases: dict[str, str]) -> list[str]:
    """Returns the arguments from the subcommand on, and adds the aliases that the options define."""
    position = 0
    while position < len(arguments) and arguments[position].startswith("-"):
        option, has_value, value = arguments[position].partition("=")
        position += 1
        if option in _OPTIONS_WITH_VALUE and not has_value:
            value = "".join(arguments[position : position + 1])
            position += 1
        if option in ("-c", "--config-env"):
            key, _, meaning = value.partition("=")
            if UNKNOWN in key or WILDCARD in key:
                aliases[UNKNOWN] = UNKNOWN
            elif key.lower().startswith("alias."):
                aliases[key.lower().removeprefix("alias.")] = meaning if option == "-c" else UNKNOWN
        elif UNKNOWN in option:
            return [UNKNOWN]
    return arguments[position:]


def _alias_as_script(meaning: str) -> str:
    return meaning[1:] if meaning.startswith("!") else f"git {meaning}"


def _scripts(arguments: list[str]) -> list[str]:
    pairs = list(pairwise(arguments))
    match arguments:
        case ["config", *_]:
            # A later call could use the alias unseen, so to define it counts as using it.
            return [_alias_as_script(meaning) for key, meaning in pairs if key.lower().startswith("alias.")]
        case ["rebase", *options]:
            joined = [re.sub("^(--exec=|-x)", "", word) for word in options if re.match("--exec=|-x.", word)]
            return [*joined, *(script for option, script in pairs if option in ("-x", "--exec"))]
        case ["bisect", "run", *command]:
            return [shlex.join(command)]
        case ["submodule", *rest] if "foreach" in rest:
            command = rest[rest.index("foreach") + 1 :]
            return [" ".join(word for word in command if word not in ("--recursive", "--quiet"))]
    return []
