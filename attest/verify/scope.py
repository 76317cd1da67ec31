"""Scope says where a fact holds. Good news must state what is asked, and bad news need only not contradict it."""

from collections.abc import Iterable, Mapping

from msgspec import structs

from attest.model.contract.types import EvidenceSettings, Requirement
from attest.model.statements.predicates import Evidence
from attest.model.statements.question import (
    COMMIT_KEY,
    ENVIRONMENT_KEY,
    RUN_KEY,
    TOOL_VERSION_KEY,
    Question,
    is_ambient,
)
from attest.model.statements.subject import RUN, SHA256, Subject
from attest.verify.context import JudgingContext
from attest.verify.entry_index import SPAN_TYPE, EvidenceItem, Exclusion

# A span's scope is a permission: each value lists who may use it, or is this.
ANYONE = "*"

# Each key with the values asked for. Where contract and asker disagree there are two, and nothing supports.
ExplicitScope = Mapping[str, tuple[str, ...]]


def explicit_scope(question: Question, settings: EvidenceSettings) -> ExplicitScope:
    """Returns the scope that the contract and the question ask for between them, with the contract's value first."""
    explicit = {}
    for key in sorted({*settings.scope, *question.scope}):
        values = [scope[key] for scope in (settings.scope, question.scope) if key in scope]
        explicit[key] = tuple(dict.fromkeys(values))
    return explicit


def without_matrix_keys(context: JudgingContext, requirements: Iterable[Requirement]) -> JudgingContext:
    """Returns the context with a question that states no key of these requirements' matrices.

    A matrix asks for every cell, so asking in the scope of one must not hide the others.
    """
    keys = {key for requirement in requirements for key in requirement.matrix}
    if not keys:
        return context
    asked = {key: value for key, value in context.question.scope.items() if key not in keys}
    return structs.replace(context, question=structs.replace(context.question, scope=asked))


def present_values(question: Question, settings: EvidenceSettings) -> dict[str, str]:
    """Returns the values that `binding` keys are compared with, and that fill `${scope.KEY}`."""
    return {**question.binding, **settings.scope, **question.scope}


def stated_scope(evidence: Evidence, explicit: ExplicitScope) -> dict[str, str]:
    """Returns the scope that evidence states. A span that is open to several values states whichever is asked."""
    stated = {**evidence.scope, TOOL_VERSION_KEY: evidence.provenance.tool_version}
    if evidence.type == SPAN_TYPE:
        for key, wanted in explicit.items():
            if key in stated and _allows(stated[key], wanted[0]):
                stated[key] = wanted[0]
    return stated


def permits(permission: Mapping[str, str], askers_scope: Mapping[str, str]) -> bool:
    """True if an asker may use a span whose scope is `permission`."""
    return _forbidding_key(permission, askers_scope) is None


def why_out_of_scope(
    stated: Mapping[str, str], explicit: ExplicitScope, *, ignore_ambient: bool = False
) -> Exclusion | None:
    """Says why bad news is beside the point, which it is only if it states another value than one that is asked.

    With `ignore_ambient`, an `environment` that attest filled in does not contradict one that someone stated. A smoke
    test that fails on a laptop is still about production.
    """
    for key, wanted in explicit.items():
        if key not in stated or stated[key] in wanted:
            continue
        is_ambient_environment = key == ENVIRONMENT_KEY and is_ambient(key, stated[key])
        if ignore_ambient and is_ambient_environment and not all(is_ambient(key, value) for value in wanted):
            continue
        return _mismatch(key, stated[key], wanted[0])
    return None


def why_about_another_scope(
    context: JudgingContext, item: EvidenceItem, settings: EvidenceSettings, *, names_claim: bool
) -> Exclusion | None:
    """Applies `why_out_of_scope` to an item. Only one that names the claim is taken to be about its environment."""
    explicit = explicit_scope(context.question, settings)
    stated = stated_scope(item.evidence, explicit)
    if item.is_attempt:
        # An attempt does not record attest's version, and so cannot contradict one.
        del stated[TOOL_VERSION_KEY]
    return why_out_of_scope(stated, explicit, ignore_ambient=names_claim and context.rules.ambient_environment)


def is_other_project(context: JudgingContext, project: str | None) -> bool:
    """True if an entry records a project, and the question asks about another."""
    asked = context.question.project
    return context.rules.projects and project is not None and asked is not None and project != asked


def why_other_project(
    context: JudgingContext, item: EvidenceItem, subject: Subject, *, is_bad_news: bool
) -> Exclusion | None:
    """Says that an item belongs to another project of the repository, whose tree and commands may be the same.

    A file's digest or a run says by itself what is meant. So bad news about one counts wherever it was logged, and so
    does good news that did not come from running a project's command.
    """
    own = item.evidence.provenance.project
    asked = context.question.project
    if not is_other_project(context, own):
        return None
    speaks_for_itself = subject.algorithm in (SHA256, RUN) and not item.is_about_source
    if speaks_for_itself and (is_bad_news or not item.is_command):
        return None
    return Exclusion("wrong-project", f"it is from the project in '{own}', and the one in '{asked}' is asked")


def why_not_of_the_commit(context: JudgingContext, evidence: Evidence, subject: Subject) -> Exclusion | None:
    """Says that a build states the commit that is asked, but was built from other files than that commit's."""
    built_from = evidence.provenance.built_from
    commit_tree = context.question.commit_tree
    if not context.rules.commit_of_build or subject.is_tree or built_from is None or commit_tree is None:
        return None
    if evidence.scope.get(COMMIT_KEY) != context.question.binding.get(COMMIT_KEY) or built_from == commit_tree:
        return None
    # `commit_tree` is HEAD's, which need not be the commit that the asker states.
    if COMMIT_KEY in context.question.scope:
        return None
    return Exclusion("wrong-scope", "it was built from a tree with uncommitted changes")


def why_not_in_scope(
    evidence: Evidence, subject: Subject, question: Question, settings: EvidenceSettings
) -> Exclusion | None:
    """Says why good news does not hold here: it must state every value that is asked, and every `binding` value."""
    explicit = explicit_scope(question, settings)
    stated = stated_scope(evidence, explicit)

    if evidence.type == SPAN_TYPE:
        forbidding = _forbidding_key(evidence.scope, {**settings.scope, **question.scope})
        if forbidding:
            detail = f"it is only for {forbidding}={evidence.scope[forbidding]}, which the asker does not state"
            return Exclusion("wrong-scope", detail)

    for key, wanted in explicit.items():
        if len(wanted) > 1:
            return Exclusion("wrong-scope", f"the contract fixes {key}={wanted[0]}, but you ask for {wanted[1]}")
        if stated.get(key) != wanted[0]:
            return _mismatch(key, stated.get(key), wanted[0])

    present = present_values(question, settings)
    for key in settings.binding:
        if key == COMMIT_KEY and _holds_for_any_commit(evidence, subject, question):
            continue
        if key not in present:
            return Exclusion("wrong-scope", f"the binding key {key} has no value here: pass --scope {key}=VALUE")
        if stated.get(key) != present[key]:
            return _mismatch(key, stated.get(key), present[key])
    return None


def _holds_for_any_commit(evidence: Evidence, subject: Subject, question: Question) -> bool:
    """True if it is about a tree, or was built from the present commit's tree. Committing that changes nothing."""
    built_from = evidence.provenance.built_from
    return subject.is_tree or (built_from is not None and built_from == question.commit_tree)


def _forbidding_key(permission: Mapping[str, str], askers_scope: Mapping[str, str]) -> str | None:
    """Returns a key of a span's scope that the asker does not satisfy. It binds an asker who states nothing too."""
    for key, allowed in permission.items():
        is_permission = key not in (COMMIT_KEY, ENVIRONMENT_KEY, RUN_KEY)
        if is_permission and not _allows(allowed, askers_scope.get(key)):
            return key
    return None


def _allows(allowed: str, asked: str | None) -> bool:
    if allowed == ANYONE:
        return True
    return asked is not None and not _listed_values(allowed).isdisjoint(_listed_values(asked))


def _listed_values(text: str) -> set[str]:
    return {value.strip() for value in text.split(",") if value.strip()}


def _mismatch(key: str, stated: str | None, wanted: str) -> Exclusion:
    if stated is None:
        return Exclusion("wrong-scope", f"it states no {key}, and {key}={wanted} is asked")
    hint = " (they differ only in case)" if stated.casefold() == wanted.casefold() else ""
    return Exclusion("wrong-scope", f"it states {key}={stated}, and {key}={wanted} is asked{hint}")
