"""Keys, and whom the workspace trusts."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec import Struct, structs

from attest.errors import AttestError
from attest.files import locked, write_durably
from attest.keys.keyring import MAX_KEY_BYTES
from attest.log import rules
from attest.model.trust.file import certificates_in, to_yaml
from attest.model.trust.types import Identity, Permission, Principal, Trust, check_principal_name
from attest.model.vocabulary import Role
from attest.subjects.resolve import PathLike, read_text
from attest.wire import anykey, p256
from attest.wire.anykey import AnyKey
from attest.wire.p256 import PublicKey
from attest.workspace.context.context import WorkspaceContext

T = TypeVar("T")

_HEADER = "# Whom this workspace trusts. `attest trust add` rewrites this file, without its comments.\n"


class KeyInfo(Struct, frozen=True):
    """A key, or an identity. `role` is None if the workspace does not trust it. `private` says if it is held here."""

    name: str
    id: str
    role: Role | None
    may: list[Permission]
    private: bool
    revoked: bool
    public_key: str | None
    identity: str | None = None
    issuer: str | None = None


class Rights(Struct, frozen=True):
    role: Role | None
    may: Sequence[Permission]


def save_trust(workspace: WorkspaceContext, trust: Trust) -> None:
    write_durably(workspace.locations.trust_file, (_HEADER + to_yaml(trust)).encode())


def generate_key(workspace: WorkspaceContext, name: str, rights: Rights, *, rotate: bool, protected: bool) -> KeyInfo:
    return _new_key(
        workspace, name, rights, rotate, lambda: workspace.keyring.generate(name, rotate=rotate, protected=protected)
    )


def import_key(
    workspace: WorkspaceContext, name: str, rights: Rights, *, uri: str, key_file: PathLike | None, rotate: bool
) -> KeyInfo:
    public = None if key_file is None else _read(workspace, key_file, "public key", p256.from_text)
    return _new_key(workspace, name, rights, rotate, lambda: workspace.keyring.refer(name, uri, public, rotate=rotate))


def trust_signer(
    workspace: WorkspaceContext, name: str, rights: Rights, *, key_file: PathLike | None, identity: Identity | None
) -> KeyInfo:
    check_principal_name(name)
    signer: PublicKey | AnyKey | Identity
    if identity is not None and key_file is not None:
        raise AttestError("bad-usage", "give a key or an identity, not both", "add them one at a time")
    if identity is not None:
        signer = identity
    elif key_file is not None:
        signer = _read(workspace, key_file, "public key", anykey.from_text)
    elif workspace.keyring.path(name).exists():
        signer = workspace.keyring.public_keys(name)[0]
    else:
        hint = f"pass --key FILE or --identity, or make one with `attest key generate {name} --role {rights.role}`"
        raise AttestError("missing-key", f"there is no key for '{name}' on this machine", hint)
    principal = _principal(name, rights, workspace.config.trust().principals.get(name))
    _add(workspace, principal, signer)
    held = key_file is None and identity is None
    return _info(name, signer, principal, private=held, revoked=signer.id in exported_trust(workspace).revoked)


def trust_witness(workspace: WorkspaceContext, vkey: str, url: str | None, quorum: int | None) -> Trust:
    def change(trust: Trust) -> Trust:
        try:
            trust = trust.with_witness(vkey.strip(), url)
        except ValueError as error:
            raise AttestError("bad-key", str(error), "pass the key that `attest witness` prints") from None
        wanted = len(trust.witnesses) if quorum is None else quorum
        if wanted > len(trust.witnesses):
            raise AttestError("bad-usage", f"a quorum of {wanted} needs that many witnesses", "add the others first")
        return structs.replace(trust, quorum=wanted)

    return _change(workspace, change)


def trust_authority(workspace: WorkspaceContext, file: PathLike) -> Trust:
    certificates = _read(workspace, file, "certificate", certificates_in)
    return _change(workspace, lambda trust: trust.with_authorities(certificates))


def trust_recipient(workspace: WorkspaceContext, recipient: str) -> Trust:
    from attest.snapshots import age

    workspace.backend.own_log()
    age.encrypt(b"", Trust().with_recipient(recipient.strip()).snapshot_recipients)
    return _change(workspace, lambda trust: trust.with_recipient(recipient.strip()))


def list_keys(workspace: WorkspaceContext) -> list[KeyInfo]:
    trust = exported_trust(workspace) if workspace.locations.exists else Trust()
    held = {key.id: (name, key) for name in workspace.keyring.names() for key in workspace.keyring.public_keys(name)}
    signers: dict[str, tuple[str, PublicKey | AnyKey | Identity]] = dict(held)
    for principal in trust.principals.values():
        signers |= {key_id: (principal.name, each) for key_id, each in principal.keys.items()}
        signers |= {key_id: (principal.name, each) for key_id, each in principal.identities.items()}
    return [
        _info(name, each, trust.owner(each.id), private=each.id in held, revoked=each.id in trust.revoked)
        for name, each in sorted(signers.values(), key=lambda each: each[0])
    ]


def exported_trust(workspace: WorkspaceContext, *, with_log: bool = True) -> Trust:
    """This log alone, every principal, and the keys that the log revokes, so that older receipts fall too."""
    trust, log = workspace.config.trust(), workspace.log.identity
    with workspace.log.read() as reader:
        refs = (pair for each in trust.principals.values() for pair in each.refs.items())
        revoked = [key_id for key_id, ref in refs if rules.withdraws(reader.about(ref))]
    trust = structs.replace(trust.with_revoked(revoked), logs={log.origin: log}, snapshot_recipients=())
    # Witnesses cosign one log, so a job's own would never meet their quorum.
    return trust if with_log else structs.replace(trust, logs={}, witnesses={}, quorum=0)


def _new_key(
    workspace: WorkspaceContext, name: str, rights: Rights, rotate: bool, make: Callable[[], PublicKey]
) -> KeyInfo:
    """With a role, or for a principal that it already knows, the workspace trusts the new key."""
    known = workspace.config.trust().principals.get(name) if workspace.locations.exists else None
    if rights.role is not None and not workspace.locations.exists:
        hint = "run `attest init`, or drop it"
        raise AttestError("no-workspace", "--role needs a workspace to trust the key in", hint)
    if rights.may and rights.role is None:
        raise AttestError("bad-usage", "--may needs --role", "add --role")
    principal = _principal(name, rights, known) if rights.role or (known and rotate) else None
    if principal is not None:
        workspace.config.trust().with_principal(principal)
    key = make()
    if principal is not None:
        _add(workspace, principal, key)
    return _info(name, key, principal, private=True, revoked=False)


def _read(workspace: WorkspaceContext, spec: PathLike, what: str, parse: Callable[[str], T]) -> T:
    text, name = read_text(spec, workspace.cwd, what, MAX_KEY_BYTES)
    try:
        return parse(text)
    except ValueError as error:
        raise AttestError("bad-key", f"{name}: {error}", f"pass the {what} in PEM") from None


def _principal(name: str, rights: Rights, known: Principal | None) -> Principal:
    """A further key for a known principal keeps its rights unless others are stated."""
    role = rights.role or (known.role if known else "agent")
    return Principal(name, role, frozenset(rights.may) or (known.may if known else frozenset()), {})


def _add(workspace: WorkspaceContext, principal: Principal, signer: PublicKey | AnyKey | Identity) -> None:
    principal = structs.replace(
        principal, **{"identities" if isinstance(signer, Identity) else "keys": {signer.id: signer}}
    )
    workspace.config.trust().with_principal(principal)
    _change(workspace, lambda trust: trust.with_principal(principal))


def _change(workspace: WorkspaceContext, change: Callable[[Trust], Trust]) -> Trust:
    if workspace.locations.urls.server:
        workspace.notify(
            "this changes whom you trust, and not who may append: for that, the log's operator does the same"
        )
    workspace.locations.make_directory()
    with locked(workspace.locations.directory):
        save_trust(workspace, changed := change(workspace.config.own_trust()))
    return changed


def _info(
    name: str, signer: PublicKey | AnyKey | Identity, principal: Principal | None, *, private: bool, revoked: bool
) -> KeyInfo:
    role, may = (principal.role, sorted(principal.may)) if principal else (None, [])
    told = (None, signer.identity, signer.issuer) if isinstance(signer, Identity) else (signer.text, None, None)
    return KeyInfo(name, signer.id, role, may, private, revoked, *told)
