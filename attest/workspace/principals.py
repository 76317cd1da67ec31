"""Keys, and whom the workspace trusts."""

from collections.abc import Sequence

from msgspec import Struct, structs

from attest.errors import AttestError
from attest.files import locked, write_durably
from attest.keys.keyring import MAX_KEY_BYTES
from attest.log import rules
from attest.model.subject import key_ref
from attest.model.terms import Role
from attest.model.trust import Permission, Principal, Trust, check_principal_name
from attest.subjects.resolve import Spec, read_text
from attest.wire import p256
from attest.wire.p256 import PublicKey
from attest.workspace.site import Site

_HEADER = "# Whom this workspace trusts. `attest trust add` rewrites this file, without its comments.\n"


class KeyInfo(Struct, frozen=True):
    """`role` is None for a key that the workspace does not trust. `private` says whether it is held here."""

    name: str
    id: str
    role: Role | None
    may: list[Permission]
    private: bool
    revoked: bool
    public_key: str


def save_trust(site: Site, trust: Trust) -> None:
    write_durably(site.trust_file, (_HEADER + trust.to_yaml()).encode())


def generate_key(site: Site, name: str, *, role: Role | None, may: Sequence[Permission], rotate: bool) -> KeyInfo:
    """With a role, or for a principal that it already knows, the workspace trusts the new key."""
    known = site.trust().principals.get(name) if site.exists else None
    if role is not None and not site.exists:
        raise AttestError(
            "no-workspace", "--role needs a workspace to trust the key in", "run `attest init`, or drop it"
        )
    if may and role is None:
        raise AttestError("bad-usage", "--may needs --role", "add --role")
    principal = _principal(name, role, may, known) if role or (known and rotate) else None
    if principal is not None:
        site.trust().with_principal(principal)
    key = site.keyring.generate(name, rotate=rotate).public
    if principal is not None:
        _add(site, structs.replace(principal, keys={key.id: key}))
    return _info(name, key, principal, private=True, revoked=False)


def trust_key(site: Site, name: str, *, role: Role, may: Sequence[Permission], key_file: Spec | None) -> KeyInfo:
    check_principal_name(name)
    if key_file is None:
        if not site.keyring.path(name).exists():
            hint = f"pass their public key with --key FILE, or make one with `attest key generate {name} --role {role}`"
            raise AttestError("missing-key", f"there is no key for '{name}' on this machine", hint)
        key = site.keyring.current(name).public
    else:
        text, file_name = read_text(key_file, site.cwd, "public key", MAX_KEY_BYTES)
        try:
            key = p256.from_text(text)
        except ValueError as error:
            hint = "pass the NAME.pub that `attest key generate` wrote"
            raise AttestError("bad-key", f"{file_name}: {error}", hint) from None
    principal = _principal(name, role, may, site.trust().principals.get(name))
    _add(site, structs.replace(principal, keys={key.id: key}))
    return _info(name, key, principal, private=key_file is None, revoked=key.id in exported_trust(site).revoked)


def list_keys(site: Site) -> list[KeyInfo]:
    trust = exported_trust(site) if site.exists else Trust()
    held = {
        key.public.id: (name, key.public)
        for name in site.keyring.names()
        for key in (site.keyring.current(name), *site.keyring.retired(name))
    }
    trusted = {key.id: (each.name, key) for each in trust.principals.values() for key in each.keys.values()}
    return [
        _info(name, key, trust.owner(key.id), private=key.id in held, revoked=key.id in trust.revoked)
        for name, key in sorted((held | trusted).values(), key=lambda each: each[0])
    ]


def exported_trust(site: Site, *, with_log: bool = True) -> Trust:
    """This log alone, every principal, and the keys that the log revokes, so that older receipts fall too."""
    trust, log = site.trust(), site.log.identity
    with site.log.read() as reader:
        keys = (key_id for each in trust.principals.values() for key_id in each.keys)
        revoked = [key_id for key_id in keys if rules.withdraws(reader.about(key_ref(key_id)))]
    return structs.replace(trust.with_revoked(revoked), logs={log.origin: log} if with_log else {})


def _principal(name: str, role: Role | None, may: Sequence[Permission], known: Principal | None) -> Principal:
    """A further key for a known principal keeps its rights unless others are stated."""
    role = role or (known.role if known else "agent")
    return Principal(name, role, frozenset(may) or (known.may if known else frozenset()), {})


def _add(site: Site, principal: Principal) -> None:
    with locked(site.directory):
        site.trust().with_principal(principal)
        save_trust(site, site.own_trust().with_principal(principal))


def _info(name: str, key: PublicKey, principal: Principal | None, *, private: bool, revoked: bool) -> KeyInfo:
    role, may = (principal.role, sorted(principal.may)) if principal else (None, [])
    return KeyInfo(name, key.id, role, may, private, revoked, key.text)
