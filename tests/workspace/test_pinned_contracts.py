"""Whose pin of a contract counts, and where the team's trust comes from when the contract is a commit's."""

import pytest

from attest.workspace.agent_runs.hook_session import HookOptions, HookSession
from attest.workspace.context.context import WorkspaceContext

WEAK = "{task_type: fix, min_source: self_report, required: [note]}"
COMMITTED = "git:HEAD:attest.yaml"


@pytest.mark.parametrize(("signer", "objection"), [("agent", "role is agent"), ("ci", "is revoked")])
def test_a_pin_by_an_agent_or_a_revoked_key_is_not_used(project, signer, objection):
    project.attest("key generate ci --role independent")
    project.write("../weak.yaml", WEAK)
    project.attest(f"start --as {signer} --run job --task t --actor a --contract ../weak.yaml")
    project.attest("record --run job --type note --contract ../weak.yaml")
    project.attest("key revoke ci --as admin --reason leaked")
    assert objection in project.attest("verify --run job", 3).err


@pytest.fixture
def ignored_trust(project):
    """Commits a contract that `ci` can meet, and lists `ci` only in a team's trust file that git ignores."""
    project.contract("{task_type: fix, required: [note]}")
    project.write(".gitignore", "attest.trust.yaml")
    project.commit()
    own_trust = project.read(".attest/trust.yaml")
    project.attest("key generate ci --role independent")
    project.write("attest.trust.yaml", project.attest("trust export").out)
    project.write(".attest/trust.yaml", own_trust)


def test_a_contract_from_a_commit_takes_the_trust_from_there(project, ignored_trust):
    project.attest("record --as ci --type note")
    project.attest("verify")
    assert project.evidence(f"verify --contract {COMMITTED}")[0]["reason"] == "untrusted-signer"
    project.git("add -f attest.trust.yaml")
    project.commit()
    project.attest("record --as ci --type note")
    project.attest(f"verify --contract {COMMITTED}")


def test_so_does_a_run_that_pinned_it(project, ignored_trust):
    project.attest(f"start --run job --task t --actor a --contract {COMMITTED}")
    project.attest("record --as ci --type note --run job")
    assert project.evidence("verify --run job")[0]["reason"] == "untrusted-signer"


def test_so_does_a_hook(project, ignored_trust):
    session = HookSession(
        WorkspaceContext.open(project.path), "session", HookOptions("claude-code", contract=COMMITTED)
    )
    run = session.on_prompt()
    project.write("app.py", "edited")
    project.attest(f"record --as ci --type note --run {run}")
    verdict = session.on_stop(project.path, print, has_background_tasks=False).verdict
    assert verdict.claims[0].evidence[0].reason == "untrusted-signer"


def test_a_revocation_on_disk_stays_in_force(project, ignored_trust):
    project.git("add -f attest.trust.yaml")
    project.commit()
    config = WorkspaceContext.open(project.path).config
    (key_id,) = config.trust().principals["ci"].keys
    project.write("attest.trust.yaml", project.read("attest.trust.yaml") + f"revoked: ['{key_id}']\n")
    assert key_id in config.trust(contract=COMMITTED).revoked


def test_a_folder_with_its_own_contract_is_not_judged_by_the_one_above(project):
    project.write("cart/attest.yaml", "{task_type: t, required: [{type: command, collect: {run: 'false'}}]}")
    project.write("cart/src/cart.py", "")
    for line in ("check", "verify", "run -- true"):
        assert "attest init" in project.refused(line, "wrong-project", cwd="cart/src")
    project.attest("list", cwd="cart")
    project.attest("init", cwd="cart")
    project.attest("check", 1, cwd="cart/src")
    assert "without `project: cart`" in project.attest("contract check", cwd="cart").err
