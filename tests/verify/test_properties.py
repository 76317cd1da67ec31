"""What must hold for any history. Histories come from seeds, so a failure names the one to replay."""

import random
from collections import Counter
from datetime import timedelta
from functools import cache

import pytest
from msgspec import structs
from sim import ARTIFACT, OTHER_TREE, PEOPLE, TREE, Sim, command

from attest.errors import IntegrityError
from attest.model.results.verdict import Verdict
from attest.model.statements.predicates import Evidence, Origin
from attest.model.statements.subject import RUN, Subject
from attest.model.vocabulary import Status, worst
from attest.verify.receipt import open_receipt
from attest.verify.recipient import RecipientOptions, judge_receipt

SIGNERS = [*PEOPLE, "harness", "ci", "ci", "stranger"]
A_RUN = Subject.labelled(RUN, "r1")


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.sim = Sim()
        pick = self.random.choice
        self.scope = pick([{}, {}, {"environment": "production"}, {"run_id": "r1"}])
        self.terms = {"subject": pick([TREE, ARTIFACT]), "scope": self.scope, "gate": pick([None, "g", "g"])}
        self.contract = f"""
        on_conflict: {pick(["latest", "latest", "inconclusive", "refute"])}
        on_missing: {pick(["UNVERIFIED", "UNVERIFIED", "FAILED", "BLOCKED"])}
        freshness: {{max_age: 1h}}
        claims:
          built: {{required: [artifact_digest]}}
          c:
            about: {pick(["subject", "{source_of: built}", "run" if "run_id" in self.scope else "subject"])}
            required: [{{type: test_exit_code, {pick(["", "collect: {run: pytest}, "])}expect: facts.ok}}]
            optional: [document_span]
          d:
            requires: [c]
            required: [{{type: approval, signers: [security, sre], threshold: {pick([1, 2])}}}]
        gates: {{g: {{claims: [c]}}}}
        """
        moves = [self.support] * 6 + [self.refutation, self.withdrawal, self.clearing, self.binding, self.outcome]
        steps = [pick(moves) for _ in range(self.random.randrange(10))] + [self.honest_work] * (pick([0, 1, 1, 1]))
        self.random.shuffle(steps)
        for step in steps:
            step()

    def honest_work(self):
        about = [TREE, ARTIFACT, A_RUN]
        self.sim.builds(TREE, scope=self.scope)
        self.sim.passes("ci", about=about, facts={"ok": True}, scope=self.scope)
        for signer in ("security", "sre"):
            self.sim.records(signer, about=about, claims=["d"], scope=self.scope)

    def evidence(self, **fields):
        pick, sim = self.random.choice, self.sim
        fields |= {
            "scope": pick([self.scope, self.scope, {}, {"environment": "staging", "run_id": "r2"}]),
            "observed_at": sim.now - timedelta(minutes=pick([0, 0, 0, 5, 90])),
            "facts": pick([{"ok": True}] * 6 + [{"ok": False}, {}]),
            "source": Origin("test", pick(["a", "b"]), "v1"),
        }
        kind, signer, about = self.random.random(), pick(SIGNERS), [pick([TREE, TREE, OTHER_TREE, ARTIFACT, A_RUN])]
        claims = pick([["c"], ["c"], ["d"], ["built"], []])
        if kind < 0.15:
            return sim.builds(pick([TREE, OTHER_TREE]), signer, **fields)
        if kind < 0.35:
            return sim.records(signer, pick(["approval", "document_span"]), about=about, claims=claims, **fields)
        return sim.evidence(
            signer, about=about, claims=claims, method=command(pick(["pytest", "pytest", "true"])), **fields
        )

    def support(self):
        self.evidence()

    def refutation(self):
        if self.random.random() < 0.25:
            self.binding("refutes")
        else:
            self.evidence(polarity="refutes")

    def withdrawal(self, clear=False):
        pick, sim = self.random.choice, self.sim
        by, kind = pick(["admin", "admin", "second-admin", "harness", "stranger"]), self.random.random()
        if kind < 0.25 or not sim.entries:
            sim.revoke_key(pick(SIGNERS), by, clear=clear)
        elif kind < 0.35 and not clear:
            sim.revise(pick(["a@v1", "b@v1"]), by)
        elif kind < 0.5:
            sim.supersede(pick(sim.entries).id, pick(sim.entries).id, by, clear=clear)
        else:
            sim.withdraw(pick(sim.entries).id, by, clear=clear)

    def clearing(self):
        self.withdrawal(clear=True)

    def binding(self, polarity=None):
        pick = self.random.choice
        items = [entry.id for entry in self.sim.entries if isinstance(entry.predicate, Evidence)]
        if items:
            polarity = polarity or pick(["supports", "supports", "refutes"])
            self.sim.bind(pick(items), pick(SIGNERS), claim=pick("cd"), to=pick([TREE, ARTIFACT]), polarity=polarity)

    def outcome(self):
        pick = self.random.choice
        state, by = pick(["done", "done", "failed", "blocked"]), pick(["agent", "agent", "stranger"])
        self.sim.outcome(state, by, about=pick([TREE, ARTIFACT, A_RUN]), scope=pick([self.scope, {}]))

    def judge(self, **how):
        return self.sim.judge(self.contract, **self.terms, **how)


@cache
def judged_world(seed):
    """Returns a world and its verdict, which several tests share. They must log nothing in it."""
    world = World(seed)
    return world, world.judge()


def test_the_seeds_reach_every_status_often():
    counts = Counter(verdict.status for _, verdict in map(judged_world, range(400)))
    assert set(counts) == set(Status) - {Status.INTEGRITY_BROKEN}
    assert min(counts.values()) >= 15, counts


@pytest.mark.parametrize("bad_news", [World.refutation, World.withdrawal])
def test_a_refutation_or_a_withdrawal_never_improves_a_verdict(bad_news):
    worsened = 0
    for seed in range(400):
        world = World(seed)
        after = world.judge()
        for _ in range(4):
            bad_news(world)
            before, after = after, world.judge()
            for old, new in zip([before, *before.claims], [after, *after.claims], strict=True):
                assert worst([old.status, new.status]) is new.status, f"seed {seed}"
            worsened += after.status is not before.status
    assert worsened > 50


def test_the_verdict_on_a_closure_equals_that_on_the_whole_log():
    smaller = 0
    for seed in range(600):
        world, verdict = judged_world(seed)
        closure = world.sim.closure(world.sim.question(world.contract, **world.terms).roots)
        assert world.judge(entries=closure) == verdict, f"seed {seed}"
        smaller += len(closure) < len(world.sim.entries)
    assert smaller > 200


def test_a_verdict_does_not_depend_on_the_order_that_entries_are_handed_over_in():
    for seed in range(100):
        world, verdict = judged_world(seed)
        assert world.judge(entries=world.random.sample(world.sim.entries, len(world.sim.entries))) == verdict


def test_dropping_adding_or_swapping_any_entry_of_a_receipt_is_caught(no_network):
    tried = 0
    for seed in range(25):
        world = World(seed)
        sim, expected = world.sim, world.judge(entries=None).status
        receipt = sim.receipt(world.contract, **world.terms)
        entries, everything = receipt.entries, [sim.logged(index) for index in range(len(sim.entries))]

        def verdict(entries, receipt=receipt, sim=sim):
            try:
                opened = open_receipt(structs.replace(receipt, entries=entries), sim.trust)
            except IntegrityError as error:
                return Verdict.broken(error)
            return judge_receipt(opened, sim.trust, RecipientOptions(as_issued=True), now=sim.now)

        assert verdict(entries).status is expected
        forgeries = [sorted([*entries, extra], key=lambda entry: entry.index) for extra in everything]
        for place, entry in enumerate(entries):
            forgeries.append(entries[:place] + entries[place + 1 :])
            forgeries += [[*entries[:place], other, *entries[place + 1 :]] for other in everything if other != entry]
            forgeries += [[*entries[: place - 1], entry, entries[place - 1], *entries[place + 1 :]]] if place else []
        for forged in forgeries:
            assert [problem.code for problem in verdict(forged).integrity.problems] == ["incomplete"], f"seed {seed}"
        tried += len(forgeries)
    assert tried > 1000
