"""Scope, which good news must state and bad news need only not contradict."""

from collections.abc import Mapping

from attest.model.contract.types import Settings
from attest.model.statements.predicates import Evidence
from attest.model.statements.question import COMMIT_KEY, ENVIRONMENT_KEY, RUN_KEY, TOOL_VERSION_KEY, Question
from attest.model.statements.subject import Subject
from attest.verify.standing import Objection

SPAN = "document_span"
ANYONE = "*"

# Each key with the values asked for. Where asker and contract disagree there are two, and nothing supports.
ExplicitScope = Mapping[str, tuple[str, ...]]


def explicit_scope(question: Question, settings: Settings) -> ExplicitScope:
    sides = (settings.scope, question.scope)
    keys = sorted({key for side in sides for key in side})
    return {key: tuple(dict.fromkeys(side[key] for side in sides if key in side)) for key in keys}


def present_values(question: Question, settings: Settings) -> dict[str, str]:
    """What binding keys are compared with, and what fills `${scope.KEY}`."""
    return {**question.binding, **settings.scope, **question.scope}


def stated_scope(evidence: Evidence, explicit: ExplicitScope) -> dict[str, str]:
    """A span may be open to several values, and then states whichever of them is asked."""
    stated = {**evidence.scope, TOOL_VERSION_KEY: evidence.provenance.tool_version}
    if evidence.type == SPAN:
        stated |= {key: asked[0] for key, asked in explicit.items() if key in stated and _admits(stated[key], asked[0])}
    return stated


def permits(scope: Mapping[str, str], asker: Mapping[str, str]) -> bool:
    return _forbidding(scope, asker) is None


def _forbidding(scope: Mapping[str, str], asker: Mapping[str, str]) -> str | None:
    """A span's scope is a permission, so it binds an asker who states nothing too."""
    keys = (key for key in scope if key not in (COMMIT_KEY, ENVIRONMENT_KEY, RUN_KEY))
    return next((key for key in keys if not _admits(scope[key], asker.get(key))), None)


def _values(listed: str) -> set[str]:
    return {each.strip() for each in listed.split(",")} - {""}


def _admits(allowed: str, asked: str | None) -> bool:
    return allowed == ANYONE or (asked is not None and not _values(allowed).isdisjoint(_values(asked)))


def out_of_scope(stated: Mapping[str, str], explicit: ExplicitScope) -> Objection | None:
    """The only way for bad news to be beside the point."""
    for key, wanted in explicit.items():
        if key in stated and stated[key] not in wanted:
            return _miss(key, stated[key], wanted[0])
    return None


def unstated(evidence: Evidence, subject: Subject, question: Question, settings: Settings) -> Objection | None:
    explicit = explicit_scope(question, settings)
    stated = stated_scope(evidence, explicit)
    if evidence.type == SPAN and (key := _forbidding(evidence.scope, {**settings.scope, **question.scope})):
        return Objection("wrong-scope", f"it is only for {key}={evidence.scope[key]}, which the asker does not state")
    for key, wanted in explicit.items():
        if len(wanted) > 1:
            return Objection("wrong-scope", f"the contract fixes {key}={wanted[0]}, but you ask for {wanted[1]}")
        if stated.get(key) != wanted[0]:
            return _miss(key, stated.get(key), wanted[0])
    present = present_values(question, settings)
    for key in settings.binding:
        if key == COMMIT_KEY and _same_tree(evidence, subject, question):
            continue
        if key not in present:
            return Objection("wrong-scope", f"the binding key {key} has no value here: pass --scope {key}=VALUE")
        if stated.get(key) != present[key]:
            return _miss(key, stated.get(key), present[key])
    return None


def _same_tree(evidence: Evidence, subject: Subject, question: Question) -> bool:
    """Evidence outlives the commit that records the very tree it is about, or was built from."""
    built_from = evidence.provenance.built_from
    return subject.is_tree or (built_from is not None and built_from == question.commit_tree)


def _miss(key: str, stated: str | None, wanted: str) -> Objection:
    if stated is None:
        return Objection("wrong-scope", f"it states no {key}, and {key}={wanted} is asked")
    by_case = " (they differ only in case)" if stated.casefold() == wanted.casefold() else ""
    return Objection("wrong-scope", f"it states {key}={stated}, and {key}={wanted} is asked{by_case}")
