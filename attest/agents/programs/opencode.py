"""How opencode finds its plugins."""

import json
from pathlib import Path
from typing import Any

from attest.agents import install
from attest.agents.install import InstalledHooks
from attest.agents.opencode_plugin import PluginSettings, plugin_text
from attest.agents.programs.base import AgentProgram, HookAdditions, HookProblem
from attest.agents.supervisor.client import IDLE_VARIABLE
from attest.collect.traces.dialects import Opencode
from attest.errors import AttestError
from attest.workspace.agent_runs.hook_session import DEFAULT_STOP_SECONDS

_CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"


class OpencodeProgram(AgentProgram):
    """opencode. A variable adds a plugin, and no file can take a plugin away again. It asks for no trust."""

    dialect = Opencode()
    commands = ("opencode",)
    package = "opencode-ai"
    directory_flags = ("--dir",)

    def hook_files(self) -> list[Path]:
        """Returns the user's plugin, and one for each folder of the project down to the directory."""
        project = [folder / Opencode.settings_file for folder in reversed(self.folders_up_to_top())]
        return [self._own_plugin(), *project]

    def switched_off(self) -> list[HookProblem]:
        """Looks for the mode that loads no plugins, and for a server that is already running."""
        if self.has_flag("--pure"):
            return [HookProblem("switched-off", "--pure skips plugins", "leave that flag out")]
        if self.is_set("OPENCODE_PURE"):
            return [HookProblem("switched-off", "OPENCODE_PURE makes it skip plugins", "unset that variable")]
        if self.has_flag("--attach") or self.arguments[:1] == ["attach"]:
            return [HookProblem("switched-off", "the work is done by another opencode", "do not attach to a server")]
        return []

    def distrust(self, installed: InstalledHooks) -> list[HookProblem]:
        """Looks for the variable that has it ignore a project's files."""
        variable = "OPENCODE_DISABLE_PROJECT_CONFIG"
        if installed.path == self._own_plugin() or not self.is_set(variable):
            return []
        return [HookProblem("switched-off", f"{variable} makes it skip the project's plugins", "unset that variable")]

    def with_hooks(self, scratch: Path) -> HookAdditions:
        """Adds a copy of the plugin to the configuration in the variable, and tells installed ones to stay idle."""
        settings = PluginSettings(
            [*install.own_command(), "hook", Opencode.name],
            install.EVENT_SECONDS,
            DEFAULT_STOP_SECONDS,
            is_launched=True,
        )
        plugin = scratch / "attest-opencode.js"
        plugin.write_text(plugin_text(settings), encoding="utf-8")
        config = self._given_config()
        given = config.get("plugin")
        config["plugin"] = [*(given if isinstance(given, list) else []), plugin.as_uri()]
        return HookAdditions(self.arguments, {_CONFIG_VARIABLE: json.dumps(config), IDLE_VARIABLE: Opencode.name})

    def _own_plugin(self) -> Path:
        return self.folder_from("XDG_CONFIG_HOME", ".config") / "opencode/plugins/attest.js"

    def _given_config(self) -> dict[str, Any]:
        try:
            return install.parse_settings(self.environment.get(_CONFIG_VARIABLE, ""), has_comments=True)
        except ValueError as error:
            raise AttestError("bad-settings", f"{_CONFIG_VARIABLE}: {error}", "make it plain JSON") from None
