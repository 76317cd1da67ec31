"""From requirements to claims to a verdict."""

import pytest
from sim import ARTIFACT, OTHER_TREE, SIMPLE, TREE, command

from attest.model.statements.subject import RUN, Subject

RELEASE = """
claims:
  live:
    requires: [c, built]
    required: [system_state]
  c:
    about: {source_of: built}
    required: [test_exit_code]
  built:
    required: [artifact_digest]
gates:
  merge: {claims: [c]}
  ship: {claims: [live]}
  audited: {claims: [c], min_source: independent}
"""


def statuses(sim, **terms):
    return {claim.id: claim.status.removeprefix("SUCCESS_") for claim in sim.judge(RELEASE, **terms).claims}


@pytest.mark.parametrize(
    ("setting", "status"),
    [("", "UNVERIFIED"), ("on_missing: {status: FAILED}", "FAILED"), ("on_missing: BLOCKED", "BLOCKED")],
)
def test_no_evidence_gives_on_missing(sim, setting, status):
    assert sim.status(f"{setting}\n{SIMPLE}") == status


def test_every_required_name_is_needed(sim):
    text = "task_type: c\nrequired_evidence: [git_diff, test_exit_code, test_report]"
    sim.passes()
    assert sim.judge(text).claims[0].missing == ["git_diff", "test_report"]
    sim.passes(type="git_diff")
    sim.passes(provides=["test_report"])
    assert sim.status(text) == "VERIFIED"


def test_a_lower_claim_never_stands_in_for_a_higher_one(sim):
    sim.passes()
    sim.builds(TREE)
    assert statuses(sim, subject=ARTIFACT) == {"built": "VERIFIED", "c": "VERIFIED", "live": "UNVERIFIED"}


def test_a_higher_claim_falls_with_a_lower_one(sim):
    sim.builds(TREE)
    sim.passes(about=[ARTIFACT], claims=["live"], type="system_state")
    sim.fails()
    assert statuses(sim, subject=ARTIFACT, gate="ship") == {"built": "VERIFIED", "c": "FAILED", "live": "FAILED"}


def test_a_tree_is_its_own_source(sim):
    sim.passes()
    assert statuses(sim, gate="merge") == {"c": "VERIFIED"}


def test_source_of_needs_an_admitted_build(sim):
    sim.passes()
    sim.passes(about=[ARTIFACT])
    assert statuses(sim, subject=ARTIFACT, gate="merge") == {"c": "UNVERIFIED"}
    sim.builds(TREE, "agent")
    sim.passes(about=[ARTIFACT], claims=["built"], type="artifact_digest")
    assert statuses(sim, subject=ARTIFACT, gate="merge") == {"c": "UNVERIFIED"}
    sim.builds(TREE)
    assert statuses(sim, subject=ARTIFACT, gate="merge") == {"c": "VERIFIED"}


def test_source_of_holds_for_every_logged_build_until_an_admin_clears_one(sim):
    sim.passes()
    sim.builds(TREE)
    other = sim.builds(OTHER_TREE, "stranger", claims=["whatever"])
    assert sim.status(RELEASE, subject=ARTIFACT, gate="merge") == "UNVERIFIED"
    sim.fails(about=[OTHER_TREE])
    sim.withdraw(other)
    assert sim.status(RELEASE, subject=ARTIFACT, gate="merge") == "FAILED"
    sim.clear(other)
    assert sim.status(RELEASE, subject=ARTIFACT, gate="merge") == "VERIFIED"


def test_a_gate_tightens_the_builds_that_it_traces_through_too(sim):
    sim.passes("ci")
    sim.builds(TREE)
    assert sim.status(RELEASE, subject=ARTIFACT, gate="merge") == "VERIFIED"
    assert sim.status(RELEASE, subject=ARTIFACT, gate="audited") == "UNVERIFIED"
    sim.builds(TREE, "ci")
    assert sim.status(RELEASE, subject=ARTIFACT, gate="audited") == "VERIFIED"


def test_a_gate_never_loosens_a_stricter_claim(sim):
    text = """
    claims:
      c: {required: [command], freshness: {max_age: 1m}}
      d: {required: [command]}
    gates: {g: {freshness: {max_age: 1h}}}
    """
    sim.passes(claims=["c", "d"])
    sim.wait(minutes=30)
    assert [claim.status for claim in sim.judge(text, gate="g").claims] == ["SUCCESS_UNVERIFIED", "SUCCESS_VERIFIED"]


def test_a_requirement_overrides_its_claim_which_overrides_the_contract(sim):
    text = """
    min_source: independent
    claims:
      c:
        min_source: harness
        required: [command, {type: note, min_source: self_report}]
    """
    sim.passes()
    sim.records("agent", "note")
    assert sim.status(text) == "VERIFIED"


def test_a_claim_about_a_run_needs_one_named(sim):
    text, scope = "claims: {c: {about: run, required: [command]}}", {"run_id": "r1"}
    sim.passes(scope=scope)
    assert sim.status(text, scope=scope) == "UNVERIFIED"
    sim.passes(about=[Subject.labelled(RUN, "r1")], scope=scope)
    assert sim.status(text, scope=scope) == "VERIFIED"
    assert sim.status(text) == sim.status(text, scope={"run_id": "r2"}) == "UNVERIFIED"


def test_the_verdict_is_the_worst_claim(sim):
    text = "claims: {c: {required: [command]}, d: {required: [command]}, e: {required: [command], on_missing: BLOCKED}}"
    sim.passes(claims=["e"])
    sim.passes()
    sim.fails()
    assert sim.status(text) == "INCONCLUSIVE"
    sim.withdraw(sim.entries[0].id)
    assert sim.status(text) == "BLOCKED"
    sim.fails(claims=["d"], method=command("other"))
    assert sim.status(text) == "FAILED"


def test_done_proves_nothing(sim):
    sim.outcome("done", "ci")
    assert sim.status() == "UNVERIFIED"


def test_failed_fails_even_a_verified_claim_until_its_own_signer_says_otherwise(sim):
    sim.passes()
    failure = sim.outcome("failed")
    sim.outcome("done", "harness")
    sim.withdraw(failure, "agent")
    assert sim.status() == "FAILED"
    sim.outcome("done")
    assert sim.status() == "VERIFIED"


@pytest.mark.parametrize("spoil", [lambda sim, _: sim.revoke_key("agent"), lambda sim, done: sim.withdraw(done)])
def test_taking_back_a_failure_is_good_news_and_can_be_withdrawn(sim, spoil):
    sim.passes()
    sim.outcome("failed")
    spoil(sim, sim.outcome("done"))
    assert sim.status() == "FAILED"


def test_a_stranger_can_report_failure_and_only_an_admin_can_lift_it(sim):
    sim.passes()
    failure = sim.outcome("failed", "stranger")
    sim.outcome("done", "stranger")
    assert sim.status() == "FAILED"
    sim.clear(failure)
    assert sim.status() == "VERIFIED"


def test_an_outcome_speaks_for_its_own_scope(sim):
    first_run, second_run = {"run_id": "1"}, {"run_id": "2"}
    sim.passes(scope=first_run)
    sim.passes(scope=second_run)
    sim.outcome("failed", scope=first_run)
    sim.outcome("done", scope=second_run)
    sim.outcome("done")
    assert (sim.status(scope=first_run), sim.status(scope=second_run)) == ("FAILED", "VERIFIED")


def test_blocked_yields_to_a_failure_and_to_full_proof(sim):
    sim.outcome("blocked")
    assert sim.status() == "BLOCKED"
    support = sim.passes()
    assert sim.status() == "VERIFIED"
    sim.fails()
    assert sim.status() == "BLOCKED"
    sim.withdraw(support)
    assert sim.status() == "FAILED"
