"""Trust files: reading them, with a line for each complaint, and writing them."""

import hashlib
import re
from collections.abc import Callable
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct, structs

from attest.errors import AttestError, suggest
from attest.model.trust.types import Identity, Permission, Principal, Trust, TrustedLog, check_principal_name
from attest.model.vocabulary import Role
from attest.model.yaml.typed import Place, YamlDocument
from attest.wire import anykey, b64, note, p256
from attest.wire.note import NoteKey

T = TypeVar("T")


class _Written(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class LogFile(_Written):
    origin: str
    checkpoint_key: str
    seal_key: str


class IdentityFile(_Written):
    identity: str
    issuer: str
    root: str


class PrincipalFile(_Written):
    name: str
    role: Role
    may: list[Permission] = []
    keys: list[str] = []
    identities: list[IdentityFile] = []


class WitnessFile(_Written):
    key: str
    url: str | None = None


class TrustFile(Struct, forbid_unknown_fields=True):
    """A trust file as it is written."""

    version: Literal[1] = 1
    logs: list[LogFile] = []
    principals: list[PrincipalFile] = []
    revoked: list[str] = []
    witnesses: list[str | WitnessFile] = []
    quorum: int | None = None
    timestamp_authorities: list[str] = []
    snapshot_recipients: list[str] = []
    sigstore_roots: dict[str, str] = {}


def to_dict(trust: Trust) -> dict[str, object]:
    def named(root: str) -> str:
        return roots.setdefault(root, f"root-{hashlib.sha256(root.encode()).hexdigest()[:12]}")

    roots: dict[str, str] = {}
    principals = [
        PrincipalFile(
            each.name,
            each.role,
            sorted(each.may),
            [key.text for key in each.keys.values()],
            [IdentityFile(i.identity, i.issuer, named(root)) for i in each.identities.values() for root in i.roots],
        )
        for each in trust.principals.values()
    ]
    written = TrustFile(
        logs=[LogFile(log.origin, log.checkpoint_key.vkey, log.seal_key.text) for log in trust.logs.values()],
        principals=principals,
        revoked=sorted(trust.revoked),
        witnesses=[WitnessFile(key.vkey, url) if url else key.vkey for key, url in trust.witnesses.items()],
        quorum=trust.quorum if trust.witnesses else None,
        timestamp_authorities=list(trust.timestamp_authorities),
        snapshot_recipients=list(trust.snapshot_recipients),
        sigstore_roots={name: root for root, name in roots.items()},
    )
    return {key: value for key, value in msgspec.to_builtins(written).items() if value or value == 0}


def to_yaml(trust: Trust) -> str:
    import yaml

    return yaml.safe_dump(to_dict(trust), sort_keys=False, allow_unicode=True, width=1 << 20)


def load_trust(text: str, name: str, *, onto: Trust | None = None) -> Trust:
    """Reads a trust file, adding it to `onto` if that is given."""
    return _read(YamlDocument(text, name, "bad-trust"), onto or Trust())


def _read(document: YamlDocument, trust: Trust) -> Trust:
    written = document.read(TrustFile)

    def at(place: Place, step: Callable[..., T], *arguments: object) -> T:
        try:
            return step(*arguments)
        except ValueError as error:
            raise document.error(place, str(error), "copy it again from `attest trust export`") from None
        except AttestError as error:
            raise document.error(place, error.message, error.hint) from None

    for n, log in enumerate(written.logs):
        checkpoint_key = at(("logs", n, "checkpoint_key"), _checkpoint_key, log)
        seal_key = at(("logs", n, "seal_key"), p256.from_text, log.seal_key)
        trust = at(("logs", n), trust.with_log, TrustedLog(log.origin, checkpoint_key, seal_key))
    for n, each in enumerate(written.principals):
        at(("principals", n, "name"), check_principal_name, each.name)
        if not (each.keys or each.identities):
            raise document.error(("principals", n), f"'{each.name}' has no 'keys' and no 'identities'", "add one")
        keys = [at(("principals", n, "keys", k), anykey.from_text, key) for k, key in enumerate(each.keys)]
        principal = Principal(each.name, each.role, frozenset(each.may), {key.id: key for key in keys})
        trust = at(("principals", n), trust.with_principal, principal)
        for k, one in enumerate(each.identities):
            identity = at(("principals", n, "identities", k), _identity, one, written.sigstore_roots)
            principal = structs.replace(principal, identities={identity.id: identity})
            trust = at(("principals", n, "identities", k), trust.with_principal, principal)
    trust = trust.with_revoked(at(("revoked", n), _key_id, each) for n, each in enumerate(written.revoked))
    for n, witness in enumerate(WitnessFile(e) if isinstance(e, str) else e for e in written.witnesses):
        trust = at(("witnesses", n), trust.with_witness, witness.key, witness.url)
    for n, certificate in enumerate(written.timestamp_authorities):
        trust = trust.with_authorities(at(("timestamp_authorities", n), certificates_in, certificate))
    for n, recipient in enumerate(written.snapshot_recipients):
        trust = at(("snapshot_recipients", n), trust.with_recipient, recipient)
    quorum = len(written.witnesses) if written.quorum is None else written.quorum
    if quorum > len(trust.witnesses):
        message = f"a quorum of {quorum} needs that many witnesses"
        raise document.error(("quorum",), message, "list more, or lower the quorum")
    return structs.replace(trust, quorum=max(trust.quorum, quorum))


def certificates_in(text: str) -> list[str]:
    """Each certificate in base64, from PEM or from that. Raises ValueError."""
    from cryptography import x509

    bodies = re.findall(r"-----BEGIN CERTIFICATE-----(.*?)-----END", text, re.DOTALL) or [text]
    found = ["".join(each.split()) for each in bodies]
    try:
        for each in found:
            x509.load_der_x509_certificate(b64.decode(each))
    except ValueError:
        raise ValueError("this is not a certificate in PEM") from None
    return found


def _identity(written: IdentityFile, roots: dict[str, str]) -> Identity:
    if written.root not in roots:
        raise AttestError("bad-trust", f"'sigstore_roots' has no '{written.root}'", suggest(written.root, roots))
    identity = Identity(written.identity, written.issuer, (roots[written.root],))
    identity.check()
    return identity


def _checkpoint_key(log: LogFile) -> NoteKey:
    key = NoteKey.parse(log.checkpoint_key)
    if key.name != log.origin or key.kind != note.SIGNATURE:
        raise ValueError(f"this is not a checkpoint key of {log.origin}")
    return key


def _key_id(text: str) -> str:
    if re.fullmatch("[0-9a-fA-F]{64}", text):
        return text.lower()
    try:
        return anykey.from_text(text).id
    except ValueError:
        raise ValueError("a revoked key is written as its whole 64-digit id, or as the public key") from None
