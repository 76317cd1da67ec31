"""Tells whether each agent, if it were started here, would run attest's hooks, and whether they could do their job."""

import os
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from attest.agents import install
from attest.agents.install import InstalledHooks
from attest.agents.programs import PROGRAMS
from attest.agents.programs.base import AgentProgram, HookProblem
from attest.errors import AttestError
from attest.files import display_path
from attest.workspace.context.context import WorkspaceContext


class HookDiagnosis(Struct, frozen=True):
    """What was found for one agent. `settings` are the files that have the hooks. `works` means no problem."""

    agent: str
    installed: bool
    works: bool
    settings: list[str]
    problems: list[HookProblem]


def diagnose(workspace: WorkspaceContext, agent: str) -> HookDiagnosis:
    """Reads an agent's settings as the agent would. It starts no program, and changes nothing."""
    program = PROGRAMS[agent](workspace.root, workspace.cwd, os.environ)
    found = program.installed()
    if not found:
        return _without_hooks(program)
    problems_by_file = [[*_faults(program, installed), *program.distrust(installed)] for installed in found]
    running = [installed for installed, problems in zip(found, problems_by_file, strict=True) if not problems]
    problems = program.switched_off()
    if not running:
        problems += [problem for of_file in problems_by_file for problem in of_file]
    problems += _doubled(program, running)
    for command in dict.fromkeys(command for installed in found for command in installed.commands):
        problems += _unusable_workspace(workspace, command)
    settings = [display_path(installed.path) for installed in found]
    # Copilot runs Claude Code's hooks, but whoever installed those may not use Copilot at all.
    has_own = any(installed.path in program.hook_files() for installed in found)
    return HookDiagnosis(agent, has_own, not problems, settings, list(dict.fromkeys(problems)))


def _without_hooks(program: AgentProgram) -> HookDiagnosis:
    """Tells hooks that were never installed from those that the program cannot read, or does not look for from here."""
    agent = program.dialect.name
    own_file = program.root / program.dialect.settings_file
    for path in (*program.hook_files(), own_file):
        problem = _unreadable(program, path)
        if problem:
            return HookDiagnosis(agent, True, False, [display_path(path)], [problem])
    if not install.installed_hooks(own_file, agent).hooks:
        problem = HookProblem("not-installed", "it has no hooks of attest's", f"run `attest hook install {agent}`")
        return HookDiagnosis(agent, False, False, [], [problem])
    message = f"it does not read {display_path(own_file)} from here"
    if program.main_checkout() != program.folders_up_to_top()[-1] and program.directory == program.root:
        remedy = f"run `attest hook install {agent}` in {program.main_checkout()}"
    else:
        remedy = f"start it in {program.root}, or under `attest agent`"
    return HookDiagnosis(agent, True, False, [display_path(own_file)], [HookProblem("wrong-folder", message, remedy)])


def _unreadable(program: AgentProgram, path: Path) -> HookProblem | None:
    """Returns the fault of a file that has the hooks' command in it, and that is not JSON."""
    text = ""
    try:
        text = install.read_text(path)
        install.read_settings(path, has_comments=program.dialect.settings_have_comments)
    except AttestError as error:
        if f"hook {program.dialect.name}" in text:
            return HookProblem(error.code, error.message, "make it plain JSON")
    return None


def _faults(program: AgentProgram, installed: InstalledHooks) -> list[HookProblem]:
    """Returns what is wrong with one file's hooks themselves."""
    again = f"run `attest hook install {program.dialect.name}`"
    if installed.path.parent != (program.root / program.dialect.settings_file).parent:
        again += f" with --settings {display_path(installed.path)}"
    problems = []
    if not installed.is_whole:
        message = f"the hooks in {display_path(installed.path)} are not all that this version installs"
        problems.append(HookProblem("stale", message, again))
    for missing in installed.missing_programs(program.environment):
        problems.append(HookProblem("no-command", f"the hooks run {missing}, which cannot be found", again))
    return problems


def _doubled(program: AgentProgram, running: list[InstalledHooks]) -> list[HookProblem]:
    """Returns a problem if one event would be answered twice, which makes a call look repeated."""
    hooks = [(hook.event, hook.command) for installed in running for hook in installed.hooks]
    events = [event for event, _ in (set(hooks) if program.merges_equal_hooks else hooks)]
    if len(events) == len(set(events)):
        return []
    files = " and ".join(display_path(installed.path) for installed in running)
    remedy = f"take one set out with `attest hook uninstall {program.dialect.name} --settings FILE`"
    return [HookProblem("doubled", f"each event is logged twice, by the hooks in {files}", remedy)]


def _unusable_workspace(workspace: WorkspaceContext, command: str) -> list[HookProblem]:
    """Tries what a hook needs at its first event: the workspace, the contract and the key that its flags name."""
    flags = dict(pairwise(install.command_words(command)))
    try:
        workspace.check_usable()
        workspace.contracts.load(flags.get("--contract"))
        workspace.signer(flags.get("--as", "harness"), workspace.config.trust())
    except AttestError as error:
        return [HookProblem(error.code, error.message, error.hint or "")]
    return []
