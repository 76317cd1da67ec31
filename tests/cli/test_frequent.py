"""The short way into the frequent commands means what click means, and its memory never reaches a verdict."""

import random
from unittest.mock import Mock

import pytest
from project import COMMAND, CONTRACT, Project

from attest.cli import fast_path as frequent
from attest.cli import registry as commands
from attest.cli.commands import agents
from attest.errors import AttestError

VALUES = ["a", "b", "k=v", "k=w", "x=", "=", "", "-", "--", "--json", "--help", "--as=a", "5"]


@pytest.mark.parametrize("start", ["run", "hook codex", "receipt verify r.json --trust t"])
def test_both_parsers_agree(start, monkeypatch):
    body, chance, taken = Mock(return_value=0), random.Random(1), 0
    for module, name in ((frequent, "run"), (frequent, "verify_receipt"), (frequent, "answer_event")):
        monkeypatch.setattr(module, name, body)
    monkeypatch.setattr(agents, "answer_event", body)
    command = commands.attest
    for word in start.split()[: 1 if start == "run" else 2]:
        command = command.get_command(None, word)
    options = [parameter for parameter in command.params if parameter.opts[0].startswith("--")]
    for _ in range(1500):
        words = start.split()
        for option in chance.choices(options, k=chance.randrange(4)):
            words += [option.opts[0], *chance.choices(VALUES, k=option.is_flag == (chance.random() < 0.05))]
        words += ["--", "echo", "--json"] * (start == "run")
        if (plain := frequent.parse(words)) is not None:
            plain()
            commands.invoke(words)
            assert body.call_args_list[-1] == body.call_args_list[-2], words
            taken += 1
    assert 500 < taken < 1500


def test_a_mistake_is_left_to_click():
    for line in ("run --subject a --subject b -- true", "run --scope k -- true", "hook codex --nope"):
        assert frequent.parse(line.split()) is None
        with pytest.raises(AttestError, match="--help"):
            commands.invoke(line.split())


def test_a_job_that_only_keeps_its_report_in_the_workspace_still_fails_the_right_tree(project):
    project.commit()
    project.git("clone -q . ../job")
    job = Project(project.path.parent / "job")
    (job.path / ".attest").mkdir()
    job.fail_tests()
    for _ in range(2):
        job.attest(f"run --out ../items.json -- {COMMAND}", 1)
    assert not any((job.path / ".attest").iterdir())
    project.attest("import ../items.json")
    project.attest("verify", 1)


def test_a_capture_reads_the_contract_itself_and_no_copy_that_was_left_in_the_workspace(project):
    project.contract(CONTRACT + "        expect: facts.exit_code == 0\n")
    project.attest(f"run -- {COMMAND}")
    assert b"facts.exit_code == 0" not in project.stored_bytes()
