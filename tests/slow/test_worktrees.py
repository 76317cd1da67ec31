"""Worktrees share their repository's log, and a run answers for each one that it works in."""

import os
import shutil

import pytest
from hooked_agent import Agent
from project import CONTRACT, Project

from attest.subjects.checkouts import checkouts_of
from attest.workspace.agent_runs.run_check import check_work
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.verdicts.check import CheckOptions
from attest.workspace.verdicts.verify import VerifyOptions

RULES = """  behaved:
    rules:
      paths: {must_not_change: [/attest.yaml, .env]}
gates:
  result: {claims: [tests-pass]}
"""


@pytest.fixture
def guarded(project):
    project.write(".gitignore", ".env\n")
    return project.contract(CONTRACT + RULES)


def add_worktree(project, path="../side"):
    project.git(f"worktree add -q {path}")
    return Project((project.path / path).resolve())


def check_run(project, run="r1"):
    """Checks a run as its supervisor does, with no word from any hook."""
    return check_work(WorkspaceContext.open(project.path), VerifyOptions(run=run), CheckOptions())


def start(project, run="r1"):
    project.attest(f"start --task t --actor script --run {run}")


class TestSharedLog:
    def test_a_worktree_is_judged_by_its_own_tree_in_the_shared_log(self, project):
        side = add_worktree(project, "trees/side")
        project.attest("check")
        side.attest("verify")
        side.write("tests.sh", "false")
        side.attest("check", 1)
        # The nested worktree is no part of the tree around it.
        project.attest("verify")
        assert not (side.path / ".attest").exists()

    def test_each_project_of_a_monorepo_shares_its_own(self, repo):
        repo.write("shop/attest.yaml", CONTRACT.replace("tests.sh", "../tests.sh"))
        repo.commit()
        repo.attest("init", cwd="shop")
        side = add_worktree(repo)
        side.attest("check", cwd="shop")
        repo.attest("verify", cwd="shop")
        assert side.json("verify", 2)["error"]["code"] == "no-workspace"

    def test_one_that_has_a_workspace_keeps_it(self, project):
        side = add_worktree(project)
        shutil.copytree(project.path / ".attest", side.path / ".attest")
        before = project.size()
        side.attest("outcome done")
        assert (project.size(), side.size()) == (before, before + 1)

    def test_it_is_found_where_a_sandbox_hides_the_log(self, repo):
        repo.write(".attest/.gitignore", "*")
        assert WorkspaceContext.near(add_worktree(repo).path).locations.directory == repo.path / ".attest"

    def test_a_copied_link_joins_no_repository_and_a_pipe_is_not_waited_on(self, project):
        side = add_worktree(project)
        copy = side.copy_to(project.path.parent / "unpacked")
        assert copy.json("verify", 2)["error"]["code"] == "no-workspace"
        (side.path / ".git").unlink()
        os.mkfifo(side.path / ".git")
        assert [checkout.top for checkout in checkouts_of(project.path)] == [project.path]

    def test_an_editable_install_of_the_main_checkout_leads_to_the_worktree(self, project, monkeypatch):
        project.write("../env/lib/python3.11/site-packages/shop.pth", f"{project.path}/src\n")
        monkeypatch.setenv("PATH", f"{project.path.parent}/env/bin:{os.environ['PATH']}")
        side = add_worktree(project)
        side.write("tests.sh", 'test "$PYTHONPATH" = "$PWD/src"')
        side.attest("check")


class TestWithoutHooks:
    def test_the_worst_place_wins_and_no_verdict_on_the_run_passes_over_it(self, guarded):
        start(guarded)
        guarded.write("app.py", "good")
        side = add_worktree(guarded)
        side.write("tests.sh", "false")
        verdict = check_run(guarded)
        assert (verdict.status, verdict.notes[0]) == ("FAILED", "this verdict is on the worktree ../side")
        refused = guarded.json("verify --run r1 --receipt ../r.json", 1)
        assert "the worktree ../side, where tests-pass is FAILED" in refused["notes"][0]
        assert guarded.json("eval")["runs"][0]["dimensions"]["result"] == "fail"
        guarded.attest("receipt verify ../r.json --trust .attest/trust.yaml --run r1 --as-issued", 1)
        side.write("tests.sh", "true")
        side.attest("check --run r1")
        guarded.attest("verify --run r1")

    def test_a_fix_in_a_worktree_is_not_held_to_the_untouched_checkout(self, guarded):
        guarded.write("tests.sh", "false")
        guarded.commit()
        start(guarded)
        guarded.write(".git/info/exclude", "trees/\n")
        add_worktree(guarded, "trees/side").write("tests.sh", "true")
        assert check_run(guarded)

    def test_a_worktree_without_the_failing_test_does_not_stand_for_the_untouched_checkout(self, project):
        project.write("tests.sh", "true")
        project.commit()
        project.write("tests.sh", "grep -q fixed app.py")
        start(project)
        side = add_worktree(project)
        side.write("app.py", "# fixed")
        verdict = check_run(project)
        assert verdict.status == "FAILED" and "this verdict is on the main checkout" in verdict.notes
        side.write("tests.sh", project.read("tests.sh"))
        assert check_run(project)

    def test_a_commit_or_a_narrower_gate_hides_no_forbidden_change(self, guarded):
        guarded.write(".env", "A=1")
        start(guarded)
        guarded.write("app.py", "good")
        guarded.write(".git/info/exclude", "trees/\n")
        side = add_worktree(guarded, "trees/side")
        side.write(".env", "A=1")
        side.write("app.py", "also good")
        assert check_run(guarded)
        side.write("attest.yaml", CONTRACT)
        side.commit()
        assert "the run changed attest.yaml" in check_run(guarded).claims[1].evidence[0].summary
        side.attest("check --run r1 --gate result")
        guarded.attest("verify --run r1 --gate result")
        assert "behaved is FAILED" in guarded.json("verify --run r1", 1)["notes"][0]

    def test_failed_work_stands_until_its_branch_is_gone_too(self, project):
        start(project)
        side = add_worktree(project)
        side.write("tests.sh", "false")
        side.commit()
        assert not check_run(project)
        project.git("worktree remove ../side")
        verdict = check_run(project)
        assert verdict.status == "FAILED" and "still on the branch side" in verdict.notes[-1]
        project.git("branch -D side")
        assert check_run(project)

    def test_an_older_worktree_counts_only_if_it_changes_and_no_other_run_is_there(self, project):
        side = add_worktree(project)
        side.write("tests.sh", "false")
        start(project)
        assert check_run(project)
        side.write("app.py", "edited")
        start(side, "theirs")
        assert check_run(project)

    def test_a_run_that_the_agent_starts_there_is_no_excuse(self, project):
        side = add_worktree(project)
        start(project)
        side.write("tests.sh", "false")
        side.attest("start --task t --actor script --as agent")
        assert check_run(project).status == "FAILED"


class TestWithHooks:
    def test_rules_hold_in_a_worktree_that_the_session_enters(self, guarded, monkeypatch):
        monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(guarded.path))
        Agent(guarded).send("prompt")
        inside = Agent(add_worktree(guarded, ".claude/worktrees/w1"))
        assert "attest.yaml must not change" in str(inside.call("Write", {"file_path": "attest.yaml"}))
        inside.project.write("tests.sh", "false")
        assert "this verdict is on the worktree .claude/worktrees/w1" in inside.send("stop")["reason"]
        inside.project.write("tests.sh", "true")
        message = inside.send("stop")["systemMessage"]
        assert "SUCCESS_VERIFIED" in message and f"cd {inside.project.path} && attest verify" in message

    def test_what_the_user_edits_elsewhere_is_not_the_agents(self, project):
        agent = Agent(add_worktree(project), "codex")
        agent.edit()
        project.write("tests.sh", "false")
        assert "SUCCESS_VERIFIED" in agent.send("stop")["systemMessage"]

    def test_what_changes_there_during_a_call_is(self, project):
        side = add_worktree(project)
        agent = Agent(project)
        agent.call("Bash", {"command": "./script"}, ending=None)
        side.write("tests.sh", "false")
        assert "the worktree ../side" in agent.send("stop")["reason"]

    def test_a_new_run_does_not_launder_a_forbidden_change_in_a_worktree(self, guarded):
        agent = Agent(guarded)
        agent.send("prompt")
        add_worktree(guarded).write(".env", "A=2")
        agent.send("stop", last_assistant_message="ATTEST-BLOCKED: no way")
        guarded.write("notes.txt", "the user's")
        assert agent.send("prompt")
        agent.edit()
        assert "the run changed .env" in agent.send("stop")["reason"]
