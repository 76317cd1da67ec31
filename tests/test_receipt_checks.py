"""The recipient's checks, one forgery each, with sockets disabled."""

import json
import random
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import structs
from sim import ARTIFACT, OTHER_TREE, SIMPLE, TREE, Sim, contract_of, key

from attest.errors import AttestError, IntegrityError
from attest.model.predicates import Snapshot
from attest.model.receipt import load_receipt
from attest.model.statement import PAYLOAD_TYPE
from attest.model.subject import content_ref, key_ref
from attest.model.verdict import Verdict
from attest.verify.receipt import Ask, judge_receipt, open_receipt
from attest.wire import b64, dsse, note

pytestmark = pytest.mark.usefixtures("no_network")


def received(sim, receipt, contract=SIMPLE, **ask):
    ask = {"subject": TREE, "contract": contract and contract_of(contract), **ask}
    try:
        opened = open_receipt(receipt, sim.trust, ask.pop("origin", None))
    except IntegrityError as error:
        return Verdict.broken(error)
    return judge_receipt(opened, sim.trust, Ask(**ask), now=sim.now)


def problem(sim, receipt, **changes):
    verdict = received(sim, structs.replace(receipt, **changes))
    assert (verdict.exit_code, verdict.claims, verdict.integrity.ok, bool(verdict)) == (6, [], False, False)
    return verdict.integrity.problems[0].code


@pytest.fixture
def receipt(sim):
    sim.passes()
    return sim.receipt()


def signed_again(entry, signer, change=lambda payload: payload):
    payload = change(b64.decode(entry.envelope.payload))
    signature = signer.sign_bytes(dsse.pae(PAYLOAD_TYPE, payload))
    return structs.replace(entry, envelope=dsse.wrap(PAYLOAD_TYPE, payload, signature), verifier=signer.public.text)


def test_an_honest_receipt_passes_and_says_what_was_not_checked(sim, receipt):
    verdict = received(sim, receipt)
    assert verdict and verdict.issued.signer == "harness"
    assert any("after the seal" in each for each in verdict.not_checked)


def test_another_log_of_the_same_name(sim):
    forger = Sim()
    forger.passes()
    assert problem(sim, forger.receipt()) == "untrusted-log"


def test_an_edited_checkpoint(sim, receipt):
    assert problem(sim, receipt, checkpoint=receipt.checkpoint.replace("\n3\n", "\n4\n")) == "bad-checkpoint"


def test_a_checkpoint_of_another_origin_under_the_trusted_key(sim, receipt):
    text = receipt.checkpoint.partition("\n\n")[0].replace("log.example", "else.example") + "\n"
    assert problem(sim, receipt, checkpoint=note.sign(text, "log.example", sim.keys.checkpoint)) == "bad-checkpoint"


@pytest.mark.parametrize(
    ("forge", "code"),
    [
        (lambda e: structs.replace(e, index=1), "not-included"),
        (lambda e: structs.replace(e, index=-1), "not-included"),
        (lambda e: structs.replace(e, proof=e.proof[::-1]), "not-included"),
        (lambda e: structs.replace(e, proof=["!"]), "malformed-entry"),
        (lambda e: structs.replace(e, verifier=key("ci").public.text), "bad-signature"),
        (lambda e: structs.replace(e, verifier="AAAA"), "malformed-entry"),
        (lambda e: structs.replace(e, envelope=structs.replace(e.envelope, signatures=[])), "malformed-entry"),
        (
            lambda e: structs.replace(e, envelope=structs.replace(e.envelope, signatures=e.envelope.signatures * 2)),
            "malformed-entry",
        ),
        (lambda e: signed_again(e, key("ci")), "wrong-signer"),
        (lambda e: signed_again(e, key("harness")), "not-included"),
        (
            lambda e: signed_again(
                e, key("harness"), lambda p: p.replace(b'"facts":', b'"polarity":"refutes","facts":')
            ),
            "malformed-entry",
        ),
        (
            lambda e: signed_again(e, key("harness"), lambda p: p.replace(b'"facts":', b'"void":true,"facts":')),
            "malformed-entry",
        ),
        (
            lambda e: signed_again(e, key("harness"), lambda p: p.replace(b"evidence:v1", b"evidence:v2")),
            "malformed-entry",
        ),
        (lambda e: signed_again(e, key("harness"), lambda p: p.replace(b"a" * 40, b"A" * 40)), "malformed-entry"),
    ],
)
def test_a_forged_entry(sim, receipt, forge, code):
    assert problem(sim, receipt, entries=[forge(receipt.entries[0])]) == code


def test_parts_of_two_receipts_do_not_make_one(sim):
    sim.passes()
    sim.receipt()
    sim.fails()
    receipt = sim.receipt()
    old_seal, old_verdict = sim.logged(1), sim.logged(2)
    assert problem(sim, receipt, seal=old_seal, entries=receipt.entries[:1]) == "wrong-verdict"
    assert problem(sim, receipt, verdict=old_verdict) == "wrong-verdict"
    assert problem(sim, receipt, verdict=receipt.seal) == "wrong-verdict"
    assert problem(sim, receipt, seal=receipt.verdict) == "bad-seal"


def test_a_swapped_contract(sim, receipt):
    assert problem(sim, receipt, contract=f"min_source: self_report\n{receipt.contract}") == "wrong-contract"


@pytest.mark.parametrize(
    "lie", [{"seal_key": key("harness")}, {"seal": {"index": 0}}, {"seal": {"origin": "else.example"}}]
)
def test_a_seal_that_is_not_the_logs_word_for_its_place(sim, lie):
    sim.passes()
    assert problem(sim, sim.receipt(**lie)) == "bad-seal"


def test_a_revoked_seal_key(sim, receipt):
    sim.trust = sim.trust.with_revoked([sim.keys.seal.public.id])
    assert problem(sim, receipt) == "untrusted-log"


def test_a_seal_that_lists_a_stranger_to_its_roots(sim):
    sim.passes(about=[OTHER_TREE])
    assert problem(sim, sim.receipt(listing=lambda _: list(sim.entries))) == "bad-seal"


def test_a_seal_that_lists_a_binding_without_its_target(sim):
    sim.bind(sim.fails(about=[OTHER_TREE], type="document_span"))
    assert problem(sim, sim.receipt(listing=lambda entries: entries[1:])) == "incomplete"


def test_the_issued_status_has_no_part_in_the_result(sim):
    sim.fails()
    verdict = received(sim, sim.receipt(decision={"status": "SUCCESS_VERIFIED"}), as_issued=True)
    assert (verdict.status, verdict.issued.status, verdict.integrity.ok) == ("FAILED", "SUCCESS_VERIFIED", True)


def test_a_key_inside_the_receipt_earns_no_trust(sim, receipt):
    sim.trust = structs.replace(sim.trust, principals={})
    verdict = received(sim, receipt)
    assert (verdict.exit_code, verdict.integrity.ok, verdict.claims[0].evidence[0].reason) == (
        3,
        True,
        "untrusted-signer",
    )


def test_newer_rules_are_not_guessed_at(sim):
    with pytest.raises(AttestError, match="upgrade") as refusal:
        received(sim, sim.receipt(decision={"rules": 99}))
    assert refusal.value.code == "newer-format"


def test_snapshots_must_be_signed_ones_and_an_attestations_original_cannot_be_left_out(sim):
    digest = content_ref(b"original")
    sim.originals[digest] = b"original"
    sim.passes(issuer=key_ref(key("ci").public.id), snapshots=[Snapshot("original", digest, 8, "application/json")])
    receipt = sim.receipt()
    whole = {digest: b64.encode(b"original")}
    assert received(sim, structs.replace(receipt, snapshots=whole)).integrity.ok
    assert problem(sim, receipt) == "incomplete"
    assert problem(sim, receipt, snapshots={digest: b64.encode(b"another")}) == "bad-snapshot"
    assert problem(sim, receipt, snapshots={**whole, content_ref(b"x"): b64.encode(b"x")}) == "bad-snapshot"


def test_a_subject_or_run_that_is_not_a_root_is_not_judged(sim):
    sim.passes(scope={"run_id": "r1"})
    sim.builds(TREE)
    for verdict in (received(sim, sim.receipt(subject=ARTIFACT)), received(sim, sim.receipt(), scope={"run_id": "r1"})):
        assert (verdict.exit_code, verdict.claims) == (3, [])
        assert "the receipt covers" in verdict.notes[0]
    assert received(sim, sim.receipt(scope={"run_id": "r1"}), scope={"run_id": "r1"})


def test_a_question_left_to_the_sender_passes_only_as_issued(sim, receipt):
    for ask in ({"subject": None}, {"contract": None}, {"subject": None, "contract": None}):
        verdict = received(sim, receipt, **ask)
        assert (verdict.status, verdict.claims[0].status) == ("SUCCESS_UNVERIFIED", "SUCCESS_VERIFIED")
        assert received(sim, receipt, **ask, as_issued=True)
    assert received(sim, receipt, subject=OTHER_TREE, as_issued=True).exit_code == 3


def test_a_failure_shows_even_with_no_question(sim):
    sim.fails()
    assert received(sim, sim.receipt(), None, subject=None).exit_code == 1


def test_the_senders_gate_and_scope_are_not_the_recipients(sim):
    text = "claims: {c: {required: [command]}, d: {required: [approval]}}\ngates: {easy: {claims: [c]}}"
    sim.passes(scope={"shard": "1"})
    sim.fails(scope={"shard": "2"})
    receipt = sim.receipt(text, gate="easy", scope={"shard": "1"})
    assert received(sim, receipt, text, as_issued=True)
    assert received(sim, receipt, text, gate="easy", scope={"shard": "1"})
    assert received(sim, receipt, text, gate="easy").status == "INCONCLUSIVE"
    assert received(sim, receipt, text, scope={"shard": "1"}).status == "SUCCESS_UNVERIFIED"


def test_binding_values_default_to_the_senders(sim):
    text = f"binding: [environment]\n{SIMPLE}"
    sim.passes(scope={"environment": "local"})
    receipt = sim.receipt(text, binding={"environment": "local"})
    assert received(sim, receipt, text).question.binding == {"environment": "local"}
    assert received(sim, receipt, text)
    assert received(sim, receipt, text, scope={"environment": "ci"}).exit_code == 3


def test_the_recipients_own_contract_or_digest_decides(sim, receipt):
    assert received(sim, receipt, f"min_source: independent\n{SIMPLE}").exit_code == 3
    for digest, code in ((contract_of(SIMPLE).digest, 0), (content_ref(b"another"), 3)):
        assert (
            judge_receipt(
                open_receipt(receipt, sim.trust), sim.trust, Ask(subject=TREE, contract=digest), now=sim.now
            ).exit_code
            == code
        )


def test_freshness_is_judged_at_the_seal_and_max_age_now(sim):
    text = f"freshness: {{max_age: 1m}}\n{SIMPLE}"
    sim.passes()
    receipt = sim.receipt(text)
    sim.wait(days=2)
    assert received(sim, receipt, text, max_age=timedelta(days=3))
    assert "old" in received(sim, receipt, text, max_age=timedelta(days=1)).notes[0]
    sim.wait(days=-3)
    verdict = received(sim, receipt, text, max_age=timedelta(days=3))
    assert verdict.exit_code == 3 and "future" in verdict.notes[0]


def test_with_several_logs_the_recipient_names_one(sim, receipt):
    sim.trust = sim.trust.with_log(Sim("scratch.example").keys.public)
    with pytest.raises(AttestError) as refusal:
        received(sim, receipt)
    assert refusal.value.code == "ambiguous-log"
    assert received(sim, receipt, origin="log.example")
    assert received(sim, receipt, origin="scratch.example").integrity.problems[0].code == "untrusted-log"


def test_a_quorum_of_witnesses(sim, receipt):
    privates = {name: Ed25519PrivateKey.generate() for name in ("one.example", "two.example")}
    keys = {
        name: note.NoteKey(name, note.COSIGNATURE, each.public_key().public_bytes_raw())
        for name, each in privates.items()
    }
    sim.trust = structs.replace(sim.trust, witnesses=tuple(keys.values()), quorum=2)
    text = receipt.checkpoint.partition("\n\n")[0] + "\n"

    def line(name, signed_time=7):
        signature = privates[name].sign(f"cosignature/v1\ntime {signed_time}\n{text}".encode())
        return f"\N{EM DASH} {name} {b64.encode(keys[name].id + (7).to_bytes(8) + signature)}\n"

    both = line("one.example") + line("two.example")
    assert received(sim, structs.replace(receipt, checkpoint=receipt.checkpoint + both))
    assert problem(sim, receipt) == "no-quorum"
    assert problem(sim, receipt, checkpoint=receipt.checkpoint + line("one.example") * 2) == "no-quorum"
    assert problem(sim, receipt, checkpoint=receipt.checkpoint + line("one.example", 8)) == "bad-checkpoint"
    assert problem(sim, receipt, checkpoint=f"{text}\n{both}") == "untrusted-log"


def test_no_changed_byte_goes_unnoticed(sim, receipt):
    data, chance = json.dumps(json.loads(receipt.to_bytes()), separators=(",", ":")).encode(), random.Random(1)
    codes = set()
    for position in chance.sample(range(len(data)), 1500):
        changed = bytearray(data)
        changed[position] ^= 1 << chance.randrange(7)
        try:
            codes.add(received(sim, load_receipt(bytes(changed), "r")).exit_code)
        except AttestError as error:
            codes.add(error.exit_code)
    assert codes == {2, 6}
