"""Holds what `hook doctor` says against what the real programs do. ALL_SITUATIONS=1 tries every situation."""

import os
from pathlib import Path

import pytest
from hook_situations import SITUATIONS, Machine
from live.driver import LiveAgent
from live.steps import Say, Shell

# Where a new version of a program is most likely to differ.
_ALWAYS = (
    *("claude-code-subfolder", "claude-code-disabled_locally", "codex-subfolder", "codex-changed_since_trusted"),
    *("copilot-untrusted", "gemini-subfolder"),
)
_TRIED = [situation for situation in SITUATIONS if os.environ.get("ALL_SITUATIONS") or str(situation) in _ALWAYS]


@pytest.mark.parametrize("situation", SITUATIONS, ids=str)
def test_the_doctor_names_the_problems(project, situation):
    machine = Machine(project, situation.agent)
    situation.arrange(machine)
    assert machine.diagnosis() == (1 if situation.problems else 0, situation.problems)


@pytest.mark.parametrize("situation", _TRIED, ids=str)
def test_the_hooks_work_if_and_only_if_the_doctor_says_so(project, situation):
    agent = LiveAgent(situation.agent, Path.home())
    machine = Machine(project, situation.agent)
    situation.arrange(machine)
    _, problems = machine.diagnosis()
    size = project.size()

    session = agent.play([Shell("true"), Say()], machine.directory, **machine.variables)

    has_worked = machine.moments() == ["prompt", "before", "after", "stop"] and project.size() != size
    assert has_worked == (not problems), (problems, machine.moments(), session.output)
    # Gemini CLI refuses to start in these cases. Any other silence must be that of a session that took place.
    refuses = situation.agent == "gemini" and problems in (["untrusted-folder"], ["bad-settings"], ["no-command"])
    assert session.requests or refuses, session.output
