"""Runs a contract's collectors, each claim after those that it requires. `check` then verifies."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from attest.collect import globs as paths
from attest.collect.command.process import INTERRUPTED
from attest.collect.observation import Sink
from attest.errors import AttestError, IntegrityError, suggest
from attest.files import hash_file
from attest.model.collectors import parameters as methods
from attest.model.collectors.parameters import ISOLATIONS, UNFILLED, FileMethod, Isolation, Method, RunMethod
from attest.model.contract.conduct_rules import Paths, Rule
from attest.model.contract.types import Claim, Plan, Requirement
from attest.model.results.verdict import Verdict
from attest.model.statements.predicates import Evidence
from attest.model.statements.question import RUN_KEY
from attest.model.statements.subject import SHA256, Subject, short
from attest.model.vocabulary import Status
from attest.subjects.resolve import PathLike, file_named, is_path
from attest.workspace.capture import runs
from attest.workspace.capture.evidence import Capture, Captured, check_filled_in
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.context.scope import binding_values, scope_here
from attest.workspace.verdicts.verify import Verification, VerifyOptions

_REFUTED = (Status.FAILED, Status.INCONCLUSIVE)


class CheckOptions(Struct, frozen=True):
    """How collectors are run."""

    isolated: bool = False
    sandbox: bool = True
    only_missing: bool = False
    echo: tuple[Sink, Sink] | None = None


class _Step(Struct, frozen=True):
    method: Method
    subject: PathLike | None
    scope: tuple[tuple[str, str], ...]


# A claim, and the position of one of its requirements.
_Served = list[tuple[Claim, int]]


def check(workspace: WorkspaceContext, inquiry: VerifyOptions, manner: CheckOptions) -> Verdict:
    hearing = Verification(workspace, inquiry)
    request = CaptureOptions(inquiry.signer, subject=inquiry.subject, scope=hearing.scope, contract=inquiry.contract)
    # A build is only there to trace an artifact to its source, and a tree is its own.
    claims = hearing.plan.judged if _is_a_tree(workspace, inquiry.subject) else list(hearing.plan.claims)
    steps = _steps(workspace, hearing.plan, claims, request, manner)
    judged = any(each.judge for _, each in hearing.plan.requirements())
    if not (steps or judged or hearing.contract.each or hearing.plan.rules(Rule)):
        workspace.notify("the contract has nothing under 'collect:' to run, so this judges what is already logged")
    _refuse_untied(workspace, hearing.plan, inquiry.subject)
    try:
        # First, since a command may wait for a claim of conduct.
        if hearing.plan.rules(Paths) and workspace.contracts.start_of(hearing.run) is not None:
            runs.log_changes(workspace, structs.replace(request, subject=None))
        failures = {each.id for each in _take(workspace, steps, request, manner, hearing) if each.polarity == "refutes"}
        if failures and not failures <= _cited(hearing.so_far()):
            return _on_the_tree(workspace, inquiry)
        if judged:
            from attest.workspace.verdicts.model_scores import ask_judges

            ask_judges(hearing)
    except IntegrityError as error:
        return Verdict.broken(error)
    # The subject is read again now: if a command changed the tree, its evidence must not pass for the new one.
    return hearing.decide()


def _cited(verdict: Verdict | None) -> set[str]:
    return {each.id for claim in verdict.claims for each in claim.evidence} if verdict is not None else set()


def _on_the_tree(workspace: WorkspaceContext, inquiry: VerifyOptions) -> Verdict:
    """A build that fails leaves the last artifact in place, and that one's old evidence is no answer."""
    if inquiry.subject is not None:
        workspace.notify(f"what failed here is not about {inquiry.subject}, so the verdict is on the working tree")
    hearing = Verification(workspace, structs.replace(inquiry, subject=None))
    if hearing.so_far():
        raise AttestError("wrong-tree", "a collector failed on something that is not being judged", "see above")
    return hearing.decide()


def collect_contract(
    workspace: WorkspaceContext, request: CaptureOptions, gate: str | None, manner: CheckOptions
) -> list[Captured]:
    """Without a verdict, for a job that has no log. Named claims are collected without those that they require."""
    request = structs.replace(request, scope=(scope := scope_here(request.scope, request.run)), run=None)
    plan = workspace.contracts.plan(
        workspace.contracts.load(request.contract, scope.get(RUN_KEY)), gate, scope.get(RUN_KEY)
    )
    for name in request.claims:
        if name not in plan.claims:
            raise AttestError("no-claim", f"there is no claim '{name}' to collect", suggest(name, plan.claims))
    steps = _steps(workspace, plan, request.claims or plan.judged, request, manner)
    if not steps:
        raise AttestError("bad-usage", "these claims have nothing under 'collect:'", "name others with --claim")
    _refuse_untied(workspace, plan, request.subject)
    return list(_take(workspace, steps, request, manner, None))


def _steps(
    workspace: WorkspaceContext, plan: Plan, claims: Sequence[str], request: CaptureOptions, manner: CheckOptions
) -> dict[_Step, _Served]:
    """Refuses what it can before anything runs."""
    if not (manner.sandbox or manner.isolated):
        raise AttestError("bad-usage", "--no-sandbox says how to isolate", "add --isolated")
    asked = request.scope or {}
    present = binding_values(workspace.tree, plan.binding_keys, asked)
    steps: dict[_Step, _Served] = {}
    for claim in (each for each in plan.claims.values() if each.id in claims):
        for position, requirement in enumerate(claim.requirements):
            if requirement.collect is not None and not (claim.about_run and RUN_KEY not in asked):
                if UNFILLED in (requirement.expect or ""):
                    raise AttestError(
                        "bad-contract", f"the condition of {claim.id} still says {UNFILLED}", "edit the contract"
                    )
                scope = _scope(claim, requirement, asked)
                method = _isolated(_filled(claim, requirement.collect, {**present, **scope}), manner)
                subject = (
                    f"run:{scope[RUN_KEY]}" if claim.about_run else _subject(workspace, request.subject, claim, method)
                )
                if (
                    "system_state" in method.names
                    and "subject.sha256" in (requirement.expect or "")
                    and _is_a_tree(workspace, subject)
                ):
                    raise AttestError("bad-subject", f"{claim.id} is about an artifact", "name it with --subject")
                steps.setdefault(_Step(method, subject, tuple(sorted(scope.items()))), []).append((claim, position))
    if any(isinstance(each.method, RunMethod) and each.method.isolation == "sandbox" for each in steps):
        from attest.collect.command.sandbox import check_available

        check_available()
    return steps


def _take(
    workspace: WorkspaceContext,
    steps: dict[_Step, _Served],
    request: CaptureOptions,
    manner: CheckOptions,
    hearing: Verification | None,
) -> Iterator[Captured]:
    built: list[Path] = []
    refuted: set[str] = set()
    for number, (step, served) in enumerate(steps.items(), start=1):
        claims = list(dict.fromkeys(claim.id for claim, _ in served))
        label = f"[{number}/{len(steps)}] {', '.join(claims)}"
        looks = manner.only_missing or any(claim.requires for claim, _ in served)
        so_far = hearing.so_far() if hearing and looks else None
        statuses = {each.id: each.status for each in so_far.claims} if so_far is not None else {}
        # A probe of what was never deployed only adds a failure, and a command may be the deployment itself.
        stopping = set(Status) - {Status.SUCCESS_VERIFIED} if isinstance(step.method, RunMethod) else _REFUTED
        unmet = refuted | {name for name, status in statuses.items() if status in stopping}
        blockers = [unmet.intersection(claim.requires) - set(claims) for claim, _ in served]
        if all(blockers):
            blocker = min(blockers[0])
            is_refuted = blocker in refuted or statuses[blocker] in _REFUTED
            workspace.notify(f"{label}: skipped, since {blocker} is {'refuted' if is_refuted else 'not verified'}")
            refuted.update(claims if is_refuted else ())
            continue
        held = _holding(workspace, so_far, step, served) if manner.only_missing and so_far is not None else []
        if held:
            workspace.notify(f"{label}: already holds")
            built += (path for each in held for path in _products(workspace, step.method, each.facts))
            continue
        workspace.notify(f"{label}: {step.method}")
        own = structs.replace(request, claim=None, subject=step.subject, scope=dict(step.scope))
        captured = Capture(workspace, own).collect(
            step.method, claims, manner.echo, [*built, *filter(None, [file_named(step.subject, workspace.cwd)])]
        )
        for item in (captured, *captured.others):
            workspace.notify(f"{short(item.id)} {item.polarity}: {item.summary}")
        if any(each.startswith(INTERRUPTED) for each in captured.facts.get("problems", ())):
            raise KeyboardInterrupt
        refuted.update(claims if captured.polarity == "refutes" or captured.unmet else ())
        built += _products(workspace, step.method, captured.facts) if captured.polarity == "supports" else []
        yield structs.replace(captured, others=[])
        yield from captured.others


def _holding(workspace: WorkspaceContext, verdict: Verdict, step: _Step, served: _Served) -> list[Evidence]:
    """The evidence by which every requirement that a step serves holds already. None, unless they all do."""
    by_claim = {each.id: each.requirements for each in verdict.claims}
    found: list[Evidence] = []
    for claim, position in served:
        results = [each for each in by_claim.get(claim.id, ()) if each.position == position]
        for result in results:
            said = (workspace.writer.find(each.id).predicate for each in result.evidence if each.supports)
            enough = [
                each
                for each in said
                if isinstance(each, Evidence)
                and methods.as_isolated(each.provenance.capture_method, step.method.captured())
            ]
            if result.status is not Status.SUCCESS_VERIFIED or not enough:
                return []
            found += enough
        if not results:
            return []
    return found


def _scope(claim: Claim, requirement: Requirement, asked: Mapping[str, str]) -> dict[str, str]:
    for key, value in requirement.settings.scope.items():
        if asked.get(key, value) != value:
            raise AttestError(
                "bad-scope",
                f"the contract fixes {key}={value} for {claim.id}, but you ask for {asked[key]}",
                "drop that --scope, or pick other claims with --gate",
            )
    return {**requirement.settings.scope, **asked}


def _filled(claim: Claim, collect: Method, values: Mapping[str, str]) -> Method:
    try:
        method = collect.filled(values)
    except KeyError as error:
        key = error.args[0]
        raise AttestError(
            "bad-scope", f"the collector of {claim.id} needs a value for {key}", f"pass --scope {key}=VALUE"
        ) from None
    check_filled_in(method)
    return method


def _isolated(method: Method, manner: CheckOptions) -> Method:
    if not (isinstance(method, RunMethod) and manner.isolated):
        return method
    wanted: Isolation = "sandbox" if manner.sandbox else "copy"
    if ISOLATIONS.index(method.isolation) > ISOLATIONS.index(wanted):
        raise AttestError("no-sandbox", f"the contract demands a sandbox for `{method}`", "drop --no-sandbox")
    return structs.replace(method, isolation=wanted)


def _subject(workspace: WorkspaceContext, spec: PathLike | None, claim: Claim, method: Method) -> PathLike | None:
    """A build, or a test of a build's source, runs on the working tree whichever artifact is asked about."""
    about_source = claim.source_of is not None or (isinstance(method, RunMethod) and method.builds)
    return None if about_source and not _is_a_tree(workspace, spec) else spec


def _resolved(workspace: WorkspaceContext, spec: PathLike) -> Subject | None:
    try:
        return workspace.subject(spec)
    except AttestError:
        return None  # the artifact is yet to be built; if it never is, the verdict says so


def _is_a_tree(workspace: WorkspaceContext, spec: PathLike | None) -> bool:
    return spec is None or ((subject := _resolved(workspace, spec)) is not None and subject.is_tree)


def _refuse_untied(workspace: WorkspaceContext, plan: Plan, spec: PathLike | None) -> None:
    """Commands that ran on the tree must not vouch for whichever file or image is named."""
    subject = None if spec is None else _resolved(workspace, spec)
    if spec is None or subject is None or subject.algorithm != SHA256:
        return
    name = os.path.basename(spec) if is_path(spec) else subject.hex
    for claim, requirement in (each for each in plan.requirements() if each[1].rule is None):
        method = requirement.collect
        if claim.about_stated or "subject" in (requirement.expect or "") or isinstance(method, FileMethod):
            return
        if method is None or name in str(method) or method.scope_keys or "artifact_digest" in method.names:
            return
    raise AttestError(
        "bad-subject",
        f"nothing in the contract looks at {subject}, so its collectors would pass for any file",
        "trace it with a build and `about: {source_of: CLAIM}`, or say that this is meant with `about: subject`",
    )


def _products(workspace: WorkspaceContext, method: Method, facts: Mapping[str, Any]) -> list[Path]:
    """What a build hands on to the isolated commands after it: the files that are still as it made them."""
    if not isinstance(method, RunMethod):
        return []
    base = Path(os.path.normpath(workspace.root / method.dir))
    made = {Path(os.path.normpath(base / name)): digest for name, digest in facts.get("outputs", {}).items()}
    digest_files = (path for name in method.output_digest for path in paths.matching(name, base))
    return [*(path for path, digest in made.items() if path.is_file() and hash_file(path) == digest), *digest_files]
