"""The recipient's side: check a receipt under one's own trust, then ask it one's own question."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from msgspec import Struct, structs

from attest.errors import AttestError, IntegrityError, suggest
from attest.model.contract.load import load_contract
from attest.model.contract.types import Contract
from attest.model.results.receipt import Receipt, countersigned_bytes
from attest.model.results.verdict import RULES_VERSION, Integrity, Issued, Later, LogPosition, Verdict
from attest.model.statements.predicates import Decision, Seal, snapshots_of
from attest.model.statements.question import COMMIT_KEY, Question
from attest.model.statements.subject import Subject, content_ref, short_ref
from attest.model.statements.summary import summarise
from attest.model.times import CLOCK_SKEW, format_duration, format_instant
from attest.model.trust.types import Identity, Trust, TrustedLog
from attest.model.vocabulary import Status, worst
from attest.verify.closure import Links, can_be_sealed, closure
from attest.verify.integrity import VerifiedEntry, check_complete, check_seal, open_checkpoint, open_entry
from attest.verify.judge import judge, needed_snapshots
from attest.wire import b64
from attest.wire.checkpoint import Checkpoint


class OpenedReceipt(Struct, frozen=True):
    """`stamped` is the time of a trusted authority's timestamp."""

    log: TrustedLog
    head: Checkpoint
    seal: Seal
    verdict_id: str
    decision: Decision
    contract: str
    entries: list[VerifiedEntry]
    originals: dict[str, bytes]
    has_timestamp: bool
    stamped: datetime | None


class Since(Struct, frozen=True):
    """What a copy of the log adds: the closure at its `size`, which is None if the copy is older than the receipt."""

    size: int | None
    entries: Sequence[VerifiedEntry] = ()
    originals: Mapping[str, bytes] = {}


class Ask(Struct, frozen=True, kw_only=True):
    """The recipient's question. `contract` is its own copy, or the digest that the enclosed one must have."""

    subject: Subject | None = None
    contract: Contract | str | None = None
    gate: str | None = None
    scope: Mapping[str, str] = {}
    as_issued: bool = False
    max_age: timedelta | None = None
    digests: dict[str, str] = {}


def open_receipt(
    receipt: Receipt, trust: Trust, origin: str | None = None, countersigner: Identity | None = None
) -> OpenedReceipt:
    # 1. Size and root come from the one checkpoint, opened with the recipient's own keys.
    log = choose_log(trust, origin)
    head = open_checkpoint(receipt.checkpoint, log, trust.witnesses, trust.quorum)

    # 2. Everything is signed and in that tree, and verdict, seal and contract belong together.
    sealed, decided = open_entry(receipt.seal, head), open_entry(receipt.verdict, head)
    entries = [open_entry(each, head) for each in receipt.entries]
    seal = check_seal(sealed.index, sealed.predicate, log)
    decision = check_decision(decided, sealed.id, seal)
    if content_ref(receipt.contract.encode()) != decision.question.contract:
        raise IntegrityError("wrong-contract", "the enclosed contract is not the one that the verdict names")

    # 3. The entries are exactly the sealed ones, with every original that judging needs.
    check_complete(seal, [entry.links for entry in entries])
    _check_closed(seal, entries)
    originals = _check_snapshots(receipt.snapshots, entries)

    # What others have added holds too.
    stamped = None
    if receipt.timestamp is not None:
        from attest.verify.timestamps import stamped_time

        stamped = stamped_time(receipt.timestamp, sealed.id, trust.timestamp_authorities)
    if countersigner is not None:
        _check_countersigned(receipt, decided.id, countersigner, trust)
    has_timestamp = receipt.timestamp is not None
    return OpenedReceipt(
        log, head, seal, decided.id, decision, receipt.contract, entries, originals, has_timestamp, stamped
    )


def check_decision(entry: VerifiedEntry, seal_id: str, seal: Seal) -> Decision:
    decision = entry.predicate
    if not isinstance(decision, Decision):
        raise IntegrityError("wrong-verdict", f"entry {entry.index} is not a verdict")
    roots = [root.ref for root in decision.question.roots]
    if (decision.seal, decision.time, roots) != (seal_id, seal.time, seal.roots) or entry.index <= seal.index:
        raise IntegrityError("wrong-verdict", f"verdict {entry.index} was not made on seal {seal.index}")
    return decision


def check_rules(decision: Decision) -> None:
    if decision.rules != RULES_VERSION:
        raise AttestError(
            "newer-format", f"the verdict was made under version {decision.rules} of the rules", "upgrade attest"
        )


def judge_receipt(
    opened: OpenedReceipt, trust: Trust, ask: Ask, *, now: datetime, since: Since | None = None
) -> Verdict:
    seal, decision = opened.seal, opened.decision
    check_rules(decision)

    # 4. The verdict is computed again, at the seal's time, for the recipient's question.
    contract = ask.contract
    if not isinstance(contract, Contract):
        contract = load_contract(opened.contract, "the receipt's contract")
    question = _question(ask, contract, decision.question)
    position = LogPosition(seal.origin, seal.index)
    unanswerable = _unanswerable(ask, question, seal)
    if unanswerable:
        verdict = Verdict(
            status=Status.SUCCESS_UNVERIFIED,
            integrity=Integrity(True, []),
            subject=question.subject,
            log=position,
            question=question,
            time=seal.time,
        )
    else:
        verdict = judge(
            question, contract, opened.entries, trust, at=seal.time, log=position, originals=opened.originals
        )
    later = [each for each in since.entries if each.index > seal.index] if since else []
    news = []
    if since and since.size and later and not unanswerable:
        where = LogPosition(seal.origin, since.size)
        known_now = judge(question, contract, since.entries, trust, at=seal.time, log=where, originals=since.originals)
        # Later news can only lower the result: this is still the receipt's verdict.
        if worst((verdict.status, known_now.status)) is not verdict.status:
            news, verdict = [f"it was {verdict.status} when it was sealed; more has been logged since"], known_now

    # 5. An old seal, or a question left to the sender, cannot pass.
    doubts = [*unanswerable, *_left_to_sender(ask), *_too_old(opened, trust, ask.max_age, now)]
    if since and since.size is None:
        doubts.append("that copy of the log is older than the receipt, so it cannot say what came later")
    issuer = trust.owner(decision.signer)
    return structs.replace(
        verdict,
        id=opened.verdict_id,
        status=worst((verdict.status, Status.SUCCESS_UNVERIFIED)) if doubts else verdict.status,
        notes=[*news, *doubts],
        later=[Later(each.id, summarise(each.predicate, each.subjects[0])) for each in later]
        if since and since.size
        else None,
        timestamp=opened.stamped,
        issued=Issued(opened.verdict_id, decision.status, issuer.name if issuer else None, decision.question),
        not_checked=_not_checked(opened, trust, ask, since),
    )


def choose_log(trust: Trust, origin: str | None) -> TrustedLog:
    if not trust.logs:
        raise AttestError("bad-trust", "the trust file lists no log", "ask the sender for `attest trust export`")
    if origin is None and len(trust.logs) > 1:
        # Left to the sender, the choice would fall on whichever log never saw the failure.
        raise AttestError(
            "ambiguous-log", "the trust file lists several logs", f"name one with --origin: {', '.join(trust.logs)}"
        )
    if origin is not None and origin not in trust.logs:
        raise AttestError("unknown-log", f"the trust file lists no log '{origin}'", suggest(origin, trust.logs))
    log = trust.logs[origin or next(iter(trust.logs))]
    if log.seal_key.id in trust.revoked:
        raise IntegrityError("untrusted-log", f"your trust file revokes the seal key of {log.origin}")
    return log


def _check_closed(seal: Seal, entries: list[VerifiedEntry]) -> None:
    """What can be seen of the seal's honesty from here: its list is a closure of its roots."""
    links = {entry.id: entry.links for entry in entries if can_be_sealed(entry.predicate)}
    about: dict[str, list[Links]] = defaultdict(list)
    for entry in entries:
        for ref in entry.refs if entry.id in links else ():
            about[ref].append(links[entry.id])
    if [each.id for each in closure(seal.roots, about.__getitem__, links.get)] != [each.id for each in entries]:
        raise IntegrityError("bad-seal", f"what seal {seal.index} lists is not a closure of its roots")


def _check_snapshots(enclosed: Mapping[str, str], entries: list[VerifiedEntry]) -> dict[str, bytes]:
    """Returns those that judging needs."""
    named = {digest for entry in entries for digest in snapshots_of(entry.predicate)}
    for digest, content in enclosed.items():
        try:
            intact = digest in named and content_ref(b64.decode(content)) == digest
        except ValueError:
            intact = False
        if not intact:
            raise IntegrityError("bad-snapshot", f"the snapshot {short_ref(digest)} is not one that was signed")
    needed = needed_snapshots(entries)
    for digest in sorted(needed - enclosed.keys()):
        raise IntegrityError(
            "incomplete", f"an attestation's or an answer's original, {short_ref(digest)}, is left out"
        )
    return {digest: b64.decode(enclosed[digest]) for digest in needed}


def _check_countersigned(receipt: Receipt, verdict_id: str, identity: Identity, trust: Trust) -> None:
    from attest.verify.keyless import doubt_signature

    cause: str | None = "your trust file revokes that identity" if identity.id in trust.revoked else "it has none"
    for bundle in () if identity.id in trust.revoked else receipt.countersignatures[:16]:
        if (cause := doubt_signature(bundle, countersigned_bytes(verdict_id), identity)) is None:
            return
    raise IntegrityError("not-countersigned", f"the receipt has no countersignature of {identity.identity}: {cause}")


def _question(ask: Ask, contract: Contract, sent: Question) -> Question:
    gate = sent.gate if ask.as_issued and ask.gate is None else ask.gate
    scope = {**sent.scope, **ask.scope} if ask.as_issued else dict(ask.scope)
    present = {**sent.binding, **scope}
    binding = {key: present[key] for key in contract.plan(gate).binding_keys if key in present}
    subject = ask.subject or sent.subject
    if subject.ref == sent.subject.ref and subject == Subject.of(subject.ref):
        subject = sent.subject
    return Question(
        subject=subject,
        contract=contract.digest,
        gate=gate,
        scope=scope,
        binding=binding,
        commit_tree=sent.commit_tree if COMMIT_KEY in binding else None,
        digests=sent.digests if ask.subject is None else ask.digests,
    )


def _unanswerable(ask: Ask, question: Question, seal: Seal) -> list[str]:
    """The seal vouches for completeness on its roots alone, so nothing else is judged."""
    covered = " and ".join(map(short_ref, seal.roots))
    doubts = [f"the receipt covers {covered}, not {root}" for root in question.roots if root.ref not in seal.roots]
    if isinstance(ask.contract, str) and ask.contract != question.contract:
        doubts.append(f"the receipt's contract is {question.contract}, not {ask.contract}")
    return doubts


def _left_to_sender(ask: Ask) -> list[str]:
    unnamed = [name for name in ("subject", "contract") if getattr(ask, name) is None]
    if ask.as_issued or not unnamed:
        return []
    flags = " and ".join(f"--{name}" for name in unnamed)
    return [f"the sender chose the {' and the '.join(unnamed)}: pass your own {flags}, or accept with --as-issued"]


def _too_old(opened: OpenedReceipt, trust: Trust, max_age: timedelta | None, now: datetime) -> list[str]:
    seal = opened.seal
    if trust.timestamp_authorities and opened.stamped is None and (opened.has_timestamp or max_age is not None):
        return ["the seal has no timestamp from an authority that you trust"]
    # An authority shows that a seal is not dated ahead. Stamping an old seal again must not make it young.
    age = now - min(seal.time, opened.stamped or seal.time)
    if max_age is not None and age > max_age:
        return [f"the seal is {format_duration(age)} old, and you allow {format_duration(max_age)}"]
    if max_age is not None and -age > CLOCK_SKEW:
        return [f"the seal's time, {format_instant(seal.time)}, lies in the future"]
    return []


def _not_checked(opened: OpenedReceipt, trust: Trust, ask: Ask, since: Since | None) -> list[str]:
    limits = [
        f"anything logged after entry {since.size - 1}, where that copy of the log ends"
        if since and since.size
        else f"anything logged after the seal of {format_instant(opened.seal.time)}",
        "attempts that were never logged, or went to another log",
        "that the operator sealed honestly, which an audit of the log shows",
    ]
    if not trust.quorum:
        limits.append("that others see the same log: your trust file asks for no witness")
    if opened.has_timestamp and not trust.timestamp_authorities:
        limits.append("its timestamp, since you trust no authority: pass --tsa-root")
    if ask.max_age is None:
        limits.append("the receipt's age: pass --max-age")
    return limits
