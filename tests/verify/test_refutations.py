"""Bad news needs only to be logged."""

from datetime import timedelta

import pytest
from sim import SIMPLE, START, command, key

LATEST = f"on_conflict: latest\n{SIMPLE}"
STRICT = "task_type: c\nrequired: [{type: command, collect: {run: pytest}, expect: facts.ok}]"


def test_a_failure_alone_fails_and_beside_a_pass_is_a_conflict(sim):
    sim.fails()
    assert sim.status() == "FAILED"
    assert sim.judge().claims[0].missing == []
    sim.passes()
    assert sim.status() == "INCONCLUSIVE"
    assert sim.status(f"on_conflict: refute\n{SIMPLE}") == "FAILED"


@pytest.mark.parametrize(
    "how",
    [
        {"by": "agent"},
        {"by": "stranger"},
        {"observed_at": START - timedelta(days=999), "expires_at": START - timedelta(days=998)},
        {"valid_at": START + timedelta(days=999)},
        {"claims": ["another"]},
        {"claims": []},
        {"claims": ["another"], "method": command("pytest", env=None, report=("r.xml",), timeout=1.0)},
        {"method": command("anything")},
        {"type": "remark", "provides": [], "method": command("anything")},
        {"scope": {"environment": "ci"}},
    ],
    ids=str,
)
def test_a_refutation_counts_however_weak_old_or_mislabelled(sim, how):
    text = f"freshness: {{max_age: 1h}}\nbinding: [environment]\n{SIMPLE}"
    item = sim.fails(**how)
    assert sim.status(text, binding={"environment": "local"}) == "FAILED"
    sim.passes(scope={"environment": "local"})
    assert sim.status(text, binding={"environment": "local"}) == "INCONCLUSIVE"
    assert sim.finding(item, text).refutes


def test_a_refutation_of_something_else_decides_nothing_but_stays_on_show(sim):
    sim.passes()
    item = sim.fails(claims=["another"], method=command("lint"))
    verdict = sim.judge()
    assert verdict.status == "SUCCESS_VERIFIED"
    assert [item.id for item in verdict.unplaced] == [item]


def test_a_refutation_is_out_of_scope_only_if_it_states_another_value(sim):
    scope = {"environment": "production"}
    sim.passes(scope=scope)
    staging = sim.fails(scope={"environment": "staging"})
    assert sim.status(scope=scope) == "VERIFIED"
    assert sim.finding(staging, scope=scope).reason == "wrong-scope"
    sim.fails(scope={})
    assert sim.status(scope=scope) == "INCONCLUSIVE"


def test_no_withdrawal_lifts_bad_news(sim):
    item, later = sim.fails("ci"), sim.passes()
    sim.withdraw(item, by="ci")
    sim.withdraw(item, by="admin")
    sim.supersede(item, later)
    sim.revoke_key("ci")
    sim.trust = sim.trust.with_revoked([key("ci").public.id])
    assert sim.status() == "INCONCLUSIVE"


@pytest.mark.parametrize(
    ("by", "status"), [("admin", "VERIFIED"), ("ci", "INCONCLUSIVE"), ("stranger", "INCONCLUSIVE")]
)
def test_only_a_trusted_admin_clears(sim, by, status):
    item = sim.fails()
    sim.passes()
    sim.clear(item, by)
    assert sim.status() == status
    assert sim.finding(item).state == ("revoked" if by == "admin" else "admitted")


def test_an_admin_can_supersede_a_refutation(sim):
    item = sim.fails()
    sim.supersede(item, sim.passes(), clear=True)
    assert (sim.status(), sim.finding(item).state) == ("VERIFIED", "superseded")


@pytest.mark.parametrize("in_the_log", [True, False])
def test_a_clearing_falls_with_the_admins_key_and_in_no_other_way(sim, in_the_log):
    clearing = sim.clear(sim.fails())
    sim.passes()
    sim.withdraw(clearing, by="second-admin")
    assert sim.status() == "VERIFIED"
    if in_the_log:
        sim.revoke_key("admin", by="second-admin")
    else:
        sim.trust = sim.trust.with_revoked([key("admin").public.id])
    assert sim.status() == "INCONCLUSIVE"


def test_a_fallen_clearing_still_withdraws(sim):
    sim.clear(sim.passes())
    sim.revoke_key("admin", by="second-admin")
    assert sim.status() == "UNVERIFIED"


def test_clearing_a_key_lifts_what_it_had_said_and_nothing_later(sim):
    sim.passes()
    sim.fails("agent")
    sim.revoke_key("agent", clear=True)
    assert sim.status() == "VERIFIED"
    sim.fails("agent")
    assert sim.status() == "INCONCLUSIVE"


def test_support_that_a_condition_lowered_is_as_sticky_as_any_refutation(sim):
    lowered = sim.passes("stranger", facts={"ok": False}, claims=["another"])
    sim.passes(facts={"ok": True})
    sim.withdraw(lowered)
    assert sim.status(STRICT) == "INCONCLUSIVE"
    sim.clear(lowered)
    assert sim.status(STRICT) == "VERIFIED"


def test_an_error_in_a_condition_is_inconclusive_until_it_is_cleared(sim):
    broken = sim.passes(facts={})
    assert sim.status(f"on_missing: FAILED\n{STRICT}") == "FAILED"
    sim.passes(facts={"ok": True})
    assert sim.status(STRICT) == sim.status(f"on_conflict: refute\n{STRICT}") == "INCONCLUSIVE"
    assert sim.finding(broken, STRICT).error
    sim.clear(broken)
    assert sim.status(STRICT) == "VERIFIED"


def test_a_binding_can_turn_support_into_refutation(sim):
    binding = sim.bind(sim.passes(), "stranger", polarity="refutes")
    assert sim.status() == "FAILED"
    sim.withdraw(binding)
    sim.passes()
    assert sim.status(LATEST) == "INCONCLUSIVE"
    sim.clear(binding)
    assert sim.status() == "VERIFIED"


def test_a_binding_cannot_turn_a_refutation_into_support(sim):
    binding = sim.bind(sim.fails(claims=[], method=command("other")), "ci", polarity="supports")
    assert sim.status() == "FAILED"
    sim.withdraw(binding)
    assert sim.status() == "FAILED"
    sim.clear(binding)
    assert sim.status() == "UNVERIFIED"


def test_under_latest_a_retry_cancels_and_the_verdict_says_so(sim):
    first, _ = sim.fails(), sim.fails()
    sim.passes()
    claim = sim.judge(LATEST).claims[0]
    assert claim.status == "SUCCESS_VERIFIED"
    assert claim.notes == ["test_exit_code passed on attempt 3"]
    assert sim.finding(first, LATEST).state == "superseded"
    sim.fails()
    assert sim.status(LATEST) == "INCONCLUSIVE"


def test_a_retry_must_be_later_by_time(sim):
    sim.fails()
    sim.passes(observed_at=START - timedelta(minutes=1))
    assert sim.status(LATEST) == "INCONCLUSIVE"


def test_a_retry_must_be_later_by_position(sim):
    sim.passes()
    sim.fails(observed_at=START - timedelta(minutes=1))
    assert sim.status(LATEST) == "INCONCLUSIVE"


@pytest.mark.parametrize(
    ("failed", "retried", "status"),
    [
        ("agent", "harness", "VERIFIED"),
        ("ci", "harness", "INCONCLUSIVE"),
        ("stranger", "harness", "INCONCLUSIVE"),
        ("stranger", "ci", "VERIFIED"),
        ("agent", "agent", "FAILED"),
    ],
)
def test_a_retry_must_be_admitted_and_at_least_as_strong(sim, failed, retried, status):
    sim.fails(failed)
    sim.passes(retried)
    assert sim.status(LATEST) == status


@pytest.mark.parametrize("text", [LATEST, "on_conflict: latest\ntask_type: c\nrequired: [test_exit_code]"])
def test_a_retry_must_use_the_same_method(sim, text):
    sim.fails(method=command("pytest", "--slow"))
    sim.passes()
    assert sim.status(text) == "INCONCLUSIVE"


def test_a_withdrawn_retry_cancels_nothing(sim):
    sim.passes()
    sim.fails()
    sim.withdraw(sim.passes())
    assert sim.status(LATEST) == "INCONCLUSIVE"


def test_under_signers_only_the_objector_can_take_an_objection_back(sim):
    text = "on_conflict: latest\ntask_type: c\nrequired: [{type: approval, signers: [security, sre]}]"
    sim.records("security", polarity="refutes")
    sim.records("sre")
    assert sim.status(text) == "INCONCLUSIVE"
    sim.records("security")
    assert sim.status(text) == "VERIFIED"


def test_two_commands_of_one_type_fail_and_recover_apart(sim):
    text = """
    on_conflict: latest
    task_type: c
    required: [{type: command, collect: {run: pytest}}, {type: command, collect: {run: ruff}}]
    """
    sim.passes()
    sim.fails(method=command("ruff"))
    assert [requirement.status for requirement in sim.judge(text).claims[0].requirements] == [
        "SUCCESS_VERIFIED",
        "FAILED",
    ]
    sim.passes(method=command("ruff"))
    assert sim.status(text) == "VERIFIED"


def test_an_optional_item_may_be_missing_but_its_refutation_counts(sim):
    text = "task_type: c\nrequired: [test_exit_code]\noptional: [scan_result]\non_missing: FAILED"
    sim.passes()
    assert sim.status(text) == "VERIFIED"
    sim.records("agent", "scan_result", polarity="refutes")
    assert sim.status(text) == "FAILED"
