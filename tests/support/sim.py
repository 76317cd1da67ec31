"""An in-memory log with real keys and no rules for appending, so that a test can also play a cheat."""

import textwrap
from datetime import UTC, datetime, timedelta
from functools import cache

from msgspec import structs

from attest.keys.private import LogKeys, SigningKey
from attest.model.collectors.parameters import RunMethod
from attest.model.contract.load import load_contract
from attest.model.results.receipt import MEDIA_TYPE, LoggedEntry, Receipt
from attest.model.results.verdict import RULES_VERSION, LogPosition
from attest.model.statements.predicates import (
    CaptureMethod,
    Decision,
    Evidence,
    Lifecycle,
    Origin,
    Outcome,
    Provenance,
    Seal,
)
from attest.model.statements.question import Question
from attest.model.statements.statement import PAYLOAD_TYPE
from attest.model.statements.subject import SOURCE, Subject, content_ref, entry_ref, key_ref
from attest.model.trust.types import Principal, Trust
from attest.verify.closure import can_be_sealed, closure, closure_hash
from attest.verify.integrity import open_entry
from attest.verify.judge import judge
from attest.wire import b64, dsse, merkle
from attest.wire.checkpoint import Checkpoint

TREE = Subject("tree", {"gitTree": "a" * 40})
OTHER_TREE = Subject("other", {"gitTree": "b" * 40})
ARTIFACT = Subject("app.tar", {"sha256": "c" * 64})
START = datetime(2024, 1, 1, tzinfo=UTC)
PEOPLE = {
    "agent": ("agent", ()),
    "harness": ("harness", ("verify",)),
    "admin": ("harness", ("admin",)),
    "second-admin": ("harness", ("admin",)),
    "ci": ("independent", ()),
    "security": ("independent", ()),
    "sre": ("independent", ()),
}
SIMPLE = """
claims:
  c:
    required: [{type: test_exit_code, collect: {run: pytest}}]
"""


@cache
def key(name):
    return SigningKey.generate()


@cache
def contract_of(text):
    return load_contract(textwrap.dedent(text), "attest.yaml")


def command(*argv, **parameters):
    return RunMethod(argv, **{"env": (), **parameters}).captured()


def signed_again(entry, signer, change=lambda payload: payload):
    payload = change(b64.decode(entry.envelope.payload))
    signature = signer.sign_bytes(dsse.pae(PAYLOAD_TYPE, payload))
    return structs.replace(entry, envelope=dsse.wrap(PAYLOAD_TYPE, payload, signature), verifier=signer.public.text)


class Sim:
    def __init__(self, origin="log.example"):
        self.keys = LogKeys.generate(origin)
        self.trust = Trust().with_log(self.keys.public)
        for name, (role, may) in PEOPLE.items():
            self.trust_key(name, name, role, may)
        self.now = START
        self.signed, self.entries, self.hashes, self.originals = [], [], {}, {}
        self.frontier = merkle.Frontier()

    def trust_key(self, name, key_name, role, may=()):
        public = key(key_name).public
        self.trust = self.trust.with_principal(Principal(name, role, frozenset(may), {public.id: public}))

    def wait(self, **duration):
        self.now += timedelta(**duration)

    def append(self, signed):
        self.signed.append(signed)
        self.hashes |= {(level, at): each for level, at, each in self.frontier.push(signed.leaf_hash)}
        head = Checkpoint(self.keys.origin, self.frontier.size, self.frontier.root())
        self.entries.append(open_entry(self.logged(head.size - 1), head))
        self.wait(seconds=1)
        return signed.id

    def logged(self, index):
        signed = self.signed[index]
        proof = merkle.prove_inclusion(lambda *place: self.hashes[place], index, self.frontier.size)
        envelope = dsse.wrap(PAYLOAD_TYPE, signed.payload, signed.signature)
        return LoggedEntry(index, envelope, b64.encode(signed.spki), [b64.encode(each) for each in proof])

    def evidence(self, by="harness", *, about=(TREE,), method=None, built_from=None, issuer=None, **fields):
        method = method or command("pytest")
        provenance = Provenance(by, method, method.name != "record", "1.0", built_from and built_from.ref, issuer)
        defaults = {
            "type": "command",
            "provides": ["test_exit_code"],
            "polarity": "supports",
            "claims": ["c"],
            "facts": {},
            "snapshots": [],
            "source": Origin("test"),
            "scope": {},
            "observed_at": self.now,
        }
        return self.append(
            key(by).sign(list(about), Evidence(**key(by).stamp(), provenance=provenance, **defaults | fields))
        )

    def passes(self, by="harness", **fields):
        return self.evidence(by, **fields)

    def fails(self, by="harness", **fields):
        return self.evidence(by, polarity="refutes", **fields)

    def records(self, by, type="approval", **fields):
        return self.evidence(by, method=CaptureMethod("record", {}), type=type, provides=[], **fields)

    def builds(self, tree, by="harness", **fields):
        fields = {"claims": ["built"], "provides": ["artifact_digest"], "method": command("make"), **fields}
        return self.evidence(by, about=(tree, ARTIFACT), built_from=tree, **fields)

    def outcome(self, state, by="agent", *, about=TREE, scope=None):
        return self.append(
            key(by).sign([about], Outcome(**key(by).stamp(), state=state, scope=scope or {}, observed_at=self.now))
        )

    def change(self, by, subject, **fields):
        return self.append(key(by).sign([subject], Lifecycle(**key(by).stamp(), observed_at=self.now, **fields)))

    def withdraw(self, entry_id, by="admin", *, clear=False):
        return self.change(by, Subject.of(entry_ref(entry_id)), action="revoke", reason="test", clear=clear)

    def clear(self, entry_id, by="admin"):
        return self.withdraw(entry_id, by, clear=True)

    def supersede(self, old, new, by="admin", *, clear=False):
        return self.change(
            by, Subject.of(entry_ref(old)), action="supersede", replacement=new, reason="test", clear=clear
        )

    def revoke_key(self, name, by="admin", *, clear=False):
        return self.change(by, Subject.of(key_ref(key(name).public.id)), action="revoke", reason="test", clear=clear)

    def revise(self, label, by="harness"):
        return self.change(by, Subject.labelled(SOURCE, label), action="revise")

    def bind(self, entry_id, by="harness", *, claim="c", to=TREE, polarity="supports"):
        return self.change(by, to, action="bind", target=entry_id, claims=(claim,), polarity=polarity)

    def question(self, contract=SIMPLE, *, subject=TREE, gate=None, scope=None, binding=None, commit_tree=None):
        digest = contract_of(contract).digest
        return Question(
            subject=subject,
            contract=digest,
            gate=gate,
            scope=scope or {},
            binding=binding or {},
            commit_tree=commit_tree,
        )

    def closure(self, roots):
        sealable = [each for each in self.entries if can_be_sealed(each.predicate)]
        found = closure(
            [root.ref for root in roots],
            lambda ref: [each.links for each in sealable if ref in each.refs],
            {each.id: each.links for each in sealable}.get,
        )
        return [self.entries[each.index] for each in found]

    def judge(self, contract=SIMPLE, *, entries=None, **asked):
        question = self.question(contract, **asked)
        entries = self.entries if entries is None else entries
        asked = question, contract_of(contract), entries, self.trust
        return judge(*asked, at=self.now, log=LogPosition("log", 0), originals=self.originals)

    def status(self, contract=SIMPLE, **asked):
        return self.judge(contract, **asked).status.value.removeprefix("SUCCESS_")

    def finding(self, entry_id, contract=SIMPLE, **asked):
        claims = self.judge(contract, **asked).claims
        return next(each for claim in claims for each in claim.evidence if each.id == entry_id)

    def receipt(self, contract=SIMPLE, *, listing=None, seal_key=None, seal=None, decision=None, **asked):
        """`listing`, `seal_key`, `seal` and `decision` let the operator or the verifier lie."""
        question = self.question(contract, **asked)
        entries = self.closure(question.roots)
        entries = listing(entries) if listing else entries
        signer, index = seal_key or self.keys.seal, len(self.entries)
        roots, digest = [root.ref for root in question.roots], closure_hash(each.links for each in entries)
        honest = Seal(
            **signer.stamp(),
            origin=self.keys.origin,
            index=index,
            time=self.now,
            roots=roots,
            count=len(entries),
            hash=digest,
        )
        verdict = self.judge(contract, entries=entries, **asked)
        seal_id = self.append(signer.sign(question.roots, structs.replace(honest, **seal or {})))
        decided = Decision(
            **key("harness").stamp(),
            seal=seal_id,
            time=honest.time,
            question=question,
            trust=content_ref(b""),
            rules=RULES_VERSION,
            status=verdict.status,
            claims=[each.decided() for each in verdict.claims],
        )
        self.append(key("harness").sign([question.subject], structs.replace(decided, **decision or {})))
        return Receipt(
            media_type=MEDIA_TYPE,
            checkpoint=self.keys.sign_checkpoint(self.frontier.size, self.frontier.root())[0],
            seal=self.logged(index),
            verdict=self.logged(index + 1),
            contract=contract_of(contract).text,
            entries=[self.logged(each.index) for each in entries],
            snapshots={},
        )
