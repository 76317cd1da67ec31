"""`check`: run the contract's collectors, then verify."""

from msgspec import Struct

from attest.collect.process import Sink
from attest.errors import AttestError, IntegrityError
from attest.model.contract import Claim, Requirement
from attest.model.methods import Method, RunMethod
from attest.model.question import RUN_KEY
from attest.model.subject import short
from attest.model.verdict import Verdict
from attest.subjects.resolve import Spec
from attest.workspace.capture import Capture, Request
from attest.workspace.judging import Hearing, Inquiry
from attest.workspace.site import Site

_INTERRUPTED = "interrupted by "


class _Step(Struct, frozen=True):
    method: Method
    subject: Spec | None
    scope: tuple[tuple[str, str], ...]


def check(site: Site, inquiry: Inquiry, echo: tuple[Sink, Sink] | None = None) -> Verdict:
    hearing = Hearing(site, inquiry)
    steps: dict[_Step, list[str]] = {}
    for claim, requirement in hearing.plan.requirements():
        if requirement.collect is not None and not (claim.about_run and RUN_KEY not in hearing.scope):
            claims = steps.setdefault(_step(hearing, claim, requirement, requirement.collect), [])
            claims += [claim.id] if claim.id not in claims else []
    if not steps:
        site.notify("the contract has nothing under 'collect:' to run, so this judges what is already logged")
    try:
        for number, (step, claims) in enumerate(steps.items(), start=1):
            site.notify(f"[{number}/{len(steps)}] {', '.join(claims)}: {step.method}")
            request = Request(
                signer=inquiry.signer, subject=step.subject, scope=dict(step.scope), contract=inquiry.contract
            )
            captured = Capture(site, request).collect(step.method, claims, echo)
            site.notify(f"{short(captured.id)} {captured.polarity}: {captured.summary}")
            if any(each.startswith(_INTERRUPTED) for each in captured.facts.get("problems", ())):
                raise KeyboardInterrupt
    except IntegrityError as error:
        return Verdict.broken(error)
    # The subject is read again now: if a command changed the tree, its evidence must not pass for the new one.
    return hearing.decide()


def _step(hearing: Hearing, claim: Claim, requirement: Requirement, collect: Method) -> _Step:
    scope = {**requirement.settings.scope, **hearing.scope}
    for key, value in requirement.settings.scope.items():
        if scope[key] != value:
            raise AttestError(
                "bad-scope",
                f"the contract fixes {key}={value} for {claim.id}, but you ask for {scope[key]}",
                "drop that --scope, or pick other claims with --gate",
            )
    try:
        method = collect.filled({**hearing.binding(), **scope})
    except KeyError as error:
        key = error.args[0]
        raise AttestError(
            "bad-scope", f"the collector of {claim.id} needs a value for {key}", f"pass --scope {key}=VALUE"
        ) from None
    subject = hearing.inquiry.subject
    if claim.about_run:
        subject = f"run:{scope[RUN_KEY]}"
    elif _is_about_source(hearing, claim, method):
        subject = None
    return _Step(method, subject, tuple(sorted(scope.items())))


def _is_about_source(hearing: Hearing, claim: Claim, method: Method) -> bool:
    """A build, or a test of a build's source, runs on the working tree whichever artifact is asked about."""
    if claim.source_of is None and not (isinstance(method, RunMethod) and method.output):
        return False
    spec = hearing.inquiry.subject
    try:
        return spec is None or not hearing.site.subject(spec).is_tree
    except AttestError:
        return True  # the artifact is yet to be built; if it never is, the verdict says so
