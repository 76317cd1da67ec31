"""`verify`: seal, judge exactly what was sealed, and log the verdict."""

from collections.abc import Mapping
from datetime import UTC, datetime

from msgspec import Struct, structs

from attest.collect.redact import Redactor
from attest.errors import AttestError, IntegrityError
from attest.keys.private import SigningKey
from attest.log import rules
from attest.log.index import SEALED_KINDS
from attest.log.reader import Reader
from attest.model.contract.types import Contract
from attest.model.results.receipt import MEDIA_TYPE_STEM
from attest.model.results.verdict import RULES_VERSION, LogPosition, Verdict
from attest.model.statements.predicates import Decision, Evidence, Outcome, time_of
from attest.model.statements.question import COMMIT_KEY, RUN_KEY, Question
from attest.model.statements.subject import content_ref
from attest.model.times import CLOCK_SKEW, format_instant
from attest.model.trust.file import to_yaml
from attest.model.trust.types import Trust
from attest.subjects.resolve import PathLike, further_digests
from attest.verify.integrity import VerifiedEntry
from attest.verify.judge import foreign_algorithms, judge
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.scope import binding_values, refuse_secrets
from attest.workspace.receipts import write as receipts


class VerifyOptions(Struct, frozen=True):
    """What `verify` and `check` are told."""

    subject: PathLike | None = None
    contract: PathLike | None = None
    trust: PathLike | None = None
    gate: str | None = None
    scope: Mapping[str, str] | None = None
    run: str | None = None
    signer: str = "harness"
    receipt: PathLike | None = None
    snapshots: bool = False
    dry_run: bool = False
    tsa: str | None = None


class Verification:
    """Everything that can be refused is refused on construction, before anything runs or is written."""

    def __init__(self, workspace: WorkspaceContext, inquiry: VerifyOptions) -> None:
        if workspace.writer.in_batch:
            raise AttestError("bad-usage", "a verdict cannot be made inside a batch", "verify after the `with` block")
        if inquiry.dry_run and inquiry.receipt is not None:
            raise AttestError("bad-usage", "a receipt needs a seal, which --dry-run does not make", "drop one of them")
        if inquiry.snapshots and inquiry.receipt is None:
            raise AttestError("bad-usage", "--snapshots says what goes into a receipt", "add --receipt FILE")
        if inquiry.tsa is not None and (inquiry.receipt is None or not inquiry.tsa.startswith(("http://", "https://"))):
            raise AttestError("bad-usage", "--tsa is the URL of an authority to stamp a receipt", "add --receipt FILE")
        self.workspace = workspace
        self.inquiry = inquiry
        self.scope = workspace.scope(inquiry.scope, inquiry.run)
        self.run = self.scope.get(RUN_KEY)
        self.contract: Contract = workspace.contracts.load(inquiry.contract, self.run)
        self.trust: Trust = workspace.config.trust(inquiry.trust)
        self.plan = workspace.contracts.plan(self.contract, inquiry.gate, self.run, self.trust)
        self.redactor = workspace.config.redactor(self.contract.redact)
        if self.contract.each and inquiry.subject is None:
            raise AttestError("bad-usage", "the contract is about an answer", "name it with --subject")
        refuse_secrets(self.redactor, self.scope, None)
        self.receipt = (
            None
            if inquiry.receipt is None
            else workspace.outputs.destination(inquiry.receipt, "receipt", MEDIA_TYPE_STEM)
        )
        self.key = None if inquiry.dry_run else self._verifier_key()

    def so_far(self, contract: Contract | None = None) -> Verdict | None:
        """What a verdict would say now. None while the subject is yet to be built."""
        try:
            question = self._question()
        except AttestError:
            return None
        self.workspace.backend.flush()
        return self._preview(question, contract)

    def decide(self) -> Verdict:
        question = self._question()
        if self.run and self.inquiry.contract is None and self.workspace.contracts.differs_from_file(self.contract):
            self.workspace.notify(
                f"judging by the contract that {self.run} pinned, which is not attest.yaml as it now is"
            )
        try:
            self.workspace.backend.flush()
            self._check_log_is_trusted()
            if self.key is None:
                return self._preview(question)
            (verdict, contents), note = self._rule(question, self.key), None
            if self.trust.witnesses or self.workspace.config.trust().witnesses:
                from attest.workspace.transparency.publish import checkpoint

                note = checkpoint(self.workspace, self.trust)
            if self.receipt is not None:
                receipts.write(self.workspace, verdict, contents, self.receipt, note, self.inquiry.tsa)
        except IntegrityError as error:
            return Verdict.broken(error, question.subject)
        return verdict

    def _question(self) -> Question:
        subject, binding = (
            self.workspace.subject(self.inquiry.subject),
            binding_values(self.workspace.tree, self.plan.binding_keys, self.scope),
        )
        refuse_secrets(self.redactor, {}, subject)
        commit_tree = self.workspace.tree.head_tree() if COMMIT_KEY in binding else None
        return Question(
            subject=subject,
            contract=self.contract.digest,
            gate=self.inquiry.gate,
            scope=self.scope,
            binding=binding,
            commit_tree=commit_tree.ref if commit_tree else None,
        )

    def _verifier_key(self) -> SigningKey:
        trust = self.workspace.config.trust()
        key = self.workspace.signer(self.inquiry.signer, trust)
        rules.check_may_verify(rules.check_signer(trust, key.public.id))
        return key

    def _check_log_is_trusted(self) -> None:
        """Trust that names logs does not extend to another, which may never have seen the failure."""
        log = self.workspace.log.identity
        listed, team = self.trust.logs.get(log.origin), self.workspace.config.team_trust().logs
        if team and log.origin not in team:
            self.workspace.notify(f"this is a private log, which knows nothing of your team's, {next(iter(team))}")
        if (self.trust.logs and not (listed and listed.same_as(log))) or log.seal_key.id in self.trust.revoked:
            message = f"the trust file does not accept this log, {log.origin}"
            raise IntegrityError("untrusted-log", f"{message}; one from `trust export --no-log` accepts any")

    def _preview(self, question: Question, contract: Contract | None = None) -> Verdict:
        with self.workspace.log.read() as reader:
            entries = reader.closure([root.ref for root in question.roots])
            position = LogPosition(reader.head.origin, reader.head.size)
        return self._judge(question, entries, datetime.now(UTC), position, contract)

    def _rule(self, question: Question, key: SigningKey) -> tuple[Verdict, receipts.Contents]:
        sealed = self.workspace.log.seal(question.roots, key)
        seal = sealed.seal
        verdict = self._judge(question, sealed.entries, seal.time, LogPosition(seal.origin, seal.index))
        trust_text = to_yaml(self.trust).encode()
        decision = Decision(
            **key.stamp(),
            seal=sealed.id,
            time=seal.time,
            question=verdict.question or question,
            trust=content_ref(trust_text),
            rules=RULES_VERSION,
            status=verdict.status,
            claims=[claim.decided() for claim in verdict.claims],
        )
        entry = key.sign([question.subject], decision)
        self.workspace.writer.submit(entry, self.workspace.config.trust(), (trust_text, self.contract.text.encode()))
        self.workspace.backend.flush()
        contents = receipts.Contents.of(sealed.entries, all_snapshots=self.inquiry.snapshots)
        return structs.replace(verdict, id=entry.id), contents

    def _judge(
        self,
        question: Question,
        entries: list[VerifiedEntry],
        at: datetime,
        log: LogPosition,
        contract: Contract | None = None,
    ) -> Verdict:
        evidence = [entry.predicate for entry in entries if isinstance(entry.predicate, Evidence)]
        if any(each.settings.max_age for _, each in self.plan.requirements()) or any(e.expires_at for e in evidence):
            self._check_the_clock(at)
        for digest in {snapshot.digest for each in evidence for snapshot in each.snapshots}:
            self.workspace.snapshots.check_if_at_hand(digest)
        digests = further_digests(self.inquiry.subject, self.workspace.cwd, foreign_algorithms(entries))
        question, originals = structs.replace(question, digests=digests), self.workspace.originals(entries)
        return judge(question, contract or self.contract, entries, self.trust, at=at, log=log, originals=originals)

    def _check_the_clock(self, at: datetime) -> None:
        """One that has stepped back would make stale evidence fresh again."""
        with self.workspace.log.read() as reader:
            newest = (next(reader.newest(kinds), None) for kinds in (["verdict"], SEALED_KINDS))
            last = max((time_of(each.predicate) for each in newest if each), default=at)
        if last - at > CLOCK_SKEW:
            message = f"an entry is dated {format_instant(last)}, which is after now, so no age can be judged"
            hint = (
                "correct the clock. If it was wrong then, log any item, and a verdict by a contract without freshness"
            )
            raise AttestError("future-time", message, hint)


def judge_now(
    workspace: WorkspaceContext, reader: Reader, question: Question, contract: Contract, at: datetime | None = None
) -> Verdict:
    """With all that is logged by now, under the workspace's trust. It seals and logs nothing."""
    run, run_ref = question.scope.get(RUN_KEY), question.roots[-1].ref

    def may_bear(entry: VerifiedEntry) -> bool:
        """Another run's items are out of scope, and weighing them would make many runs on one tree quadratic."""
        said = entry.predicate
        if not (isinstance(said, Outcome) or (isinstance(said, Evidence) and not said.provenance.built_from)):
            return True
        return said.scope.get(RUN_KEY, run) == run or run_ref in entry.refs

    entries = reader.closure([root.ref for root in question.roots], only=may_bear if run else None)
    question, position = (
        structs.replace(question, contract=contract.digest),
        LogPosition(reader.head.origin, reader.head.size),
    )
    when = at or datetime.now(UTC)
    return judge(
        question,
        contract,
        entries,
        workspace.config.trust(),
        at=when,
        log=position,
        originals=workspace.originals(entries),
    )


def verify(workspace: WorkspaceContext, inquiry: VerifyOptions) -> Verdict:
    return Verification(workspace, inquiry).decide()


def review_contract(workspace: WorkspaceContext, spec: PathLike | None) -> tuple[Contract, list[str]]:
    """The contract, with its own warnings and those that depend on this workspace."""
    contract = workspace.contracts.load(spec)
    warnings = list(contract.warnings)
    if workspace.locations.exists:
        named = {name for _, each in contract.plan().requirements() for name in each.signers}
        named |= {each.judge.principal for _, each in contract.plan().requirements() if each.judge}
        unknown = sorted(named - workspace.config.trust().principals.keys())
        warnings += [f"{contract.name}: the signer '{name}' is not in the trust file" for name in unknown]
    for number, line in enumerate(contract.text.split("\n"), start=1):
        if Redactor().recognises(line):
            warnings.append(
                f"{contract.name}:{number}: this looks like a secret, and every receipt encloses the contract"
            )
    return contract, warnings
