"""Starts an agent program with attest's hooks, without a change to the project or to the user's settings."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from attest.agents.programs import PROGRAMS
from attest.agents.programs.base import AgentProgram, HookProblem

# Programs that run the one that they are given, and the words of their own that may come first.
_RUNNERS = frozenset(("node", "bun", "npx", "bunx", "pnpx", "npm", "pnpm", "yarn", "env", "nice", "nohup", "timeout"))
_RUNNERS_WORD = r"-.*|\w+=.*|exec|dlx|x|[\d.]+[smhd]?"
_RUNNERS_FLAGS_WITH_VALUE = ("-p", "--package", "-r", "--require", "--import", "-u", "--unset", "--prefix")


class AgentLaunch(Struct, frozen=True):
    """How to start a program so that its hooks load.

    `agent` is its dialect's name, or None for a program that has no hooks. `variables` add to its environment.
    `settings` are the files and folders that decide whether the hooks load, which it must not be able to change.
    `writable` are the folders in the scratch folder that it needs to write to. `problems` may keep the hooks away.
    """

    argv: list[str]
    agent: str | None = None
    variables: dict[str, str] = {}
    settings: list[Path] = []
    writable: list[Path] = []
    problems: list[HookProblem] = []


def with_hooks(argv: Sequence[str], environment: Mapping[str, str], root: Path, scratch: Path) -> AgentLaunch:
    """Returns how to start `argv` in the project at `root`. It may write files in `scratch`, and nowhere else.

    `environment` is the program's, with the supervisor's address. Raises `bad-settings` if settings that must be added
    to cannot be read.
    """
    found = _find_program(argv, environment)
    if found is None:
        return AgentLaunch(list(argv))
    kind, position = found
    command, arguments = list(argv[: position + 1]), argv[position + 1 :]
    if _is_npm_exec(command) and list(arguments[:1]) == ["--"]:
        command, arguments = [*command, "--"], arguments[1:]
    assignments = [word.partition("=") for word in command if re.match(r"\w+=", word)]
    program = kind(root, Path.cwd(), {**environment, **{name: value for name, _, value in assignments}}, arguments)
    additions = program.with_hooks(scratch)
    if _is_npm_exec(command) and "--" not in command:
        command.insert(position, "--")  # Else npm would take the added flags for its own.
    return AgentLaunch(
        [*command, *additions.arguments],
        agent=program.dialect.name,
        variables=additions.variables,
        settings=list(filter(os.path.isfile, [*program.hook_files(), *program.switch_files(), *additions.settings])),
        writable=additions.writable,
        problems=program.switched_off(),
    )


def why_no_hook_fired(launch: AgentLaunch, root: Path) -> list[str]:
    """Returns the likely reasons, each with its remedy, why a program that has ended sent no event."""
    if launch.agent is None:
        return [
            f"attest does not know {launch.argv[0]} as an agent; if it starts one, install that one's hooks, and see "
            "`attest hook doctor`"
        ]
    if launch.problems:
        return [f"{problem.message}; {problem.remedy}" for problem in launch.problems]
    if PROGRAMS[launch.agent].with_hooks is AgentProgram.with_hooks:
        return [f"attest cannot add hooks to {launch.agent}; run `attest hook install {launch.agent}`"]
    return [f"{launch.agent} ended before its first prompt, or this version loads hooks in a way that is not known"]


def _find_program(argv: Sequence[str], environment: Mapping[str, str]) -> tuple[type[AgentProgram], int] | None:
    """Returns the agent program that a command line runs, and the position of the word that names it."""
    for position, word in enumerate(argv):
        if position and (argv[position - 1] in _RUNNERS_FLAGS_WITH_VALUE or re.fullmatch(_RUNNERS_WORD, word)):
            continue
        real_path = os.path.realpath(shutil.which(word, path=environment.get("PATH")) or word)
        for program in PROGRAMS.values():
            if _is_named(program, word) or _is_named(program, real_path):
                return program, position
        if os.path.basename(word) not in _RUNNERS:
            return None
    return None


def _is_named(program: type[AgentProgram], word: str) -> bool:
    """True for its command, its package with any version, or a file in that package or in its build for a platform."""
    if re.sub(r"\.(exe|[cm]?js)$", "", os.path.basename(word)) in program.commands:
        return True
    package = re.escape(program.package or "\0")
    return re.fullmatch(rf"{package}(@.*)?|.*/node_modules/{package}(-(linux|darwin)[\w-]*)?(/.*)?", word) is not None


def _is_npm_exec(command: Sequence[str]) -> bool:
    return "npm" in map(os.path.basename, command)
