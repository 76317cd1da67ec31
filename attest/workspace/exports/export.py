"""`export`: picks the format, and refuses to turn into good news what no longer is."""

import json
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from attest.errors import AttestError, suggest
from attest.files import write_durably
from attest.keys.private import SigningKey
from attest.log import rules
from attest.model.statements.predicates import Decision, Evidence
from attest.model.statements.subject import key_ref, short
from attest.model.vocabulary import Status
from attest.subjects.resolve import PathLike
from attest.verify.integrity import VerifiedEntry
from attest.verify.standing import RevocationIndex
from attest.wire import b64, p256
from attest.workspace.context.context import WorkspaceContext
from attest.workspace.exports import credential, prov, sigstore
from attest.workspace.exports import intoto as predicates
from attest.workspace.ledger.listing import decision_of
from attest.workspace.transparency import publish as publishing
from attest.workspace.verdicts.verify import judge_now

FORMATS = ("sigstore", "dsse", "test-result", "vsa", "prov", "vc")


class Export(Struct, frozen=True):
    """Each file's text by its name. The first is the document itself."""

    entry: VerifiedEntry
    files: dict[str, str]


def export(workspace: WorkspaceContext, entry_id: str, form: str, signer: str | None) -> Export:
    if form not in FORMATS:
        raise AttestError("bad-usage", f"there is no format '{form}'", suggest(form, FORMATS))
    workspace.backend.flush()
    with workspace.log.read(None if form in ("dsse", "prov") else publishing.checkpoint(workspace)) as reader:
        entry = reader.find(entry_id)
        logged = reader.logged(entry.index)
        own_key = p256.from_spki(b64.decode(logged.verifier)).pem
        if form == "sigstore":
            bundle, root = (
                sigstore.bundle(logged, reader, workspace.log.identity),
                sigstore.trusted_root(workspace.log.identity),
            )
            return Export(entry, {"bundle.json": _json(bundle), "key.pub": own_key, "trusted_root.json": _json(root)})
        if form == "dsse":
            return Export(entry, {"envelope.json": _json(logged.envelope), "key.pub": own_key})
        if form == "prov":
            return Export(entry, {"prov.json": _json(prov.document(entry, reader, workspace.config.trust()))})
        cited = [each for each in map(reader.get, _cited(entry)) if each is not None]
    if form != "test-result":
        decision_of(entry)
    _refuse_if_void(workspace, entry)
    key = _signer(workspace, entry, signer)
    if form == "vc":
        return Export(
            entry,
            {
                "credential.jwt": credential.issue(entry, cited, key, workspace.log.identity) + "\n",
                "key.pub": key.public.pem,
            },
        )
    made = predicates.vsa(entry, cited, workspace.log.identity) if form == "vsa" else predicates.test_result(entry)
    return Export(entry, {f"{form}.intoto.json": _json(predicates.signed(made, key)), "key.pub": key.public.pem})


def write(workspace: WorkspaceContext, exported: Export, spec: PathLike) -> list[Path]:
    directory = workspace.cwd / spec
    directory.mkdir(parents=True, exist_ok=True)
    for name, text in exported.files.items():
        write_durably(directory / name, text.encode())
    written = [directory / name for name in exported.files]
    workspace.outputs.exclude(written)
    return written


def _cited(entry: VerifiedEntry) -> list[str]:
    claims = entry.predicate.claims if isinstance(entry.predicate, Decision) else []
    return list(dict.fromkeys(each.id for claim in claims for each in claim.evidence))


def _signer(workspace: WorkspaceContext, entry: VerifiedEntry, name: str | None) -> SigningKey:
    """By default whoever signed the entry, so that an agent's word does not come out as the harness's."""
    trust = workspace.config.trust()
    owner = trust.owner(entry.predicate.signer)
    if name is None and owner is None:
        raise AttestError(
            "untrusted-signer", f"the signer of {short(entry.id)} is not trusted here", "name one with --as"
        )
    key = workspace.signer(name or (owner.name if owner else ""), trust)
    with workspace.log.read() as reader:
        if rules.withdraws(reader.about(key_ref(key.public.id))):
            raise AttestError("revoked-key", "the key that would sign this is revoked", "name another with --as")
    return key


def _refuse_if_void(workspace: WorkspaceContext, entry: VerifiedEntry) -> None:
    """A new signature has a new date, and carries no revocation with it."""
    said, why = entry.predicate, None
    with workspace.log.read() as reader:
        if isinstance(said, Decision) and said.status is Status.SUCCESS_VERIFIED:
            status = judge_now(
                workspace, reader, said.question, workspace.contracts.load(said.question.contract)
            ).status
            why = None if status is said.status else f"it would now be {status}, under this workspace's trust"
        elif isinstance(said, Evidence) and said.polarity == "supports":
            objection = RevocationIndex(reader.closure(entry.links.leads_to), workspace.config.trust(), {}).distrust(
                entry
            )
            why = objection.detail if objection else None
    if why is not None:
        raise AttestError("not-allowed", f"{short(entry.id)} no longer holds: {why}", "verify again, and export that")


def _json(value: Any) -> str:
    return json.dumps(msgspec.to_builtins(value), indent=2) + "\n"
