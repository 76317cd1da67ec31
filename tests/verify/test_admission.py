"""Good news needs trust."""

from datetime import timedelta

import pytest
from sim import ARTIFACT, OTHER_TREE, TREE, command, key

from attest.model.statements.predicates import Origin
from attest.model.statements.subject import NAME, Subject, key_ref
from attest.verify.entry_index import EntryIndex


def contract(settings="", requirement=""):
    return (
        f"{settings}\nclaims:\n  c:\n    required: [{{type: test_exit_code, collect: {{run: pytest}}, {requirement}}}]"
    )


def rejection(sim, item, text=None, **terms):
    text = text or contract()
    assert sim.status(text, **terms) == "UNVERIFIED"
    finding = sim.finding(item, text, **terms)
    return finding.state, finding.reason


def test_trusted_support_is_admitted(sim):
    item = sim.passes()
    assert sim.status() == "VERIFIED"
    assert (sim.finding(item).state, sim.finding(item).source) == ("admitted", "harness")


def test_only_checked_entries_can_be_judged(sim):
    sim.passes()
    with pytest.raises(TypeError, match="integrity checks"):
        EntryIndex(sim.signed, sim.trust, {})
    with pytest.raises(TypeError, match="open_entry"):
        type(sim.entries[0])(object(), 0, sim.signed[0])


def test_support_about_another_subject_or_claim_is_not_weighed(sim):
    sim.passes(about=[OTHER_TREE])
    sim.passes(claims=["another"])
    sim.passes(claims=[])
    claim = sim.judge().claims[0]
    assert (claim.status, claim.evidence, claim.missing) == ("SUCCESS_UNVERIFIED", [], ["test_exit_code"])


def test_an_unknown_key(sim):
    assert rejection(sim, sim.passes("stranger")) == ("rejected", "untrusted-signer")


def test_a_key_that_the_trust_file_revokes(sim):
    sim.trust = sim.trust.with_revoked([key("harness").public.id])
    assert rejection(sim, sim.passes()) == ("revoked", "revoked-key")


def test_a_key_revoked_in_the_log_falls_whatever_the_date_and_whoever_said_so(sim):
    before = sim.passes()
    sim.revoke_key("harness", by="stranger")
    assert rejection(sim, before) == rejection(sim, sim.passes()) == ("revoked", "revoked-key")


@pytest.mark.parametrize(
    ("signer", "typed", "source"),
    [
        ("agent", False, "self_report"),
        ("agent", True, "self_report"),
        ("harness", False, "harness"),
        ("harness", True, "self_report"),
        ("ci", False, "independent"),
        ("ci", True, "harness"),
    ],
)
def test_source_is_the_role_less_one_for_what_attest_did_not_see(sim, signer, typed, source):
    item = sim.records(signer, "command") if typed else sim.passes(signer)
    levels = ["self_report", "harness", "independent"]
    for floor in levels:
        finding = sim.finding(item, f"task_type: c\nmin_source: {floor}\nrequired: [command]")
        assert finding.source == source
        assert finding.reason == (None if levels.index(source) >= levels.index(floor) else "source-too-weak")


@pytest.mark.parametrize(
    "method",
    [
        command("true"),
        command("pytest", "-k", "easy"),
        command("pytest", dir="sub"),
        command("pytest", env=None),
        command("pytest", env=("PYTEST_ADDOPTS",)),
        command("pytest", expect_exit=1),
        command("pytest", report=("other.xml",)),
    ],
)
def test_nothing_can_pose_as_the_contracts_command(sim, method):
    assert rejection(sim, sim.passes(method=method)) == ("rejected", "wrong-method")


def test_a_time_limit_may_be_shorter_than_the_contracts_but_not_longer(sim):
    text = "task_type: c\nrequired: [{type: command, collect: {run: {command: pytest, timeout: 1m}}}]"
    for limit, reason in ((None, "wrong-method"), (61.0, "wrong-method"), (60.0, None), (5.0, None)):
        assert sim.finding(sim.passes(method=command("pytest", timeout=limit)), text).reason == reason


def test_a_collector_meets_a_type_of_the_contracts_own_naming(sim):
    sim.passes()
    assert sim.status("task_type: c\nrequired: [{type: lint, collect: {run: pytest}}]") == "VERIFIED"
    assert sim.status("task_type: c\nrequired: [lint]") == "UNVERIFIED"


def test_support_must_state_the_explicit_scope(sim):
    silent, staging = sim.passes(), sim.passes(scope={"environment": "staging"})
    for text, terms in (
        (contract(), {"environment": "production"}),
        (contract("scope: {environment: production}"), {}),
    ):
        assert rejection(sim, silent, text, scope=terms) == ("rejected", "wrong-scope")
        assert rejection(sim, staging, text, scope=terms) == ("rejected", "wrong-scope")


def test_a_miss_by_case_alone_says_so(sim):
    item = sim.passes(scope={"environment": "Production"})
    assert "only in case" in sim.finding(item, scope={"environment": "production"}).detail


def test_the_asker_cannot_swap_the_contracts_scope(sim):
    items = [sim.passes(scope={"environment": environment}) for environment in ("staging", "production")]
    text = contract("scope: {environment: production}")
    assert sim.status(text) == "VERIFIED"
    for item in items:
        assert rejection(sim, item, text, scope={"environment": "staging"}) == ("rejected", "wrong-scope")


def test_binding_keys_must_agree_with_their_present_values(sim):
    item, text = sim.passes(scope={"environment": "local"}), contract("binding: [environment, tool_version]")
    assert sim.status(text, binding={"environment": "local", "tool_version": "1.0"}) == "VERIFIED"
    for binding in ({"environment": "ci", "tool_version": "1.0"}, {"environment": "local", "tool_version": "2.0"}, {}):
        assert rejection(sim, item, text, binding=binding) == ("rejected", "wrong-scope")


def test_an_equal_tree_satisfies_commit_sha(sim):
    sim.passes(scope={"commit_sha": "old"})
    assert sim.status(contract("binding: [commit_sha]"), binding={"commit_sha": "new"}) == "VERIFIED"
    build = sim.builds(TREE, scope={"commit_sha": "old"})
    text, terms = "task_type: built\nbinding: [commit_sha]\nrequired: [artifact_digest]", {"commit_sha": "new"}
    assert sim.status(text, subject=ARTIFACT, binding=terms, commit_tree=TREE.ref) == "VERIFIED"
    assert rejection(sim, build, text, subject=ARTIFACT, binding=terms, commit_tree=OTHER_TREE.ref)[1] == "wrong-scope"


def test_support_goes_stale_only_after_its_limit(sim):
    item, text = sim.passes(), contract("freshness: {max_age: 30m}")
    sim.wait(minutes=29, seconds=59)
    assert sim.status(text) == "VERIFIED"
    sim.wait(microseconds=1)
    assert rejection(sim, item, text) == ("expired", "stale")


def test_support_holds_only_between_its_own_dates(sim):
    item = sim.passes(valid_at=sim.now + timedelta(days=1), expires_at=sim.now + timedelta(days=2))
    assert rejection(sim, item) == ("rejected", "not-yet-valid")
    sim.wait(days=1)
    assert sim.status() == "VERIFIED"
    sim.wait(days=1)
    assert rejection(sim, item) == ("expired", "stale")


def test_support_dated_after_the_verdict_is_not_yet_valid(sim):
    assert rejection(sim, sim.passes(observed_at=sim.now + timedelta(hours=1))) == ("rejected", "not-yet-valid")


@pytest.mark.parametrize("label", ["policy.pdf@v1", f"sha256:{'d' * 64}"])
def test_a_revised_source(sim, label):
    item = sim.passes(source=Origin("file", "policy.pdf", "v1", content_digest=f"sha256:{'d' * 64}"))
    sim.revise("policy.pdf@v0")
    assert sim.status() == "VERIFIED"
    sim.revise(label)
    assert rejection(sim, item) == ("superseded", "source-revised")


def test_withdrawn_and_superseded_support(sim):
    first, second = sim.passes(), sim.passes()
    sim.supersede(first, second, by="harness")
    withdrawal = sim.withdraw(second, by="stranger")
    assert rejection(sim, first) == ("superseded", "superseded")
    assert rejection(sim, second) == ("revoked", "revoked")
    sim.clear(withdrawal)
    assert sim.finding(second).by == withdrawal and sim.status() == "UNVERIFIED"


@pytest.mark.parametrize("fields", [{"type": "attestation"}, {"issuer": key_ref(key("ci").public.id)}])
def test_a_wrapped_attestation_is_never_taken_on_the_wrappers_word(sim, fields):
    assert rejection(sim, sim.passes("ci", **fields)) == ("rejected", "untrusted-signer")


def test_a_placeholder_takes_its_value_from_the_question(sim):
    text = "task_type: c\nrequired: [{type: command, collect: {run: 'probe --at=${scope.site}'}}]"
    item = sim.passes(method=command("probe", "--at=a b; c"), scope={"site": "a b; c"})
    assert sim.status(text, scope={"site": "a b; c"}) == "VERIFIED"
    assert rejection(sim, item, text) == ("rejected", "wrong-method")


APPROVALS = "task_type: c\nrequired: [{type: approval, signers: [security, sre], threshold: 2}]"


def test_a_threshold_counts_principals_not_items_or_keys(sim):
    sim.trust_key("security", "security's second key", "independent")
    for signer in ("security", "security", "security's second key"):
        sim.records(signer)
    assert rejection(sim, sim.records("ci"), APPROVALS) == ("rejected", "untrusted-signer")
    sim.records("sre")
    assert sim.status(APPROVALS) == "VERIFIED"


def test_a_candidate_supports_once_it_is_bound_and_until_that_is_withdrawn(sim):
    item = sim.passes(claims=[])
    assert sim.status() == "UNVERIFIED"
    binding = sim.bind(item)
    assert sim.status() == "VERIFIED"
    sim.withdraw(binding)
    assert rejection(sim, item) == ("revoked", "revoked")


@pytest.mark.parametrize(
    ("signer", "binder", "reason"),
    [("ci", "agent", "source-too-weak"), ("agent", "ci", "source-too-weak"), ("ci", "stranger", "untrusted-signer")],
)
def test_a_binding_is_as_strong_as_the_weaker_signer(sim, signer, binder, reason):
    item = sim.passes(signer, claims=[])
    sim.bind(item, binder)
    assert rejection(sim, item) == ("rejected", reason)


def test_an_approval_of_one_thing_cannot_be_bound_to_another_by_an_outsider(sim):
    sim.records("sre")
    item = sim.records("security", claims=["something-else"])
    sim.bind(item, "ci")
    assert rejection(sim, item, APPROVALS) == ("rejected", "untrusted-signer")


def test_only_a_document_span_can_be_bound_to_another_subject(sim):
    sim.bind(sim.passes(about=[OTHER_TREE]))
    assert sim.status() == "UNVERIFIED"
    sim.bind(sim.evidence(about=[OTHER_TREE], type="document_span", claims=[]))
    assert sim.status("task_type: c\nrequired: [document_span]") == "VERIFIED"


@pytest.mark.parametrize(
    ("expect", "status"),
    [
        ("facts.n == 1 && scope.k == 'v' && source.system == 'test' && size(subject.gitTree) == 40", "VERIFIED"),
        ("facts.n == 1.0", "VERIFIED"),
        ("facts.n == 2", "FAILED"),
        ("facts.text == 'ok'", "FAILED"),
        ("facts.absent == 1", "INCONCLUSIVE"),
        ("!(facts.absent == 1)", "INCONCLUSIVE"),
        ("facts.n", "INCONCLUSIVE"),
        ("facts.n / 0 == 0", "INCONCLUSIVE"),
        ("!facts.many.exists(x, x < 0)", "INCONCLUSIVE"),
        ("subject.name == 'tree'", "INCONCLUSIVE"),
    ],
)
def test_a_condition_can_only_lower(sim, expect, status):
    sim.passes(facts={"n": 1, "text": "ok\0 not really", "many": list(range(20_000))}, scope={"k": "v"})
    assert sim.status(contract(requirement=f'expect: "{expect}"')) == status


def test_a_true_condition_does_not_rescue_a_failure(sim):
    sim.fails()
    assert sim.status(contract(requirement="expect: 'true'")) == "FAILED"


def test_a_condition_is_not_tried_on_another_method(sim):
    sim.passes(facts={"skipped": 0})
    sim.passes("agent", method=command("true"))
    assert sim.status(contract(requirement="expect: facts.skipped == 0")) == "VERIFIED"


def test_a_condition_sees_a_name_that_the_digest_is_made_from(sim):
    order = Subject.labelled(NAME, "order/7")
    sim.passes(about=[order], facts={"order": "order/7"})
    text = contract(requirement="expect: facts.order == subject.name")
    assert sim.status(text, subject=order) == "VERIFIED"
    assert sim.status(text, subject=Subject("order/8", order.digest)) == "INCONCLUSIVE"
