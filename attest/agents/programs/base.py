"""What is common to all agent programs: where one is started, and what can be asked about it there."""

import json
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from attest.agents import install
from attest.agents.install import InstalledHooks
from attest.collect.traces.dialects import Dialect
from attest.errors import AttestError
from attest.files import display_path
from attest.workspace.agent_runs.hook_session import DEFAULT_STOP_SECONDS


class HookProblem(Struct, frozen=True):
    """One reason why a program will not run attest's hooks as it should. `code` names the kind of reason."""

    code: str
    message: str
    remedy: str


class HookAdditions(Struct, frozen=True):
    """What has a program load the hooks: `arguments` in place of its own, and `variables` besides its own.

    `writable` are the folders in the scratch folder to which it must be able to write, but for the `settings` in them.
    """

    arguments: list[str]
    variables: dict[str, str] = {}
    writable: list[Path] = []
    settings: list[Path] = []


class AgentProgram(ABC):
    """One program, as it would be started in `directory` with `arguments`, for the project whose top is `root`."""

    dialect: ClassVar[Dialect]
    # The names of its command, and its package on npm.
    commands: ClassVar[tuple[str, ...]]
    package: ClassVar[str | None] = None
    # The flags that move it to another directory.
    directory_flags: ClassVar[tuple[str, ...]] = ()
    # Whether it runs a command once that is in several of its settings.
    merges_equal_hooks: ClassVar[bool] = False

    def __init__(
        self, root: Path, directory: Path, environment: Mapping[str, str], arguments: Sequence[str] = ()
    ) -> None:
        self.environment = environment
        self.arguments = list(arguments)
        self.home = Path(environment.get("HOME") or Path.home())
        self.root = root.resolve()
        self.directory = (directory / (self.flag_value(*self.directory_flags) or ".")).resolve()

    @abstractmethod
    def hook_files(self) -> list[Path]:
        """Returns the files in which it looks for hooks from here, whether or not they exist or are trusted."""

    def switch_files(self) -> list[Path]:
        """Returns the other files that have a say in whether hooks run."""
        return []

    def switched_off(self) -> list[HookProblem]:
        """Returns what keeps every hook from running, even one that is added for a launch."""
        return []

    def distrust(self, installed: InstalledHooks) -> list[HookProblem]:
        """Returns what keeps it from running the hooks of one of its `hook_files`."""
        return []

    def with_hooks(self, scratch: Path) -> HookAdditions:
        """Returns what adds attest's hooks to this launch, and widens no trust. Files go into `scratch`."""
        return HookAdditions(self.arguments)

    def installed(self) -> list[InstalledHooks]:
        """Returns attest's hooks in each of the `hook_files` that has some."""
        found = [install.installed_hooks(path, self.dialect.name) for path in dict.fromkeys(self.hook_files())]
        return [installed for installed in found if installed.hooks]

    def hook_command(self) -> str:
        """Returns the command for added hooks. That of the installed ones is taken where the two then run as one."""
        for installed in self.installed() if self.merges_equal_hooks else []:
            if not installed.missing_programs(self.environment):
                return installed.commands[0]
        return shlex.join([*install.own_command(), "hook", self.dialect.name])

    def hook_entries(self) -> dict[str, dict[str, Any]]:
        """Returns the entry to add for each event, as the program's settings spell it."""
        command = self.hook_command()
        return {
            event: self.dialect.settings_entry(
                moment, command, DEFAULT_STOP_SECONDS if moment == "stop" else install.EVENT_SECONDS
            )
            for event, moment in self.dialect.events().items()
        }

    def folders_up_to_top(self) -> list[Path]:
        """Returns the directory and each folder above it, up to the top of its repository if it is in one."""
        folders = [self.directory, *self.directory.parents]
        top = next((folder for folder in folders if (folder / ".git").exists()), self.directory)
        return folders[: folders.index(top) + 1]

    def main_checkout(self) -> Path:
        """Returns the top of the repository, or of its first checkout if the directory is in a linked worktree."""
        top = self.folders_up_to_top()[-1]
        if not (top / ".git").is_file():
            return top
        own = (top / install.read_text(top / ".git").removeprefix("gitdir:").strip()).resolve()
        return own.parents[2] if own.parent.parts[-2:] == (".git", "worktrees") else top

    def folder_from(self, variable: str, default: str) -> Path:
        """Returns the folder that a variable names, or else the one at `default` in the user's home."""
        return Path(self.environment.get(variable) or self.home / default)

    def is_set(self, variable: str) -> bool:
        """True if a variable says yes."""
        return self.environment.get(variable, "").lower() in ("1", "true", "yes", "on")

    def options(self) -> list[str]:
        """Returns the arguments before `--`, after which none is a flag."""
        return list(takewhile(lambda word: word != "--", self.arguments))

    def has_flag(self, *flags: str) -> bool:
        """True if one of the flags is given."""
        return any(word.partition("=")[0] in flags for word in self.options())

    def flag_value(self, *flags: str) -> str | None:
        """Returns the value of the last of these flags that is given."""
        value = None
        words = iter(self.options())
        for word in words:
            flag, equals, attached = word.partition("=")
            if flag in flags:
                value = attached if equals else next(words, None)
        return value


def settings_in(path: Path, *, has_comments: bool = False) -> dict[str, Any]:
    """Returns what a JSON settings file holds. One that cannot be read holds nothing."""
    try:
        return install.read_settings(path, has_comments=has_comments)
    except AttestError:
        return {}


def deciding_file(files: Sequence[Path], key: str, *, has_comments: bool = False) -> Path | None:
    """Returns the last of the files that has a switch, if it sets that to true."""
    for path in reversed(files):
        value = settings_in(path, has_comments=has_comments).get(key)
        if value is not None:
            return path if value is True else None
    return None


def switched_off_by(path: Path, setting: str) -> HookProblem:
    """Returns the problem of a setting that turns hooks off."""
    return HookProblem("switched-off", f"{display_path(path)} turns hooks off", f"remove {setting} from it")


def write_json(path: Path, value: Any) -> Path:
    """Writes a file in the scratch folder, and returns its path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=2), encoding="utf-8")
    return path


def with_entries(settings: dict[str, Any], entries: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Returns settings with one more hook for each event, in front of those that are there."""
    hooks = dict(settings["hooks"]) if isinstance(settings.get("hooks"), dict) else {}
    for event, entry in entries.items():
        present = hooks.get(event)
        hooks[event] = [entry, *(present if isinstance(present, list) else [])]
    return {**settings, "hooks": hooks}
