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
    options = [each for each in command.params if each.opts[0].startswith("--")]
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


def test_a_second_run_needs_no_yaml_and_no_cel(project):
    project.contract(CONTRACT + "        expect: facts.exit_code == 0\n")
    project.variables["PYTHONPROFILEIMPORTTIME"] = "1"
    first, second = (project.start("run --candidate -- true", text=True).communicate()[1] for _ in range(2))
    assert all(f" {each}\n" in first and f" {each}\n" not in second for each in ("yaml", "cel_expr_python"))


def test_what_is_remembered_decides_no_verdict_and_may_be_damaged(project):
    project.attest("run --claim tests-pass -- true")
    remembered = list(project.path.glob(".attest/parsed/*"))
    assert any(COMMAND in each.read_text() for each in remembered)
    for each in remembered:
        each.write_text(each.read_text().replace(COMMAND, "true"))
    project.attest("run -- true")
    project.attest("verify", 3)
    for each in remembered:
        each.write_text("[1, {")
    project.attest(f"run -- {COMMAND}")
    project.attest("verify")


def test_nor_does_it_reach_a_contract_that_is_named(project):
    project.contract(CONTRACT + "redact: ['ACME-[0-9]+']\n")
    project.attest("run --candidate -- true")
    for each in project.path.glob(".attest/parsed/*"):
        each.write_text(each.read_text().replace("ACME", "ZZZZ"))
    project.attest("run --candidate --contract attest.yaml -- sh -c 'echo ACME-$((1234*2))'")
    assert b"ACME-2468" not in project.stored_bytes()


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
