"""How GitHub Copilot CLI finds its hooks."""

from pathlib import Path

from attest.agents import install
from attest.agents.install import InstalledHooks
from attest.agents.programs.base import (
    AgentProgram,
    HookAdditions,
    HookProblem,
    deciding_file,
    settings_in,
    switched_off_by,
    write_json,
)
from attest.agents.supervisor.client import IDLE_VARIABLE
from attest.collect.traces.dialects import ClaudeCode, Copilot

# A project's settings, from the weakest to the strongest. It reads Claude Code's too.
_PROJECT_SETTINGS = (
    *(".claude/settings.json", ".claude/settings.local.json"),
    *(".github/copilot/settings.json", ".github/copilot/settings.local.json"),
)


class CopilotProgram(AgentProgram):
    """Copilot CLI. `--plugin-dir` adds hooks, and needs no trust in the folder. It reads its settings only once."""

    dialect = Copilot()
    commands = ("copilot",)
    package = "@github/copilot"
    directory_flags = ("-C",)

    def hook_files(self) -> list[Path]:
        """Returns every file in the user's folder of hooks, and in the repository's."""
        folders = [self._own_folder() / "hooks", self._top() / ".github/hooks"]
        return [path for folder in folders for path in sorted(folder.glob("*.json"))]

    def switch_files(self) -> list[Path]:
        """Returns the project's settings."""
        return [self._top() / name for name in _PROJECT_SETTINGS]

    def switched_off(self) -> list[HookProblem]:
        """Looks for the switch in the settings of a project that it trusts. In the user's, it has no effect."""
        files = self.switch_files() if self._trusts_folder() else []
        disabling = deciding_file(files, "disableAllHooks", has_comments=True)
        return [switched_off_by(disabling, "disableAllHooks")] if disabling else []

    def distrust(self, installed: InstalledHooks) -> list[HookProblem]:
        """Looks for trust in the folder, and for a switch in the hooks' own file."""
        if settings_in(installed.path).get("disableAllHooks") is True:
            return [switched_off_by(installed.path, "disableAllHooks")]
        if installed.path.is_relative_to(self._own_folder()) or self._trusts_folder():
            return []
        remedy = "start `copilot` at the repository's top and trust it, or pass --trust-folder there with -p"
        return [HookProblem("untrusted-folder", "Copilot does not trust this folder", remedy)]

    def with_hooks(self, scratch: Path) -> HookAdditions:
        """Adds a plugin that has only the hooks. Any installed ones run as well, so they are told to stay idle."""
        plugin = scratch / "copilot-plugin"
        hooks = {event: [entry | {"env": {IDLE_VARIABLE: ""}}] for event, entry in self.hook_entries().items()}
        write_json(plugin / "hooks.json", {**Copilot.required_settings, "hooks": hooks})
        write_json(plugin / "plugin.json", {"name": "attest-hooks", "hooks": "hooks.json"})
        idle = {IDLE_VARIABLE: f"{Copilot.name} {ClaudeCode.name}"}
        return HookAdditions(["--plugin-dir", str(plugin), *self.arguments], idle)

    def installed(self) -> list[InstalledHooks]:
        """Returns its own hooks, or else those for Claude Code, which then answer in its name."""
        borrowed = [install.installed_hooks(path, ClaudeCode.name) for path in self.switch_files()[:2]]
        return super().installed() or [installed for installed in borrowed if installed.hooks]

    def _own_folder(self) -> Path:
        return self.folder_from("COPILOT_HOME", ".copilot")

    def _top(self) -> Path:
        return self.folders_up_to_top()[-1]

    def _trusts_folder(self) -> bool:
        if self.environment.get("COPILOT_ALLOW_ALL") == "true" or self.has_flag("--trust-folder"):
            return True
        trusted = settings_in(self._own_folder() / "config.json", has_comments=True).get("trustedFolders")
        folders = [Path(str(folder)).resolve() for folder in trusted] if isinstance(trusted, list) else []
        return any(place.is_relative_to(folder) for folder in folders for place in (self._top(), self.main_checkout()))
