"""`init`: what it detects, what it writes, and what it leaves alone."""

from pathlib import Path

import pytest
from project import Project
from services import eventually

from attest.files import locked
from attest.model.contract.load import load_contract
from attest.workspace.setup.init import init

UNITTEST = "import unittest\nclass Cart(unittest.TestCase):\n    def test_total(self): pass\n"


def test_init_finds_pytest_and_the_check_passes(repo):
    repo.write_pytest_suite("tests/test_app.py", "import app\ndef test_version(): assert app.VERSION == 1\n")
    assert "pytest" in repo.json("init")["command"]
    assert repo.json("contract check")["warnings"] == []
    repo.attest("check")
    assert repo.git("status --porcelain").splitlines() == ["?? .pytest.ini", "?? attest.yaml", "?? tests/"]
    repo.write("app.py", "VERSION = 2\n")
    assert "test_version" in repo.attest("check", 1).out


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


def write_all(project, files):
    for name, content in files.items():
        project.write(name, content)


def test_init_says_what_it_found_and_what_it_left_out(repo):
    write_all(repo, {"test_app.py": UNITTEST, "api/setup.py": "", "api/test_api.py": UNITTEST, "spec/a_spec.rb": ""})
    said = repo.attest("init").out
    assert "tests      unittest: python -m unittest discover -v\n" in said and "unittest in api/: python" in said
    assert "warning    not covered: Ruby tests (spec/a_spec.rb)" in said
    assert "# Not covered: Ruby tests" in repo.read("attest.yaml")


def test_a_suite_that_cannot_run_keeps_the_claim_from_holding(repo):
    write_all(repo, {"test_app.py": UNITTEST, "package.json": '{"scripts": {"test": "vitest"}}'})
    assert "vitest cannot run here" in repo.json("init")["not_covered"][0]
    assert "vitest_suite" in repo.attest("check", 3).out


def test_with_no_command_there_is_no_baseline_and_no_bug_fix(repo):
    assert "because there is no test command" in repo.refused("init --template bug_fix", "bad-usage")
    assert not (repo.path / ".attest").exists()
    assert "tests-kept is left out" in repo.json("init --template agent_task")["not_covered"][0]
    assert repo.json("contract check")["claims"] == ["tests-pass", "behaved"]


def test_outside_git_there_is_no_baseline(tmp_path):
    plain = Project(tmp_path / "plain")
    plain.write("test_app.py", UNITTEST)
    assert "not in a git repository" in plain.json("init")["not_covered"][0]
    assert plain.json("contract check")["additions"] == []


def test_generated_files_are_kept_for_a_clean_copy(repo):
    generated = ["src/shop/_version.py", "src/shop/fast.so"]
    write_all(
        repo, {"test_app.py": UNITTEST, "src/shop/__init__.py": "", ".gitignore": "_version.py\n*.so\nconftest.py"}
    )
    write_all(repo, dict.fromkeys([*generated, "src/shop/conftest.py"], ""))
    repo.attest("init")
    assert f"keep: [{', '.join(generated)}]" in repo.read("attest.yaml")


@pytest.mark.parametrize(
    "contract",
    [
        "claims:\n  unit:\n    required: [{type: test_exit_code, collect: {run: make}}]\n",
        "claims:  # all\n\n    # one\n    tests-kept:\n        required: [{type: test_result, collect: {run: make}}]\n",
        "\ufeffclaims:\r\n   a: &a {required: [{type: test_result, collect: {run: make}}]}\r\n   b: *a\r\n",
        "task_type: fix\nrequired_evidence:\n- {type: test_exit_code, collect: {run: make}}\n",
    ],
)
def test_contract_check_prints_a_baseline_that_can_be_pasted(repo, contract):
    write_all(repo, {"attest.yaml": contract, "tests/test_app.py": UNITTEST})
    additions = repo.json("contract check")["additions"]
    texts = ["\n".join(addition["lines"]) + "\n" for addition in additions]
    said = repo.attest("contract check").out
    assert texts and all(text in said and "tests: [/tests/]" in text for text in texts) and "a `report:`" in said
    repo.write("attest.yaml", contract + "".join(texts))
    assert repo.json("contract check")["additions"] == []


def test_contract_check_names_the_gates_and_runs_none_of_the_projects_programs(repo):
    repo.write(".venv/bin/python", "#!/bin/sh\ntouch ran\n").chmod(0o755)
    repo.write("test_app.py", "def test_total(): pass\n")
    claims = "claims: {a: {required: [{type: test_result, collect: {run: make}}]}, b: {required: [file]}}\n"
    repo.write("attest.yaml", claims + "gates: {merge: {claims: [a]}, other: {claims: [b]}}\n")
    assert "add the new one: merge." in repo.attest("contract check").out
    assert not (repo.path / "ran").exists()
