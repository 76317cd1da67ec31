"""How Codex finds its hooks."""

import hashlib
import json
import re
import tomllib
from itertools import pairwise
from pathlib import Path
from typing import Any

import tomlkit

from attest.agents import install
from attest.agents.install import InstalledHook, InstalledHooks
from attest.agents.programs.base import AgentProgram, HookAdditions, HookProblem, switched_off_by
from attest.collect.traces.dialects import Codex
from attest.errors import AttestError
from attest.files import display_path
from attest.model.third_party.json_access import dig

_SYSTEM = Path("/etc/codex")
# The file that Codex names as the source of what `--config` sets.
_FLAGS_FILE = "/<session-flags>/config.toml"
_DEFAULT_TIMEOUT = 600


class CodexProgram(AgentProgram):
    """Codex, which runs a hook only once the user has trusted its digest. `--config` adds hooks, and such trust."""

    dialect = Codex()
    commands = ("codex",)
    package = "@openai/codex"
    directory_flags = ("-C", "--cd")

    def hook_files(self) -> list[Path]:
        """Returns the user's file, and one for each folder of the project down to the directory.

        In a linked worktree it takes those of the first checkout.
        """
        folders = self.folders_up_to_top()
        project = [self.main_checkout() / folder.relative_to(folders[-1]) for folder in reversed(folders)]
        return [self._own_folder() / "hooks.json", *(folder / Codex.settings_file for folder in project)]

    def switch_files(self) -> list[Path]:
        """Returns the projects' configuration. The user's is left out, since Codex saves every choice there."""
        return [folder / ".codex/config.toml" for folder in reversed(self.folders_up_to_top())]

    def switched_off(self) -> list[HookProblem]:
        """Looks for the feature's switch, and for an administrator's ban."""
        requirements = _SYSTEM / "requirements.toml"
        if _toml_in(requirements).get("allow_managed_hooks_only"):
            return [switched_off_by(requirements, "allow_managed_hooks_only")]
        flags = {*self.options(), *map("=".join, pairwise(self.options()))}
        if flags & {"--disable=hooks", "features.hooks=false", "--config=features.hooks=false"}:
            return [HookProblem("switched-off", "a flag turns the feature `hooks` off", "leave that flag out")]
        project = self.switch_files() if self._trusts_project() else []
        for path in reversed([_SYSTEM / "config.toml", self._own_folder() / "config.toml", *project]):
            is_on = dig(_toml_in(path), "features", "hooks")
            if is_on is not None:
                return [] if is_on else [switched_off_by(path, "`hooks = false`")]
        return []

    def distrust(self, installed: InstalledHooks) -> list[HookProblem]:
        """Looks for trust in the project, and in each hook as it now is."""
        problems = []
        name = display_path(installed.path)
        if installed.path.parent != self._own_folder() and not self._trusts_project():
            remedy = "start `codex` here and trust it, or pass `codex exec --trust` once"
            problems.append(HookProblem("untrusted-folder", "Codex does not trust this project", remedy))
        states = dig(_toml_in(self._own_folder() / "config.toml"), "hooks", "state")
        hooks = [(hook, dig(states, hook_key(installed.path, hook.event, hook.place))) for hook in installed.hooks]
        if any(dig(state, "enabled") is False for _, state in hooks):
            problems.append(HookProblem("switched-off", f"a hook in {name} is disabled", "enable it with /hooks"))
        if any(dig(state, "trusted_hash") != digest_of(hook) for hook, state in hooks):
            message = f"the hooks in {name} are new to Codex, or have changed"
            problems.append(HookProblem("untrusted-hooks", message, "start `codex` here, and trust them with /hooks"))
        return problems

    def with_hooks(self, scratch: Path) -> HookAdditions:
        """Adds the hooks with trust in these alone, and disables the installed ones, which would run as well."""
        states: dict[str, Any] = {}
        for installed in self.installed():
            states |= {hook_key(installed.path, hook.event, hook.place): {"enabled": False} for hook in installed.hooks}
        settings: dict[str, Any] = {}
        for event, entry in self.hook_entries().items():
            settings[f"hooks.{event}"] = [entry]
            digest = _digest(event, entry.get("matcher"), entry["hooks"][0])
            states[hook_key(_FLAGS_FILE, event, (0, 0))] = {"enabled": True, "trusted_hash": digest}
        settings["hooks.state"] = states
        if not self.switched_off():
            settings["features.hooks"] = True
        flags = [word for key, value in settings.items() for word in ("--config", f"{key}={_inline_toml(value)}")]
        return HookAdditions([*flags, *self.arguments])

    def _own_folder(self) -> Path:
        return self.folder_from("CODEX_HOME", ".codex").resolve()

    def _trusts_project(self) -> bool:
        projects = _toml_in(self._own_folder() / "config.toml").get("projects")
        for folder in (self.folders_up_to_top()[-1], self.main_checkout()):
            level = dig(projects, str(folder), "trust_level")
            if level is not None:
                return bool(level == "trusted")
        return self.has_flag("--trust")


def _toml_in(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(install.read_text(path))
    except (AttestError, ValueError):
        return {}


def _inline_toml(value: Any) -> str:
    """Spells a value on one line, as it would be in a list."""
    line = tomlkit.array()
    line.append(value)
    text: str = line.as_string()
    return text.removeprefix("[").removesuffix("]")


def _label(event: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()


def hook_key(file: Path | str, event: str, place: tuple[int, int]) -> str:
    """Returns the name under which Codex keeps what the user decided about a hook."""
    return f"{file}:{_label(event)}:{place[0]}:{place[1]}"


def digest_of(hook: InstalledHook) -> str:
    """Returns the digest that the user must have trusted for an installed hook to run."""
    members = hook.entry.get("hooks") or [hook.entry]
    return _digest(hook.event, hook.entry.get("matcher"), members[hook.place[1]])


def _digest(event: str, matcher: str | None, command: dict[str, Any]) -> str:
    """Returns the digest by which Codex knows a hook: that of its sorted JSON, with the defaults filled in."""
    identity: dict[str, Any] = {"event_name": _label(event)}
    identity["hooks"] = [{"async": False, "timeout": _DEFAULT_TIMEOUT, **command}]
    if matcher is not None:
        identity["matcher"] = matcher
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
