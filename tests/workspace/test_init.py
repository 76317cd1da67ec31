"""`init`: what it detects, what it writes, and what it leaves alone."""

from pathlib import Path

import pytest
from services import eventually

from attest.files import locked
from attest.model.contract.load import load_contract
from attest.workspace.setup.init import init


def test_init_finds_pytest_and_the_check_passes(repo):
    repo.write_pytest_suite("tests/test_app.py", "import app\ndef test_version(): assert app.VERSION == 1\n")
    assert "pytest" in repo.json("init")["command"]
    assert repo.json("contract check")["warnings"] == []
    repo.attest("check")
    assert repo.git("status --porcelain").splitlines() == ["?? .pytest.ini", "?? attest.yaml", "?? tests/"]
    repo.write("app.py", "VERSION = 2\n")
    assert "test_version" in repo.attest("check", 1).out


@pytest.mark.parametrize(
    ("name", "content", "command"),
    [
        ("package.json", '{"scripts": {"test": "node --test"}}', "npm test"),
        ("Cargo.toml", "", "cargo test --workspace --no-fail-fast"),
        ("go.mod", "", "go test -v -count=1 ./..."),
        ("pom.xml", "", "mvn --batch-mode --fail-at-end test"),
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
    repo.write_pytest_suite("test_app.py", "def test_nothing_much(): assert 1\n")
    repo.attest("init")
    repo.attest("check")
    assert (tmp_path / "moved/log.db").exists() and not (repo.path / ".attest/log.db").exists()


@pytest.mark.parametrize("name", ["notes.txt", ".draft-notes"])
def test_a_workspace_does_not_hide_the_users_files(repo, monkeypatch, name):
    own = repo.write(f"docs/{name}", "mine")
    monkeypatch.setenv("ATTEST_DIR", str(own.parent))
    assert "holds other files" in repo.refused("init", "bad-usage")
    assert list(own.parent.iterdir()) == [own]


def test_several_inits_at_once_make_one_log(repo):
    starts = [repo.start("init --json") for _ in range(4)]
    printed = [process.communicate() for process in starts]
    assert [process.returncode for process in starts] == [0] * 4, printed
    assert sum(b'"created": true' in out for out, _ in printed) == 1


def check_waits_for_a_lock(process):
    waiting = [line.split() for line in Path("/proc/locks").read_text().splitlines() if "->" in line]
    assert any(str(process.pid) in fields for fields in waiting)


@pytest.mark.skipif(not Path("/proc/locks").exists(), reason="this system does not list who waits for a lock")
def test_an_init_waits_for_one_that_is_half_done(project):
    trust, aside = project.path / ".attest/trust.yaml", project.path.parent / "trust.yaml"
    with locked(trust.parent):
        trust.rename(aside)
        second = project.start("init --json")
        eventually(lambda: check_waits_for_a_lock(second))
        aside.rename(trust)
    assert b'"created": false' in second.communicate()[0] and second.returncode == 0


def test_init_names_the_project_only_below_the_top(repo):
    repo.write("svc/cart/app.py", "")
    _, below = init(repo.path / "svc/cart", keys=repo.path.parent / "cart-keys")
    assert load_contract(repo.read("svc/cart/attest.yaml"), below.contract).project == "svc/cart"
    repo.attest("init")
    assert "project:" not in repo.read("attest.yaml")
