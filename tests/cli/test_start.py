"""init, demo and the command line as a whole."""

import shlex

import click
import pytest
from command_tree import commands
from project import Project

from attest.cli.registry import attest


@pytest.mark.parametrize("name", dict(commands()))
def test_help_shows_an_example_that_parses(tmp_path, name):
    example = Project(tmp_path).attest(f"{name} --help").out.partition("Example:")[2].split("\n\n")[0].strip()
    assert example.startswith(f"attest {name}")
    command, words = attest, shlex.split(example.splitlines()[0].partition(" > ")[0])[1:]
    while isinstance(command, click.Group):
        command = command.get_command(click.Context(command), words.pop(0))
    command.make_context(name, words)
    assert "--json" in {flag for each in command.params for flag in each.opts}


def test_init_finds_pytest_and_the_check_passes(repo):
    repo.write("tests/test_app.py", "import app\ndef test_version(): assert app.VERSION == 1\n")
    assert "pytest" in repo.json("init")["command"]
    assert repo.json("contract check")["warnings"] == []
    repo.attest("check")
    assert repo.git("status --porcelain").splitlines() == ["?? attest.yaml", "?? tests/"]
    repo.write("app.py", "VERSION = 2\n")
    assert "test_version" in repo.attest("check", 1).out


@pytest.mark.parametrize(
    ("name", "content", "command"),
    [
        ("package.json", '{"scripts": {"test": "node --test"}}', "npm test"),
        ("Cargo.toml", "", "cargo test"),
        ("go.mod", "", "go test -v -count=1 ./..."),
        ("pom.xml", "", "mvn --batch-mode test"),
        ("Makefile", "test:\n\ttrue\n", "make test"),
        ("package.json", "not json", None),
    ],
)
def test_init_detects(repo, name, content, command):
    repo.write(name, content)
    assert repo.json("init")["command"] == command
    repo.attest("verify", 3)


def test_init_again_changes_nothing(project):
    project.attest("check")
    before = project.read("attest.yaml"), project.read(".attest/trust.yaml"), project.size()
    assert project.json("init")["created"] is False
    assert (project.read("attest.yaml"), project.read(".attest/trust.yaml"), project.size()) == before


def test_init_writes_nothing_beside_a_bad_contract(repo):
    repo.contract("claims:\n  a:\n    requird: [x]\n")
    assert "attest.yaml:3: unknown key 'requird' (did you mean 'required'?)" in repo.refused("init", "bad-contract")
    assert not (repo.path / ".attest").exists()


def test_the_workspace_can_move(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("ATTEST_DIR", str(tmp_path / "moved"))
    repo.write("test_app.py", "def test_nothing_much(): assert 1\n")
    repo.attest("init")
    repo.attest("check")
    assert (tmp_path / "moved/log.db").exists() and not (repo.path / ".attest/log.db").exists()


@pytest.mark.parametrize("name", ["notes.txt", ".draft-notes"])
def test_a_workspace_does_not_hide_the_users_files(repo, monkeypatch, name):
    own = repo.write(f"docs/{name}", "mine")
    monkeypatch.setenv("ATTEST_DIR", str(own.parent))
    assert "holds other files" in repo.refused("init", "bad-usage")
    assert list(own.parent.iterdir()) == [own]


def test_without_a_workspace(repo):
    assert "attest init" in repo.refused("check", "no-workspace")


def test_an_error_is_one_line_and_a_hint(project):
    result = project.attest("verify --contract absent.yaml", 2)
    assert result.out == "" and [line.split(": ")[1] for line in result.err.splitlines()] == ["error", "hint"]


def test_demo(tmp_path):
    demo = Project(tmp_path).json("demo")
    judged = [step["exit_code"] for step in demo["steps"] if "verify" in step["command"] or "check" in step["command"]]
    assert demo["ok"] and judged == [3, 1, 0, 3, 0, 6, 6]
    assert list((tmp_path / "home").iterdir()) == []
