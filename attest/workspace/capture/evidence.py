"""Captures evidence as the contract asks for it: its claims, its subject and its collectors."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from attest.collect.observation import CollectorContext, Observation, Sink
from attest.collect.registry import observe
from attest.errors import AttestError, suggest
from attest.log import rules
from attest.model.collectors import parameters as methods
from attest.model.collectors.parameters import STANDARD_OUTPUT, UNFILLED, DiffMethod, Method, RunMethod
from attest.model.contract import cel as condition
from attest.model.contract.types import Claim, Requirement, Settings
from attest.model.statements.predicates import ClaimList
from attest.model.statements.question import RUN_KEY
from attest.model.statements.subject import RUN, Subject, key_ref
from attest.model.statements.summary import summarise
from attest.model.trust.types import Trust
from attest.model.vocabulary import Polarity, is_name
from attest.subjects.git import Repository
from attest.subjects.resolve import file_named, is_path
from attest.wire.text import valid_unicode
from attest.wording import some_of
from attest.workspace.capture.signer import CaptureOptions, Signing
from attest.workspace.context.backends import unless_unreachable
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.scope import refuse_secrets


class Captured(Struct, frozen=True):
    """An item of evidence, once it is signed. `error` names a declared report or output that could not be read."""

    id: str
    polarity: Polarity
    facts: dict[str, Any]
    type: str
    claims: list[str]
    subjects: list[Subject]
    summary: str
    error: AttestError | None = None
    # Where one file gave several items, the others.
    others: "list[Captured]" = []
    # Whether a condition of the contract will turn it into a refutation.
    unmet: bool = False

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        fields = {
            name: value for name, value in structs.asdict(self).items() if name not in ("error", "others", "unmet")
        }
        return dict(msgspec.to_builtins(fields)) | (
            {"others": [each.to_dict() for each in self.others]} if self.others else {}
        )


class Collector(Struct, frozen=True):
    """One of the contract's collectors, as this scope fills it."""

    claim: Claim
    requirement: Requirement
    method: Method


class Capture(Signing):
    """Everything that can be refused is refused before anything runs or is written."""

    def __init__(self, workspace: WorkspaceContext, request: CaptureOptions, *, may_fingerprint: bool = True) -> None:
        super().__init__(workspace, request)
        self.contract = workspace.contracts.load_if_any(request.contract, self.explicit.get(RUN_KEY))
        self.redactor = workspace.config.redactor(self.contract.redact if self.contract else ())
        refuse_secrets(self.redactor, self.explicit, None)
        if may_fingerprint and not (
            request.subject and (workspace.writer.in_batch or str(request.subject).startswith("run:"))
        ):
            self._exclude_leftover_reports()

    def collectors(self) -> list[Collector]:
        found = []
        for claim, requirement in self.contract.plan().requirements() if self.contract else ():
            values = {**self.scope, **requirement.settings.scope, **self.explicit}
            if requirement.collect is not None and values.keys() >= set(requirement.collect.scope_keys):
                found.append(Collector(claim, requirement, requirement.collect.filled(values)))
        return found

    def known(self, claims: Sequence[str]) -> list[Claim]:
        return [self.contract.claims[each] for each in claims if self.contract and each in self.contract.claims]

    def claims(self, collected_for: Sequence[Claim] = ()) -> list[str]:
        named = self.request.claims
        known: Collection[str] = self.contract.claims if self.contract else ()
        if self.request.candidate:
            if named:
                raise AttestError("bad-usage", "a candidate names no claim", "drop --candidate or --claim")
            return []
        if self.contract and self.contract.each:
            known = self._listed()
        for name in named:
            if not is_name(name):
                raise AttestError("bad-usage", f"'{name}' cannot name a claim", "use one word, such as tests-pass")
            if known and name not in known and self.contract and self.contract.each:
                raise AttestError(
                    "no-claim", f"the answer has no claim '{name}'", f"its claims are {some_of(list(known), 20)}"
                )
            if known and name not in known:
                self.workspace.notify(f"the contract has no claim '{name}'; {suggest(name, known)}")
        chosen = named or list(dict.fromkeys(each.id for each in collected_for)) or list(known)
        if not (named or collected_for) and len(chosen) != 1:
            options = f" ({some_of(list(known), 20)})" if known else ""
            raise AttestError("no-claim", "which claim is this evidence for?", f"pass --claim{options} or --candidate")
        return chosen

    def _listed(self) -> list[str]:
        if self.request.subject is None:
            raise AttestError("bad-usage", "the contract is about an answer", "name it with --subject")
        if self._outbox is not None:
            return []
        ref = self.workspace.subject(self.request.subject).ref
        lists = []
        with unless_unreachable(), self.workspace.log.read() as reader:
            lists = [each.predicate for each in reader.newest(["claims"], about=ref)]
            if not lists:
                self.workspace.notify("no claims are listed for this subject yet: run `attest claims` on it")
        return list(dict.fromkeys(one.id for each in lists if isinstance(each, ClaimList) for one in each.claims))

    def subject(self, claims: Sequence[str]) -> Subject | None:
        """None stands for the working tree, which a collector fingerprints at the moment that suits it."""
        known = self.contract.claims if self.contract else {}
        if self.request.subject is not None:
            subject = self.workspace.subject(self.request.subject)
            refuse_secrets(self.redactor, {}, subject)
            return subject
        if claims and RUN_KEY in self.explicit and all(name in known and known[name].about_run for name in claims):
            return Subject.labelled(RUN, self.explicit[RUN_KEY])
        return None

    def collect(
        self, method: Method, claims: list[str], echo: tuple[Sink, Sink] | None, carried: Sequence[Path] = ()
    ) -> Captured:
        self._check_parameters(method)
        captured_as = method.captured()
        tried = [each for each in self.collectors() if methods.same_attempt(captured_as, each.method.captured())]
        exact = [each for each in tried if methods.same_method(captured_as, each.method.captured())]
        # A default such as environment=local must not set the contract's own failure aside as another's.
        for key, value in (pair for each in tried for pair in each.requirement.settings.scope.items()):
            if key not in self.explicit and self.scope.get(key) != value:
                self.scope.pop(key, None)
        context = CollectorContext(
            root=self.workspace.root,
            tree=self.workspace.tree,
            subject=self._subject_for(method, claims),
            subject_file=file_named(self.request.subject, self.workspace.cwd),
            trust=self.trust or Trust(),
            redactor=self.redactor,
            notify=self.workspace.notify,
            scope=self.scope,
            named=bool(exact),
            echo=echo,
            conditions=self._conditions(method, claims, exact),
            expect=self.request.expect,
            hidden=self.workspace.private_paths(),
            carried=tuple(carried),
            cache=self.workspace.cache,
            judged_arguments=self.contract.judged_arguments if self.contract else frozenset(),
        )
        if self._outbox is None:
            self.workspace.log.check_writable(self.key.public.id)
        for claim in self.known(claims):
            if all(each.collect for each in claim.requirements) and all(each.claim != claim for each in exact):
                self.workspace.notify(
                    f"the contract names other collectors for {claim.id}, so this cannot support it. A failure would "
                    "count against it all the same" + ("" if tried else ", unless you pass --candidate")
                )
        seen = observe(method, context)
        with self.workspace.writer.batch():
            captured, *others = (self.store(each, claims) for each in (seen, *seen.siblings))
        captured = structs.replace(captured, others=others, unmet=self._is_unmet(seen, context))
        self.warn_if_void([e.requirement.settings for e in exact] or [e.settings for e in self.known(claims)])
        return captured

    def store(self, seen: Observation, claims: list[str]) -> Captured:
        entry = self.log(seen, claims)
        polarity: Polarity = "refutes" if seen.refutes else "supports"
        summary = summarise(entry.predicate, entry.subjects[0])
        return Captured(entry.id, polarity, seen.facts, seen.names[0], claims, entry.subjects, summary, seen.trouble)

    def warn_if_void(self, asked: Sequence[Settings]) -> None:
        lacking = [[f"{k}={v}" for k, v in each.scope.items() if self.scope.get(k) != v] for each in asked]
        if lacking and all(lacking):
            self.workspace.notify(f"to support, this item would need --scope {' --scope '.join(lacking[0])}")
        # It is only a notice, so a busy program need not ask the log for it every time.
        if self._outbox is not None or not self.workspace.is_due(f"revocation of {self.key.public.id}"):
            return
        with unless_unreachable(), self.workspace.log.read() as reader:
            if rules.withdraws(reader.about(key_ref(self.key.public.id))):
                self.workspace.notify(
                    f"the key of '{self.request.signer}' is revoked, so this item can support nothing; "
                    f"make a new one with `attest key generate {self.request.signer} --rotate`"
                )

    def _conditions(self, method: Method, claims: list[str], exact: list[Collector]) -> tuple[str, ...]:
        """Those that the contract will hold this item to."""
        loose = (each for claim in self.known(claims) for each in claim.requirements if each.collect is None)
        requirements = [*(each.requirement for each in exact), *(each for each in loose if each.type in method.names)]
        in_scope = (e for e in requirements if all(self.scope.get(k, v) == v for k, v in e.settings.scope.items()))
        return tuple(dict.fromkeys(each.expect for each in in_scope if each.expect))

    def _is_unmet(self, seen: Observation, context: CollectorContext) -> bool:
        # A build's conditions may be about any of its outputs.
        for text in () if seen.refutes or "attestation" in seen.names else context.conditions:
            whys = [
                condition.unmet(text, condition.variables_of(seen.facts, self.scope, seen.source, subject))
                for subject in seen.subjects
            ]
            if all(whys):
                forgot = "subject.sha256" in text and seen.subjects[0].is_tree
                self.workspace.notify(
                    f"the contract will count this against the claim: {whys[0]}"
                    + "; name the artifact with --subject" * forgot
                )
                return True
        return False

    def _exclude_leftover_reports(self) -> None:
        """Before any fingerprint: done later, it would leave this item on a tree that nobody asks about again."""
        repository = self.workspace.tree.repository
        patterns = [
            self.workspace.root / each.method.dir / pattern
            for each in self.collectors()
            if isinstance(each.method, RunMethod)
            for pattern in each.method.report
            if pattern != STANDARD_OUTPUT
        ]
        outside = [each.resolve() for each in patterns if not each.is_relative_to(self.workspace.locations.directory)]
        if repository is not None and (found := repository.untracked_matching(outside)):
            from attest.collect.reports.reader import is_report

            self.workspace.outputs.exclude(list(filter(is_report, found)))

    def _check_parameters(self, method: Method) -> None:
        def check(text: str) -> None:
            if valid_unicode(text) != text or "\0" in text:
                raise AttestError("bad-usage", f"{text!r} is not valid UTF-8 text", "rename the file")

        check_filled_in(method)
        if self.request.expect is not None:
            if "system_state" not in method.names or isinstance(method, RunMethod):
                raise AttestError("bad-usage", "only a read-back takes a condition", "write it in the contract")
            try:
                condition.check_condition(self.request.expect)
            except condition.ConditionError as error:
                hint = "write CEL, such as facts.json.version == '2.1'"
                raise AttestError("bad-usage", f"bad condition: {error}", hint) from None
        parameters = structs.asdict(method)
        # A command's own arguments are spelled out when it is redacted.
        methods.map_strings({name: value for name, value in parameters.items() if name != "argv"}, check)

    def _subject_for(self, method: Method, claims: list[str]) -> Subject | None:
        """A command or a diff sees the tree that is on disk, and can speak for no other."""
        spec = self.request.subject
        builds = isinstance(method, RunMethod) and method.builds
        if isinstance(method, RunMethod) and builds:
            outputs = {
                (self.workspace.root / method.dir / each).resolve() for each in (*method.output, *method.output_digest)
            }
            if spec is None or (self.workspace.cwd / str(spec).removeprefix("digest:")).resolve() in outputs:
                return None
        subject = self.subject(claims)
        if subject is None or spec is None or not isinstance(method, RunMethod | DiffMethod):
            return subject
        if not subject.is_tree:
            if builds:
                hint = "drop --subject: a build is about its tree and its outputs"
                raise AttestError("bad-usage", f"a command with --output cannot be about {subject}", hint)
            return subject
        if is_path(spec) and self.workspace.tree.top in (path := (self.workspace.cwd / spec).resolve()).parents:
            holder = Repository.containing(path)
            if holder is None or self.workspace.tree.top not in holder.top.parents:
                return subject
        if subject.ref != self.workspace.tree.fingerprint().ref:
            raise AttestError(
                "wrong-tree",
                f"the working tree is not {subject}, so what runs here says nothing about that",
                "check it out cleanly, or drop --subject",
            )
        return None


def check_filled_in(method: Method) -> None:
    if UNFILLED in str(method.captured().parameters):
        raise AttestError("bad-contract", f"the collector `{method}` still says {UNFILLED}", "edit the contract")
    method.check()
