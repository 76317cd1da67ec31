"""Ways in which an agent's hooks can be set up, each with what `hook doctor` must say of it."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from attest.agents import install
from attest.agents.programs import codex
from attest.collect.traces.dialects import DIALECTS


class Machine:
    """A project and a home, in which one agent's hooks are installed and trusted until a situation changes that.

    The hooks run attest through a script, which first notes each event in the file `events`.
    """

    def __init__(self, project, agent):
        self.project, self.agent, self.home = project, agent, Path.home()
        self.directory, self.variables = project.path, {}
        self.settings = project.path / DIALECTS[agent].settings_file
        self.events = self.home / "events"
        self.program = self.write(
            self.home / "noting/attest", f'#!/bin/sh\nprintf "%s\\n" "$(cat)" | tee -a {self.events} | attest "$@"\n'
        )
        self.program.chmod(0o755)
        self.events.touch()
        project.write("docs/notes.txt", "")
        self.install(self.settings)

    def write(self, path, content):
        """Writes text, or a value as JSON."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def merge(self, path, **settings):
        """Sets keys in a JSON file."""
        self.write(path, install.read_settings(path) | settings)

    def append(self, path, text):
        self.write(path, install.read_text(path) + text)

    def install(self, path, *flags):
        install.install(path, self.agent, [str(self.program), "hook", self.agent, *flags], 900)

    def trust(self):
        """Saves what the program would once the user has trusted the project and its hooks."""
        top = str(self.project.path)
        if self.agent == "gemini":
            self.write(self.home / ".gemini/trustedFolders.json", {top: "TRUST_FOLDER"})
        elif self.agent == "copilot":
            self.write(self.home / ".copilot/config.json", f"// A comment\n{json.dumps({'trustedFolders': [top]})}")
        elif self.agent == "codex":
            self.trust_codex_project()
            self.trust_codex_hooks(self.settings)
        return self

    def trust_codex_project(self):
        self.append(self.home / ".codex/config.toml", f'[projects."{self.project.path}"]\ntrust_level = "trusted"\n')

    def trust_codex_hooks(self, path, more=""):
        for hook in install.installed_hooks(path, "codex").hooks:
            self.trust_codex_hook(path, hook, more)

    def trust_codex_hook(self, path, hook, more=""):
        table = f'[hooks.state."{codex.hook_key(path, hook.event, hook.place)}"]'
        self.append(self.home / ".codex/config.toml", f'{table}\ntrusted_hash = "{codex.digest_of(hook)}"\n{more}')

    def diagnosis(self):
        """Returns the exit code of `hook doctor`, and the codes of the problems that it names."""
        self.project.variables = self.variables
        result = self.project.attest(f"hook doctor {self.agent} --json", None, cwd=self.directory)
        (diagnosis,) = result.json["agents"]
        return result.code, [problem["code"] for problem in diagnosis["problems"]]

    def moments(self):
        """Returns the moment of each event that reached a hook."""
        events = [json.loads(line) for line in self.events.read_text().splitlines() if line]
        return [DIALECTS[self.agent].events()[event["hook_event_name"]] for event in events]


_USERS_FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "copilot": ".copilot/hooks/attest.json",
    "gemini": ".gemini/settings.json",
    "opencode": ".config/opencode/plugins/attest.js",
}


def trusted(machine):
    machine.trust()


def untrusted(machine):
    pass


def uninstalled(machine):
    machine.trust().settings.unlink()


def subfolder(machine):
    machine.trust().directory /= "docs"


def worktree(machine):
    machine.trust().project.commit()
    machine.project.git("worktree add -q ../side")
    machine.directory = machine.project.path.with_name("side")


def worktree_without_settings(machine):
    worktree(machine)
    (machine.directory / DIALECTS[machine.agent].settings_file).unlink()


def moved_command(machine):
    machine.trust().program.unlink()


def no_stop_hook(machine):
    hooks = install.read_settings(machine.settings)["hooks"]
    machine.merge(machine.settings, hooks=dict(list(hooks.items())[:-1]))
    machine.trust()


def old_plugin(machine):
    machine.write(machine.settings, machine.settings.read_text().replace('type === "session.idle"', "false"))


def broken_json(machine):
    machine.trust().append(machine.settings, "}")


def users_only(machine):
    machine.trust().settings.unlink()
    machine.install(machine.home / _USERS_FILES[machine.agent])
    if machine.agent == "codex":
        machine.trust_codex_hooks(machine.home / _USERS_FILES["codex"])


def users_only_and_untrusted(machine):
    machine.settings.unlink()
    machine.install(machine.home / _USERS_FILES[machine.agent])


def users_too(machine):
    users_only(machine)
    machine.install(machine.settings)


def users_too_with_other_flags(machine):
    users_only(machine)
    machine.install(machine.settings, "--as", "harness")


def no_workspace(machine):
    shutil.rmtree(machine.trust().project.path / ".attest")


def no_keys(machine):
    shutil.rmtree(machine.trust().home / ".config/attest")


def disabled_locally(machine):
    machine.trust().write(machine.project.path / ".claude/settings.local.json", {"disableAllHooks": True})


def disabled_by_user(machine):
    file = {"claude-code": ".claude/settings.json", "copilot": ".copilot/settings.json"}[machine.agent]
    machine.trust().merge(machine.home / file, disableAllHooks=True)


def enabled_again_by_project(machine):
    disabled_by_user(machine)
    machine.merge(machine.project.path / ".claude/settings.json", disableAllHooks=False)


def enabled_again_locally(machine):
    disabled_by_user(machine)
    machine.merge(machine.project.path / ".claude/settings.json", disableAllHooks=True)
    machine.write(machine.project.path / ".claude/settings.local.json", {"disableAllHooks": False})


def local_settings_and_subfolder(machine):
    machine.settings.rename(machine.settings.with_name("settings.local.json"))
    machine.directory /= "docs"


def claudes_hooks_only(machine):
    machine.trust().settings.unlink()
    command = [str(machine.program), "hook", "claude-code"]
    install.install(machine.project.path / ".claude/settings.json", "claude-code", command, 900)


def project_trusted_only(machine):
    machine.trust_codex_project()


def changed_since_trusted(machine):
    machine.trust().install(machine.settings, "--as", "harness")


def each_hook_disabled(machine):
    if machine.agent == "gemini":
        machine.trust().merge(machine.settings, hooksConfig={"disabled": [f"{machine.program} hook gemini"]})
    else:
        machine.trust_codex_project()
        machine.trust_codex_hooks(machine.settings, "enabled = false\n")


def feature_off(machine):
    if machine.agent == "gemini":
        machine.trust().merge(machine.settings, hooksConfig={"enabled": False})
    else:
        machine.trust().write(machine.project.path / ".codex/config.toml", "[features]\nhooks = false\n")


def with_variable(name, value):
    def arrange(machine):
        machine.variables[name] = value

    arrange.__name__ = name
    return arrange


@dataclass
class Situation:
    """`problems` are the codes that the doctor must give for `agent` after `arrange`."""

    agent: str
    arrange: object
    problems: list

    def __str__(self):
        return f"{self.agent}-{self.arrange.__name__}"


_EVERY = tuple(_USERS_FILES)
_WITH_JSON = ("claude-code", "codex", "copilot", "gemini")
SITUATIONS = [
    Situation(agent, arrange, problems.split())
    for arrange, agents, problems in [
        (trusted, _EVERY, ""),
        (uninstalled, _EVERY, "not-installed"),
        (untrusted, ["codex"], "untrusted-folder untrusted-hooks"),
        (untrusted, ["copilot", "gemini"], "untrusted-folder"),
        (project_trusted_only, ["codex"], "untrusted-hooks"),
        (changed_since_trusted, ["codex"], "untrusted-hooks"),
        (subfolder, ["claude-code", "gemini"], "wrong-folder"),
        (subfolder, ["codex", "copilot", "opencode"], ""),
        (local_settings_and_subfolder, ["claude-code"], ""),
        (worktree, ["claude-code", "codex", "copilot", "opencode"], ""),
        (worktree, ["gemini"], "untrusted-folder"),
        (worktree_without_settings, ["codex"], ""),
        (worktree_without_settings, ["claude-code", "copilot", "opencode"], "not-installed"),
        (moved_command, _EVERY, "no-command"),
        (no_stop_hook, _WITH_JSON, "stale"),
        (old_plugin, ["opencode"], "stale"),
        (broken_json, _WITH_JSON, "bad-settings"),
        (users_only, _EVERY, ""),
        (users_only_and_untrusted, ["copilot"], ""),
        (users_only_and_untrusted, ["gemini"], "untrusted-folder"),
        (users_too, ["claude-code", "gemini"], ""),
        (users_too, ["codex", "copilot", "opencode"], "doubled"),
        (users_too_with_other_flags, ["claude-code", "gemini"], "doubled"),
        (claudes_hooks_only, ["copilot"], ""),
        (disabled_locally, ["claude-code", "copilot"], "switched-off"),
        (disabled_by_user, ["claude-code"], "switched-off"),
        (disabled_by_user, ["copilot"], ""),
        (enabled_again_by_project, ["claude-code"], "switched-off"),
        (enabled_again_locally, ["claude-code", "copilot"], ""),
        (each_hook_disabled, ["codex", "gemini"], "switched-off"),
        (feature_off, ["codex", "gemini"], "switched-off"),
        (with_variable("CLAUDE_CODE_SAFE_MODE", "1"), ["claude-code"], "switched-off"),
        (with_variable("CLAUDE_CODE_SIMPLE", "1"), ["claude-code"], "switched-off"),
        (with_variable("COPILOT_ALLOW_ALL", "true"), ["copilot"], ""),
        (with_variable("GEMINI_CLI_TRUST_WORKSPACE", "true"), ["gemini"], ""),
        (with_variable("OPENCODE_PURE", "1"), ["opencode"], "switched-off"),
        (with_variable("OPENCODE_DISABLE_PROJECT_CONFIG", "1"), ["opencode"], "switched-off"),
        (no_workspace, ["claude-code"], "no-workspace"),
        (no_keys, ["claude-code"], "missing-key"),
    ]
    for agent in agents
]
