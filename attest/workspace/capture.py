"""From an observation to a signed, logged item of evidence."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from attest.collect.observation import Context, Observation
from attest.collect.process import Sink
from attest.errors import AttestError, suggest
from attest.log import rules
from attest.model import methods
from attest.model.contract import Claim
from attest.model.methods import DiffMethod, FileMethod, Method, ReportMethod, RunMethod
from attest.model.predicates import Evidence, Origin, Provenance, Snapshot
from attest.model.question import RUN_KEY
from attest.model.subject import RUN, Subject, content_ref, key_ref
from attest.model.summary import summarise
from attest.model.terms import Polarity, is_name
from attest.model.times import parse_duration, parse_instant
from attest.subjects.resolve import Spec, is_path
from attest.version import __version__
from attest.wire import strictjson
from attest.wire.text import valid_unicode
from attest.workspace.scopes import ambient_scope, explicit_scope, refuse_secrets
from attest.workspace.site import Site

MAX_FACTS_BYTES = 1 << 20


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

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        fields = {name: value for name, value in structs.asdict(self).items() if name != "error"}
        return dict(msgspec.to_builtins(fields))


class Request(Struct, frozen=True):
    """What every capture command is told about the item to come."""

    signer: str
    claim: str | Sequence[str] | None = None
    candidate: bool = False
    subject: Spec | None = None
    scope: Mapping[str, str] | None = None
    run: str | None = None
    contract: Spec | None = None

    @property
    def claims(self) -> list[str]:
        return list(dict.fromkeys([self.claim] if isinstance(self.claim, str) else self.claim or ()))


class Capture:
    """Everything that can be refused is refused on construction, before anything runs or is written."""

    def __init__(self, site: Site, request: Request) -> None:
        self.site = site
        self.request = request
        self.trust = site.trust()
        self.key = site.signer(request.signer, self.trust)
        self.contract = site.contract_if_any(request.contract)
        self.redactor = site.redactor(self.contract)
        self.explicit = explicit_scope(request.scope, request.run)
        self.scope = ambient_scope(site.tree) | self.explicit
        refuse_secrets(self.redactor, self.explicit, None)

    def collectors(self) -> list[tuple[Claim, Method]]:
        """The contract's collectors, as this scope fills them."""
        found = []
        for claim, requirement in self.contract.plan().requirements() if self.contract else ():
            values = {**self.scope, **requirement.settings.scope, **self.explicit}
            if requirement.collect is not None and values.keys() >= set(requirement.collect.scope_keys):
                found.append((claim, requirement.collect.filled(values)))
        return found

    def claims(self, collected_for: Sequence[Claim] = ()) -> list[str]:
        named, known = self.request.claims, self.contract.claims if self.contract else {}
        if self.request.candidate:
            if named:
                raise AttestError("bad-usage", "a candidate names no claim", "drop --candidate or --claim")
            return []
        for name in named:
            if not is_name(name):
                raise AttestError("bad-usage", f"'{name}' cannot name a claim", "use one word, such as tests-pass")
            if known and name not in known:
                self.site.notify(f"the contract has no claim '{name}'; {suggest(name, known)}")
        chosen = named or list(dict.fromkeys(each.id for each in collected_for)) or list(known)
        if not (named or collected_for) and len(chosen) != 1:
            options = f" ({', '.join(known)})" if known else ""
            raise AttestError("no-claim", "which claim is this evidence for?", f"pass --claim{options} or --candidate")
        return chosen

    def subject(self, claims: Sequence[str]) -> Subject | None:
        """None stands for the working tree, which a collector fingerprints at the moment that suits it."""
        known = self.contract.claims if self.contract else {}
        if self.request.subject is not None:
            subject = self.site.subject(self.request.subject)
            refuse_secrets(self.redactor, {}, subject)
            return subject
        if claims and RUN_KEY in self.explicit and all(name in known and known[name].about_run for name in claims):
            return Subject.labelled(RUN, self.explicit[RUN_KEY])
        return None

    def collect(self, method: Method, claims: list[str], echo: tuple[Sink, Sink] | None = None) -> Captured:
        self._check_parameters(method)
        context = Context(
            root=self.site.root,
            tree=self.site.tree,
            subject=self._subject_for(method, claims),
            redactor=self.redactor,
            notify=self.site.notify,
        )
        self.site.log.check_writable()
        captured = self.store(_observe(method, context, echo), claims)
        self.warn_if_void(claims)
        return captured

    def store(self, seen: Observation, claims: list[str]) -> Captured:
        evidence = Evidence(
            **self.key.stamp(),
            type=seen.names[0],
            provides=list(seen.names[1:]),
            polarity="refutes" if seen.refutes else "supports",
            claims=claims,
            facts=seen.facts,
            snapshots=[
                Snapshot(each.name, content_ref(each.content), len(each.content), each.media_type)
                for each in seen.attachments
            ],
            source=seen.source,
            provenance=Provenance(
                collected_by=self.request.signer,
                capture_method=seen.method,
                observed=seen.observed,
                tool_version=__version__,
                built_from=seen.built_from.ref if seen.built_from else None,
            ),
            scope=self.scope,
            observed_at=seen.observed_at,
            valid_at=seen.valid_at,
            expires_at=seen.expires_at,
        )
        by_ref: dict[str, Subject] = {}
        for subject in seen.subjects:
            by_ref.setdefault(subject.ref, subject)
        subjects = list(by_ref.values())
        entry = self.key.sign(subjects, evidence)
        self.site.submit(entry, self.trust, (each.content for each in seen.attachments))
        summary = summarise(evidence, subjects[0])
        return Captured(entry.id, evidence.polarity, seen.facts, evidence.type, claims, subjects, summary, seen.trouble)

    def warn_if_void(self, claims: Sequence[str]) -> None:
        known = self.contract.claims if self.contract else {}
        for claim in (known[name] for name in claims if name in known):
            for key, value in claim.settings.scope.items():
                if self.scope.get(key) != value:
                    self.site.notify(f"{claim.id} asks for --scope {key}={value}, which this item does not state")
        with self.site.log.read() as reader:
            if rules.withdraws(reader.about(key_ref(self.key.public.id))):
                self.site.notify(
                    f"the key of '{self.request.signer}' is revoked, so this item can support nothing; "
                    f"make a new one with `attest key generate {self.request.signer} --rotate`"
                )

    def _check_parameters(self, method: Method) -> None:
        def check(text: str) -> None:
            if valid_unicode(text) != text or "\0" in text:
                raise AttestError("bad-usage", f"{text!r} is not valid UTF-8 text", "rename the file")

        parameters = structs.asdict(method)
        # A command's own arguments are spelled out when it is redacted.
        methods.map_strings({name: value for name, value in parameters.items() if name != "argv"}, check)

    def _subject_for(self, method: Method, claims: list[str]) -> Subject | None:
        """A command or a diff sees the tree that is on disk, and can speak for no other."""
        spec = self.request.subject
        if isinstance(method, RunMethod) and method.output:
            directory = self.site.root / method.dir
            outputs = {(directory / each).resolve() for each in method.output}
            if spec is None or (is_path(spec) and (self.site.cwd / spec).resolve() in outputs):
                return None
        subject = self.subject(claims)
        if subject is None or spec is None or not isinstance(method, RunMethod | DiffMethod):
            return subject
        if not subject.is_tree:
            if isinstance(method, RunMethod) and method.output:
                hint = "drop --subject: a build is about its tree and its outputs"
                raise AttestError("bad-usage", f"a command with --output cannot be about {subject}", hint)
            return subject
        if is_path(spec) and self.site.tree.top in (self.site.cwd / spec).resolve().parents:
            return subject
        if subject.ref != self.site.tree.fingerprint().ref:
            raise AttestError(
                "wrong-tree",
                f"the working tree is not {subject}, so what runs here says nothing about that",
                "check it out cleanly, or drop --subject",
            )
        return None


def record(
    site: Site,
    request: Request,
    *,
    type: str,
    facts: Mapping[str, Any],
    refutes: bool,
    source: Origin,
    times: Mapping[str, str | datetime | None],
) -> Captured:
    if not is_name(type):
        raise AttestError("bad-usage", f"'{type}' cannot name a type of evidence", "use one word, such as approval")
    capture = Capture(site, request)
    claims = capture.claims()
    when = {name: parse_instant(value) for name, value in times.items() if value is not None}
    seen = Observation(
        method=methods.RECORDED,
        names=(type,),
        subjects=[capture.subject(claims) or site.tree.fingerprint()],
        refutes=refutes,
        facts=capture.redactor.value(_plain_json(facts)),
        source=Origin(*(each and capture.redactor.text(each) for each in structs.astuple(source))),
        observed=False,
    )
    captured = capture.store(structs.replace(seen, **when), claims)
    if not site.in_batch:
        capture.warn_if_void(claims)
    return captured


def run(
    site: Site,
    request: Request,
    argv: Sequence[str],
    *,
    report: Sequence[Spec],
    output: Sequence[Spec],
    timeout: str | float | timedelta | None,
    expect_exit: int | None,
    echo: tuple[Sink, Sink] | None,
) -> Captured:
    if not argv or not argv[0]:
        raise AttestError("bad-usage", "there is no command to run", "write it after --, as in `attest run -- pytest`")
    stated: dict[str, Any] = {
        "report": tuple(_relative(each, site.cwd, site.cwd) for each in report) or None,
        "output": tuple(_relative(each, site.cwd, site.cwd) for each in output) or None,
        "timeout": None if timeout is None else parse_duration(timeout, bare_seconds=True).total_seconds(),
        "expect_exit": expect_exit,
    }
    capture = Capture(site, request)
    typed = RunMethod(tuple(argv), os.path.relpath(site.cwd, site.root))
    # A command that the contract names runs as the contract says, however it is started.
    named = [
        (claim, method)
        for claim, method in capture.collectors()
        if isinstance(method, RunMethod) and (method.argv, method.dir) == (typed.argv, typed.dir)
    ]
    named.sort(key=lambda each: each[0].id not in request.claims)
    base = named[0][1] if named else typed
    method = structs.replace(base, **{name: value for name, value in stated.items() if value is not None})
    return capture.collect(method.normalised(), capture.claims([c for c, each in named if each == base]), echo)


def collect(site: Site, request: Request, method: Method) -> Captured:
    capture = Capture(site, request)
    method = method.normalised()
    return capture.collect(method, capture.claims([claim for claim, each in capture.collectors() if each == method]))


def from_root(site: Site, path: Spec) -> str:
    """A path as the contract would write it."""
    return _relative(path, site.cwd, site.root)


def _relative(path: Spec, cwd: Path, base: Path) -> str:
    if not os.fspath(path):
        raise AttestError("bad-usage", "a path is empty", "is a shell variable unset?")
    return os.path.relpath(cwd / path, base)


def _observe(method: Method, context: Context, echo: tuple[Sink, Sink] | None) -> Observation:
    match method:
        case RunMethod():
            from attest.collect.run import collect_run

            return collect_run(method, context, echo)
        case ReportMethod():
            from attest.collect.report import collect_report

            return collect_report(method, context)
        case DiffMethod():
            from attest.collect.diff import collect_diff

            return collect_diff(method, context)
        case FileMethod():
            from attest.collect.file import collect_file

            return collect_file(method, context)
    raise TypeError(f"no collector takes a {type(method).__name__}")


def _plain_json(facts: Mapping[str, Any]) -> dict[str, Any]:
    try:
        encoded = strictjson.encode(dict(facts))
        if len(encoded) > MAX_FACTS_BYTES:
            raise ValueError(f"they take over {MAX_FACTS_BYTES >> 20} MiB")
        return strictjson.decode(encoded, dict[str, Any])
    except (ValueError, TypeError) as error:
        raise AttestError("bad-facts", f"cannot record these facts: {error}", "facts are small, plain JSON") from None
