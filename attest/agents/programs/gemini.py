"""How Gemini CLI finds its hooks."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from attest.agents import install
from attest.agents.install import InstalledHooks
from attest.agents.programs.base import (
    AgentProgram,
    HookAdditions,
    HookProblem,
    settings_in,
    switched_off_by,
    with_entries,
    write_json,
)
from attest.agents.supervisor.client import ADDRESS_VARIABLE
from attest.collect.traces.dialects import Gemini
from attest.model.third_party.json_access import dig

_SYSTEM_FOLDER = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
_HOME_VARIABLE = "GEMINI_CLI_HOME"


class GeminiProgram(AgentProgram):
    """Gemini CLI, which reads its settings only once.

    It has no flag that adds hooks, and takes system settings only from root. So where the installed hooks will not do,
    it gets a stand-in for the user's home: links to all that is there, and a copy of the settings with the hooks added.
    """

    dialect = Gemini()
    commands = ("gemini",)
    package = "@google/gemini-cli"
    merges_equal_hooks = True

    def hook_files(self) -> list[Path]:
        """Returns the files from the weakest to the strongest. It does not look above its directory for a project's."""
        system = self.environment.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{_SYSTEM_FOLDER}/settings.json"
        return [self._own_home() / Gemini.settings_file, self.directory / Gemini.settings_file, Path(system)]

    def switched_off(self) -> list[HookProblem]:
        """Looks for the switch, and for trust in the folder, without which not even the user's own hooks run."""
        problems = []
        if not (self._trusts_folder() or self.has_flag("--skip-trust")):
            remedy = "start `gemini` here and trust it, or set GEMINI_CLI_TRUST_WORKSPACE=true"
            problems.append(HookProblem("untrusted-folder", "Gemini CLI does not trust this folder", remedy))
        path, is_on = self._setting("hooksConfig", "enabled")
        if path and not is_on:
            problems.append(switched_off_by(path, "hooksConfig.enabled"))
        for path in self._files_that_count():
            disabled = dig(_read(path), "hooksConfig", "disabled")
            if isinstance(disabled, list) and self.hook_command() in disabled:
                problems.append(switched_off_by(path, "attest's line in hooksConfig.disabled"))
        return problems

    def with_hooks(self, scratch: Path) -> HookAdditions:
        """Leaves the launch as it is if the installed hooks will reach the supervisor, and else stands in for home."""
        if any(map(self._will_reach_supervisor, self.installed())):
            return HookAdditions(self.arguments)
        entries = self.hook_entries()
        for entry in entries.values():
            entry["hooks"][0]["env"] = {ADDRESS_VARIABLE: self.environment.get(ADDRESS_VARIABLE, "")}
        own_settings = self._own_home() / Gemini.settings_file
        settings = with_entries(install.read_settings(own_settings, has_comments=True), entries)
        home = scratch / "gemini-home"
        _link_contents(self._own_home(), home, but=[".gemini"])
        _link_contents(own_settings.parent, home / ".gemini", but=[own_settings.name])
        copy = write_json(home / Gemini.settings_file, settings)
        return HookAdditions(self.arguments, {_HOME_VARIABLE: str(home)}, writable=[copy.parent], settings=[copy])

    def _will_reach_supervisor(self, installed: InstalledHooks) -> bool:
        # On GitHub Actions, and when told to, it keeps from hooks the variables that it does not know.
        is_on_github = self.environment.get("GITHUB_SHA") or self.environment.get("SURFACE") == "Github"
        _, is_redacting = self._setting("security", "environmentVariableRedaction", "enabled")
        if is_on_github or is_redacting or self.has_flag("-w", "--worktree"):
            return False
        return installed.path in self._files_that_count() and installed.can_run(self.environment)

    def _own_home(self) -> Path:
        return self.folder_from(_HOME_VARIABLE, "")

    def _files_that_count(self) -> list[Path]:
        """It has chosen these before it looks at `--skip-trust`."""
        user, project, system = self.hook_files()
        return [user, project, system] if self._trusts_folder() else [user, system]

    def _setting(self, *keys: str) -> tuple[Path | None, Any]:
        """Returns the strongest file that has a setting, and the value."""
        for path in reversed(self._files_that_count()):
            value = dig(_read(path), *keys)
            if value is not None:
                return path, value
        return None, None

    def _trusts_folder(self) -> bool:
        by_variable = self.environment.get("GEMINI_CLI_TRUST_WORKSPACE")
        if by_variable == "false" or self.environment.get("GEMINI_RESTRICTED_MODE") == "true":
            return False
        user, _, system = self.hook_files()
        switches = [dig(_read(path), "security", "folderTrust", "enabled") for path in (system, user)]
        asks_for_trust = next((switch for switch in switches if switch is not None), True)
        if by_variable == "true" or not asks_for_trust:
            return True
        file = self.environment.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or user.with_name("trustedFolders.json")
        rules = _read(Path(file))
        # The longest rule that covers the directory decides.
        for rule in sorted(rules, key=len, reverse=True):
            folder = Path(rule).parent if rules[rule] == "TRUST_PARENT" else Path(rule)
            if self.directory.is_relative_to(folder.resolve()):
                return rules[rule] in ("TRUST_FOLDER", "TRUST_PARENT")
        return False


def _read(path: Path) -> dict[str, Any]:
    return settings_in(path, has_comments=True)


def _link_contents(source: Path, target: Path, but: Collection[str]) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for path in source.iterdir() if source.is_dir() else ():
        if path.name not in but:
            (target / path.name).symlink_to(path.absolute())
