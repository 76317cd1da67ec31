"""Computes logged verdicts again. A replay is about the past: it logs nothing and passes no gate."""

from collections.abc import Callable, Iterator
from datetime import datetime

from msgspec import Struct, structs

from attest.errors import AttestError, IntegrityError
from attest.log.reader import Reader
from attest.model.results.verdict import ClaimResult, LogPosition, Problem, Verdict
from attest.model.statements.predicates import Decision, Evidence, Seal
from attest.model.statements.subject import Subject, short
from attest.model.trust.types import Trust
from attest.model.vocabulary import Status
from attest.subjects.resolve import PathLike
from attest.verify.integrity import VerifiedEntry, check_complete, check_seal
from attest.verify.judge import judge
from attest.verify.receipt import check_decision, check_rules
from attest.workspace.context.config_files import NamedText, parse_contract, parse_trust
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.ledger.listing import decision_of


class Cause(Struct, frozen=True):
    """`id` is the entry that made the difference, if one did."""

    id: str | None
    message: str


class Replay(Struct, frozen=True, kw_only=True):
    """`matches`: the log as it then was gives the recorded verdict. `now` and `causes` come with known-now."""

    id: str
    subject: Subject
    time: datetime
    recorded: Status
    recomputed: Status
    matches: bool
    now: Status | None = None
    causes: list[Cause] = []
    problems: list[Problem] = []
    claims: list[ClaimResult] = []

    @property
    def holds(self) -> bool:
        return self.matches and self.now in (None, self.recorded)


def replay(workspace: WorkspaceContext, verdict_id: str, *, known_now: bool, trust: PathLike | None) -> Replay:
    if known_now:
        workspace.backend.flush()
    replayer = _Replayer(workspace, known_now, trust)
    with workspace.log.read() as reader:
        return replayer.replay(reader, reader.find(verdict_id))


def revisit(workspace: WorkspaceContext, reader: Reader, entry: VerifiedEntry) -> tuple[Verdict, Replay]:
    """The verdict as it was, computed again, and what has become of it."""
    return _Replayer(workspace, True, None).both(reader, entry)


def replay_all(
    workspace: WorkspaceContext, *, known_now: bool, trust: PathLike | None, progress: Callable[[int, int], None]
) -> Iterator[Replay]:
    if known_now:
        workspace.backend.flush()
    replayer = _Replayer(workspace, known_now, trust)
    with workspace.log.read() as reader:
        indexes = sorted(at for page in reader.pages(["verdict"], None, []) for at in page)
    for done, index in enumerate(indexes, start=1):
        # A reader each, so that memory does not grow with the log.
        with workspace.log.read() as reader:
            result = replayer.replay(reader, reader.entry(index))
        progress(done, len(indexes))
        yield result


class _Replayer:
    def __init__(self, workspace: WorkspaceContext, known_now: bool, trust: PathLike | None) -> None:
        if trust is not None and not known_now:
            raise AttestError("bad-usage", "a plain replay uses the trust that the verdict used", "add --known-now")
        self.workspace = workspace
        self.known_now = known_now
        self.present = workspace.config.trust(trust)
        self.replaces_trust = trust is not None

    def replay(self, reader: Reader, entry: VerifiedEntry) -> Replay:
        return self.both(reader, entry)[1]

    def both(self, reader: Reader, entry: VerifiedEntry) -> tuple[Verdict, Replay]:
        decision = decision_of(entry)
        check_rules(decision)
        now, causes, problems = None, [], []
        try:
            seal = self._seal(reader, entry, decision)
            sealed = reader.closure(seal.roots, seal.index)
            check_complete(seal, [each.links for each in sealed])
            trust = parse_trust(NamedText(self.workspace.snapshots.get(decision.trust).decode(), "the stored trust"))
            then = self._judge(decision, sealed, trust, LogPosition(seal.origin, seal.index))
            if self.known_now:
                trust = self.present if self.replaces_trust else trust.with_revoked(self.present.revoked)
                entries = reader.closure(seal.roots)
                now = self._judge(decision, entries, trust, LogPosition(seal.origin, reader.head.size))
                later = [each for each in entries if each.index > seal.index]
                causes = _causes(then, now, later) if now.status is not then.status else []
        except IntegrityError as error:
            then, problems = Verdict.broken(error), [Problem.of(error)]
        return structs.replace(then, id=entry.id), Replay(
            id=entry.id,
            subject=decision.question.subject,
            time=decision.time,
            recorded=decision.status,
            recomputed=then.status,
            matches=not problems
            and (then.status, [c.decided() for c in then.claims]) == (decision.status, decision.claims),
            now=None if now is None else now.status,
            causes=causes,
            problems=problems,
            claims=(then if now is None else now).claims,
        )

    def _seal(self, reader: Reader, entry: VerifiedEntry, decision: Decision) -> Seal:
        sealed = reader.get(decision.seal)
        if sealed is None:
            raise IntegrityError("wrong-verdict", f"the verdict's seal {short(decision.seal)} is not in the log")
        seal = check_seal(sealed.index, sealed.predicate, self.workspace.log.identity)
        check_decision(entry, sealed.id, seal)
        return seal

    def _judge(self, decision: Decision, entries: list[VerifiedEntry], trust: Trust, log: LogPosition) -> Verdict:
        text = self.workspace.snapshots.get(decision.question.contract).decode()
        contract = parse_contract(text, "the stored contract")
        return judge(
            decision.question,
            contract,
            entries,
            trust,
            at=decision.time,
            log=log,
            originals=self.workspace.originals(entries),
        )


def _causes(then: Verdict, now: Verdict, later: list[VerifiedEntry]) -> list[Cause]:
    causes = []
    earlier = {each.id: each for each in then.claims}
    for new in now.claims:
        if (old := earlier.get(new.id)) is None:
            causes.append(Cause(None, f"a later list adds the claim {new.id}, which is {new.status}"))
            continue
        before = {each.id: (each.supports, each.refutes) for each in old.evidence}
        for each in new.evidence:
            if before.get(each.id, (False, False)) == (each.supports, each.refutes):
                continue
            if each.state == "admitted":
                what = f"{each.polarity} {new.id}: {each.detail or each.summary}"
            else:
                what = f"no longer counts for {new.id}: {each.reason}, {each.detail}"
            causes.append(Cause(each.by or each.id, f"{short(each.id)} {what}"))
    counted = {each.id for each in then.outcomes if each.counts}
    for outcome in now.outcomes:
        if outcome.state != "done" and outcome.counts != (outcome.id in counted):
            what = (
                f"says {outcome.state}: {outcome.reason}" if outcome.counts else f"no longer counts: {outcome.detail}"
            )
            causes.append(Cause(outcome.id, f"outcome {short(outcome.id)} {what}"))
    sources = {each.subject.ref for claim in then.claims for each in claim.requirements if each.subject}
    for entry in later:
        built_from = entry.predicate.provenance.built_from if isinstance(entry.predicate, Evidence) else None
        if built_from and built_from not in sources and now.subject and now.subject.ref in entry.refs:
            causes.append(Cause(entry.id, f"{short(entry.id)} built the subject from {Subject.of(built_from)}"))
    notes = [note for claim in now.claims for note in claim.notes]
    return causes or [Cause(None, "; ".join(notes) or "the sources that its builds name have changed")]
