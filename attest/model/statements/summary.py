"""One line for people on what an entry says."""

import json
from typing import Any

from attest.model.statements.predicates import (
    AnyPredicate,
    ClaimList,
    Decision,
    Evaluation,
    Evidence,
    Lifecycle,
    Outcome,
    RunStart,
    Seal,
)
from attest.model.statements.subject import Subject, short
from attest.wording import plural, some_of

MAX_LENGTH = 400
_MAX_QUOTE = 160
_as_json = json.JSONEncoder(ensure_ascii=False).encode


def summarise(predicate: AnyPredicate, subject: Subject) -> str:
    match predicate:
        case Evidence():
            text = _evidence(predicate)
        case Outcome(state=state, reason=reason):
            text = f"{state}: {reason}" if reason else state
        case RunStart(actor=actor, actor_version=version, task=task, risk=risk):
            text = f"{actor}{f'@{version}' if version else ''} starts {task}" + (f", risk {risk}" if risk else "")
        case ClaimList(claims=claims):
            text = f"lists {plural(len(claims), 'claim')}"
        case Evaluation(claim=claim, score=score, model=model, reason=reason):
            text = f"{model} scores {claim} {score:g}" + (f": {reason}" if reason else "")
        case Lifecycle():
            text = _lifecycle(predicate, subject)
        case Seal(count=count):
            text = f"seals {plural(count, 'entry', 'entries')}"
        case Decision(status=status, question=question):
            text = f"{status} at gate {question.gate}" if question.gate else status.value
    return text if len(text) <= MAX_LENGTH else text[:MAX_LENGTH] + "..."


def how_to_clear(entry_id: str) -> str:
    return f"fix the cause, or if the item is wrong: attest revoke {short(entry_id)} --as admin --clear --reason WHY"


def _evidence(evidence: Evidence) -> str:
    facts = evidence.facts
    parts = []
    if evidence.provenance.capture_method.name == "span":
        source, quote = evidence.source, str(facts.get("quote"))
        where = ", ".join(filter(None, (source.ref, source.revision and f"revision {source.revision}", source.locator)))
        brief = quote if len(quote) <= _MAX_QUOTE else quote[:_MAX_QUOTE] + "..."
        return f'"{brief}" ({where})'
    if evidence.provenance.capture_method.name != "record":
        problems, changed = facts.get("problems"), facts.get("changed_files")
        counts = ("passed", "failed", "errored", "skipped", "flaky")
        parts.append(", ".join(f"{facts[key]} {key}" for key in counts if facts.get(key)))
        parts += [_state(evidence), _calls(facts) if evidence.type == "trajectory" else ""]
        if isinstance(changed, list):
            parts.append(f"changed: {some_of([str(path) for path in changed]) or 'nothing'}")
        if isinstance(problems, list) and problems:
            parts.extend(map(str, problems))
        elif facts.get("exit_code") is not None:
            parts.append(f"exit {facts['exit_code']}")
    typed = (f"{key}={_as_json(value)}" for key, value in facts.items())
    return "; ".join(filter(None, parts)) or " ".join(typed) or evidence.type


def _calls(facts: dict[str, Any]) -> str:
    calls = [each for each in facts.get("calls", []) if isinstance(each, dict)] if _is_list(facts, "calls") else []
    if "partial" not in facts:
        return ", ".join(f"{each.get('tool')}: {each.get('outcome')}" for each in calls) or "no call"
    failed = f", {facts['failed_calls']} failed" if facts.get("failed_calls") else ""
    told = plural(len(calls), "call") + failed if "tools" in facts else "the end of the trajectory"
    gaps = "; ".join(map(str, facts["gaps"])) if _is_list(facts, "gaps") else ""
    return f"{told}; partial: {gaps}" if facts["partial"] else told


def _is_list(facts: dict[str, Any], key: str) -> bool:
    return isinstance(facts.get(key), list)


def _state(evidence: Evidence) -> str:
    """What a scan or a read-back found."""
    facts = evidence.facts
    parts = []
    if "scan_complete" in facts:
        parts.append(
            "scan: " + ", ".join(f"{facts.get(key)} {key}" for key in ("error", "warning", "note", "suppressed"))
        )
    if evidence.provenance.capture_method.name == "http" and facts.get("status") and not facts.get("problems"):
        parts.append(f"HTTP {facts['status']}")
    if evidence.provenance.capture_method.name in ("object", "oci") and "sha256" in facts:
        parts.append(f"sha256:{facts['sha256']}")
    if isinstance(facts.get("predicate_type"), str):
        said = (f"{key} {facts[key]}" for key in ("builder", "repository", "commit", "result") if facts.get(key))
        parts.append(", ".join([facts["predicate_type"], *said]))
    if isinstance(facts.get("components"), int):
        parts.append(plural(facts["components"], "component"))
    if isinstance(facts.get("cleared"), list) and isinstance(facts.get("open"), list):
        parts.append(f"vulnerabilities: {len(facts['cleared'])} cleared, {len(facts['open'])} open")
    if isinstance(facts.get("rows"), list):
        parts.append(plural(len(facts["rows"]), "row"))
    if shown := next((facts[key] for key in ("rows", "json", "text") if facts.get(key)), None):
        text = json.dumps(shown, ensure_ascii=False, sort_keys=True)
        parts.append(text if len(text) <= _MAX_QUOTE else text[:_MAX_QUOTE] + "...")
    if facts.get("attempts", 1) != 1:
        parts.append(f"after {facts['attempts']} attempts")
    if facts.get("isolation") in ("copy", "sandbox"):
        parts.append(f"in a {facts['isolation']}")
    return " ".join(parts)


def _lifecycle(change: Lifecycle, subject: Subject) -> str:
    if change.target is not None:
        text = f"binds {short(change.target)} to {', '.join(change.claims)} ({change.polarity})"
    else:
        verb = (
            "erases a snapshot of"
            if change.erases
            else "revises"
            if change.action == "revise"
            else "clears"
            if change.clear
            else "withdraws"
        )
        text = f"{verb} {subject.name}"
        if change.replacement:
            text += (
                f" in favour of {change.replacement[:19] if change.action == 'revise' else short(change.replacement)}"
            )
    return f"{text}: {change.reason}" if change.reason else text
