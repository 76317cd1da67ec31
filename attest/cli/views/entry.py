"""`show`, for people: eight questions, eight answers."""

import json
import shlex

from attest.cli.output import say
from attest.model.statements.subject import short, short_ref
from attest.model.times import format_instant
from attest.workspace.ledger.explain import EntryDetails

_MAX_FACT_LENGTH = 200


def show_dossier(entry: EntryDetails) -> None:
    say(f"{entry.statement['predicate'].get('type', entry.kind)} {entry.id}")
    say(entry.summary)
    answers = {
        "Which claim?": _claim(entry),
        "For or against?": _polarity(entry),
        "Whose fact is it?": _whose(entry),
        "Where is the original?": _original(entry),
        "For which scope and time?": _scope(entry),
        "How do we know it is unchanged?": _unchanged(entry),
        "Who judged it, by which contract?": _judged(entry),
        "What has happened to it since?": _since(entry),
    }
    for question, lines in answers.items():
        say()
        say(question)
        for line in lines:
            say(f"  {line}")


def _claim(entry: EntryDetails) -> list[str]:
    none = "none: a candidate, until `attest bind` ties it to one" if entry.kind == "evidence" else "none by itself"
    return [", ".join(entry.claims) or none, *(f"about {each.name} ({each.ref})" for each in entry.subjects)]


def _polarity(entry: EntryDetails) -> list[str]:
    word = {
        "supports": "for: it supports",
        "refutes": "against: it refutes",
        None: f"neither: it is a {entry.kind} entry",
    }
    facts = [
        f"{key} = {json.dumps(value, ensure_ascii=False)}"
        for key, value in entry.facts.items()
        if value not in (None, [])
    ]
    return [
        word[entry.polarity],
        *(each if len(each) <= _MAX_FACT_LENGTH else f"{each[:_MAX_FACT_LENGTH]}..." for each in facts),
    ]


def _whose(entry: EntryDetails) -> list[str]:
    signer = entry.signer
    lines = [
        f"signed by {signer.name or 'a key that is not trusted here'}"
        + (f", role {signer.role}" if signer.role else "")
        + f", key {short(signer.key)}"
    ]
    if signer.method is not None:
        lines.append(f"captured by {signer.method}")
    lines += [f"issued by {each.name}, so it counts as source {each.source}" for each in entry.issuers]
    if signer.source is not None:
        lines.append(f"counts as source {signer.source}")
    return lines


def _original(entry: EntryDetails) -> list[str]:
    if entry.kind == "verdict":
        return [f"attest show {short(entry.id)} --snapshot {name}" for name in ("contract", "trust")]
    source = entry.source
    if source is None:
        return ["the statement is its own original: see --json"]
    parts = {"revision": source.revision, "at": source.locator, "digest": source.content_digest}
    where = ", ".join(
        [f"{source.system}: {source.ref or 'no reference was given'}", *(f"{k} {v}" for k, v in parts.items() if v)]
    )
    return [
        where,
        *(
            f"attest show {short(entry.id)} --snapshot {shlex.quote(each.name)}  # {each.size:,} bytes"
            for each in entry.snapshots
        ),
    ]


def _scope(entry: EntryDetails) -> list[str]:
    times = {
        "observed" if entry.kind == "evidence" else "made": entry.time,
        "valid from": entry.valid_at,
        "expires": entry.expires_at,
    }
    return [
        ", ".join(f"{key}={value}" for key, value in entry.scope.items()) or "no scope is stated",
        ", ".join(f"{label} {format_instant(time)}" for label, time in times.items() if time),
    ]


def _unchanged(entry: EntryDetails) -> list[str]:
    proof = entry.integrity
    lines = [
        "its signature matches, and its id is the SHA-256 of what was signed",
        f"it is proven to be entry {proof.index} of {proof.size} under the signed checkpoint of {proof.origin}",
    ]
    if proof.ok and len(entry.snapshots) > len(proof.unchecked):
        lines.append(f"its {'other ' * bool(proof.unchecked)}snapshots match their digests")
    lines += [f"not checked: its snapshot {each}" for each in proof.unchecked]
    return [*lines, *(f"BROKEN, {each.code}: {each.message}" for each in proof.problems)]


def _judged(entry: EntryDetails) -> list[str]:
    lines = []
    for each in entry.verdicts:
        verdict = each.verdict
        gate = f", gate {verdict.gate}" if verdict.gate else ""
        lines.append(
            f"{short(verdict.id)} {verdict.status} by {verdict.signer or 'an unknown key'} at "
            f"{format_instant(verdict.time)}, contract {short_ref(verdict.contract)}{gate}"
        )
        lines += [
            f"  {one.claim}: {one.polarity}, {one.state}" + (f" ({one.reason})" if one.reason else "")
            for one in each.weighed
        ]
    return lines or ["no verdict has weighed it"]


def _since(entry: EntryDetails) -> list[str]:
    lines = [
        f"{short(each.id)} {format_instant(each.time)} {each.signer or 'an unknown key'} {each.summary}"
        for each in entry.since
    ]
    return [*lines, *([f"now {entry.standing}"] if entry.standing else [])] or ["nothing"]
