"""Statements about the work or about other entries: outcomes, revocations, supersessions and bindings."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, get_args

from attest.collect.redact import Redactor
from attest.errors import AttestError, suggest
from attest.model.statements.predicates import Evidence, Lifecycle, Outcome, needed_of
from attest.model.statements.subject import Subject, entry_ref, key_ref, short
from attest.model.trust.types import Trust
from attest.model.vocabulary import OutcomeState
from attest.verify.integrity import SignedEntry, VerifiedEntry
from attest.workspace.capture.evidence import Capture
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext


def outcome(workspace: WorkspaceContext, request: CaptureOptions, state: OutcomeState, reason: str | None) -> str:
    if state not in get_args(OutcomeState):
        raise AttestError("bad-usage", f"'{state}' is not an outcome", suggest(state, get_args(OutcomeState)))
    capture = Capture(workspace, request)
    said = Outcome(
        **capture.key.stamp(),
        state=state,
        scope=capture.scope,
        observed_at=datetime.now(UTC),
        reason=capture.redactor.text(reason) if reason else None,
    )
    return capture.submit([capture.subject([]) or workspace.tree.fingerprint()], said).id


def revoke(workspace: WorkspaceContext, entry_id: str, *, reason: str, clear: bool, signer: str) -> str:
    return _withdraw(
        workspace, workspace.writer.find(entry_id), signer, action="revoke", reason=_required(reason), clear=clear
    )


def supersede(workspace: WorkspaceContext, old: str, new: str, *, reason: str | None, clear: bool, signer: str) -> str:
    reason = _required(reason) if clear else reason
    replacement = workspace.writer.find(new).id
    return _withdraw(
        workspace,
        workspace.writer.find(old),
        signer,
        action="supersede",
        reason=reason,
        clear=clear,
        replacement=replacement,
    )


def revoke_key(workspace: WorkspaceContext, which: str, *, reason: str, clear: bool, signer: str) -> tuple[str, str]:
    """Returns the ids of the revocation and of the key."""
    trust = workspace.config.trust()
    key_id = _key_named(which, trust)
    owner = trust.owner(key_id)
    what = "identity" if owner and key_id in owner.identities else "key"
    ref = owner.refs[key_id] if owner else key_ref(key_id)
    subject = Subject.of(ref, f"{what} {short(key_id)}" + (f" of {owner.name}" if owner else ""))
    return log_lifecycle(workspace, subject, signer, action="revoke", reason=_required(reason), clear=clear), key_id


def erase(
    workspace: WorkspaceContext, entry_id: str, names: Sequence[str], *, reason: str, signer: str
) -> tuple[str, list[str]]:
    """Returns the erasure's id, and the names of the snapshots. With no `names`, all that can go."""
    target = workspace.writer.find(entry_id)
    said = target.predicate
    held = {each.name: each.digest for each in said.snapshots} if isinstance(said, Evidence) else {}
    for name in (each for each in names if each not in held):
        raise AttestError("unknown-snapshot", f"this entry has no snapshot '{name}'", suggest(name, held))
    chosen = list(names) or [name for name, digest in held.items() if digest not in needed_of(said)]
    if not chosen:
        raise AttestError("unknown-snapshot", "this entry has no snapshot that can be erased", "its facts cannot be")
    subject, digests = Subject.of(entry_ref(target.id), f"entry {short(target.id)}"), {held[each] for each in chosen}
    return log_lifecycle(
        workspace, subject, signer, action="erase", reason=_required(reason), erases=tuple(sorted(digests))
    ), chosen


def bind(workspace: WorkspaceContext, request: CaptureOptions, entry_id: str, *, refutes: bool) -> str:
    """Binds to each of the item's own subjects unless told one, and returns the first binding's id."""
    target = workspace.writer.find(entry_id)
    capture = Capture(workspace, request)
    claims = capture.claims()
    against = refutes or (isinstance(target.predicate, Evidence) and target.predicate.polarity == "refutes")
    chosen = capture.subject(claims)
    fields: dict[str, Any] = {
        "target": target.id,
        "claims": tuple(claims),
        "polarity": "refutes" if against else "supports",
    }
    with workspace.writer.batch():
        ids = [
            log_lifecycle(workspace, work, request.signer, action="bind", **fields)
            for work in ([chosen] if chosen else target.subjects)
        ]
    return ids[0]


def _withdraw(workspace: WorkspaceContext, old: SignedEntry | VerifiedEntry, signer: str, **fields: Any) -> str:
    logged = log_lifecycle(workspace, Subject.of(entry_ref(old.id), f"entry {short(old.id)}"), signer, **fields)
    said = old.predicate
    bad_news = getattr(said, "polarity", None) == "refutes" or (isinstance(said, Outcome) and said.state != "done")
    if bad_news and not fields["clear"]:
        workspace.notify(f"{short(old.id)} is bad news, which still counts; only `--as admin --clear` lifts it")
    return logged


def log_lifecycle(
    workspace: WorkspaceContext, subject: Subject, signer: str, *, reason: str | None = None, **fields: Any
) -> str:
    trust = workspace.config.trust()
    key = workspace.signer(signer, trust)
    reason = _redactor(workspace).text(reason) if reason else None
    entry = key.sign([subject], Lifecycle(**key.stamp(), observed_at=datetime.now(UTC), reason=reason, **fields))
    workspace.writer.submit(entry, trust)
    return entry.id


def _redactor(workspace: WorkspaceContext) -> Redactor:
    """A broken contract must not stand in the way of revoking a leaked key."""
    try:
        contract = workspace.contracts.load_if_any()
    except AttestError as error:
        workspace.notify(f"the contract's redaction patterns were not applied: {error.message}")
        contract = None
    return workspace.config.redactor(contract.redact if contract else ())


def _required(reason: str | None) -> str:
    if not reason or not reason.strip():
        raise AttestError("bad-usage", "this needs a reason", "say why with --reason; auditors will read it")
    return reason


def _key_named(which: str, trust: Trust) -> str:
    known = [key_id for each in trust.principals.values() for key_id in each.refs]
    if which in trust.principals:
        found = list(trust.principals[which].refs)
    elif named := [i.id for each in trust.principals.values() for i in each.identities.values() if i.identity == which]:
        found = named
    elif re.fullmatch("[0-9a-fA-F]{64}", which):
        found = [which.lower()]
    else:
        found = [key_id for key_id in known if len(which) >= 4 and key_id.startswith(which.lower())]
    if not found:
        raise AttestError("unknown-key", f"no principal or key is named '{which}'", suggest(which, trust.principals))
    if len(found) > 1:
        hint = f"name one by its id: {', '.join(map(short, found))}"
        raise AttestError("ambiguous-id", f"'{which}' names {len(found)} keys", hint)
    return found[0]
