"""Whom a verifier trusts: logs, witnesses, principals, and keys that it no longer does."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, TypeVar

import msgspec
import yaml
from msgspec import Struct, structs

from attest.errors import AttestError
from attest.model.terms import Role
from attest.model.yamldoc import Place, YamlDocument
from attest.wire import note, p256
from attest.wire.note import NoteKey
from attest.wire.p256 import PublicKey

Permission = Literal["verify", "admin"]
T = TypeVar("T")

# A principal's name is also the name of its key file.
PRINCIPAL_NAME = r"\w[\w.@+-]{0,99}"
PRINCIPAL_NAME_RULE = "use letters, digits and . _ @ + - and start with a letter or digit"


class LogFile(Struct, forbid_unknown_fields=True):
    origin: str
    checkpoint_key: str
    seal_key: str


class PrincipalFile(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    name: str
    role: Role
    may: list[Permission] = []
    keys: list[str]


class TrustFile(Struct, forbid_unknown_fields=True):
    """A trust file as it is written."""

    version: Literal[1] = 1
    logs: list[LogFile] = []
    principals: list[PrincipalFile] = []
    revoked: list[str] = []
    witnesses: list[str] = []
    quorum: int | None = None


class TrustedLog(Struct, frozen=True):
    origin: str
    checkpoint_key: NoteKey
    seal_key: PublicKey

    def same_as(self, other: "TrustedLog") -> bool:
        return (self.checkpoint_key, self.seal_key.id) == (other.checkpoint_key, other.seal_key.id)


class Principal(Struct, frozen=True):
    name: str
    role: Role
    may: frozenset[Permission]
    keys: Mapping[str, PublicKey]


class Trust(Struct, frozen=True):
    logs: Mapping[str, TrustedLog] = {}
    principals: Mapping[str, Principal] = {}
    revoked: frozenset[str] = frozenset()
    witnesses: tuple[NoteKey, ...] = ()
    quorum: int = 0

    def owner(self, key_id: str) -> Principal | None:
        return next((each for each in self.principals.values() if key_id in each.keys), None)

    def with_log(self, log: TrustedLog) -> "Trust":
        if not self.logs.get(log.origin, log).same_as(log):
            raise AttestError(
                "bad-trust", f"the log {log.origin} is listed with two sets of keys", "keep the right one"
            )
        return structs.replace(self, logs={**self.logs, log.origin: log})

    def with_principal(self, new: Principal) -> "Trust":
        """Adds a principal, or more keys to one that has the same role and rights."""
        for key_id in new.keys:
            owner = self.owner(key_id)
            if owner is not None and owner.name != new.name:
                raise AttestError(
                    "bad-trust",
                    f"one key belongs to both '{owner.name}' and '{new.name}'",
                    "give each principal a key of its own, or one signer could count twice",
                )
        old = self.principals.get(new.name, new)
        if (old.role, old.may) != (new.role, new.may):
            rights = f", may {' and '.join(sorted(old.may))}" if old.may else ""
            raise AttestError(
                "bad-trust",
                f"'{new.name}' is already trusted otherwise: role {old.role}{rights}",
                "use the same role and rights, or change them in the trust file, such as .attest/trust.yaml",
            )
        merged = structs.replace(new, keys={**old.keys, **new.keys})
        return structs.replace(self, principals={**self.principals, new.name: merged})

    def with_revoked(self, key_ids: Iterable[str]) -> "Trust":
        return structs.replace(self, revoked=self.revoked | frozenset(key_ids))

    def to_file(self) -> TrustFile:
        return TrustFile(
            logs=[LogFile(log.origin, log.checkpoint_key.vkey, log.seal_key.text) for log in self.logs.values()],
            principals=[
                PrincipalFile(
                    name=each.name, role=each.role, may=sorted(each.may), keys=[key.text for key in each.keys.values()]
                )
                for each in self.principals.values()
            ],
            revoked=sorted(self.revoked),
            witnesses=[witness.vkey for witness in self.witnesses],
            quorum=self.quorum if self.witnesses else None,
        )

    def to_dict(self) -> dict[str, object]:
        return {key: value for key, value in msgspec.to_builtins(self.to_file()).items() if value}

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.to_dict(), sort_keys=False, allow_unicode=True, width=1000)


def load_trust(text: str, name: str, *, onto: Trust | None = None) -> Trust:
    """Reads a trust file, adding it to `onto` if that is given."""
    document = YamlDocument(text, name, "bad-trust")
    written = document.read(TrustFile)
    trust = onto or Trust()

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
        keys = [at(("principals", n, "keys", k), p256.from_text, key) for k, key in enumerate(each.keys)]
        principal = Principal(each.name, each.role, frozenset(each.may), {key.id: key for key in keys})
        trust = at(("principals", n), trust.with_principal, principal)
    trust = trust.with_revoked(at(("revoked", n), _key_id, each) for n, each in enumerate(written.revoked))
    for n, vkey in enumerate(written.witnesses):
        trust = at(("witnesses", n), _with_witness, trust, vkey)
    quorum = len(written.witnesses) if written.quorum is None else written.quorum
    if quorum > len(trust.witnesses):
        raise document.error(
            ("quorum",), f"a quorum of {quorum} needs that many witnesses", "list more, or lower the quorum"
        )
    return structs.replace(trust, quorum=max(trust.quorum, quorum))


def check_principal_name(name: str) -> None:
    if not re.fullmatch(PRINCIPAL_NAME, name):
        raise AttestError("bad-name", f"'{name}' cannot name a principal", PRINCIPAL_NAME_RULE)


def _checkpoint_key(log: LogFile) -> NoteKey:
    key = NoteKey.parse(log.checkpoint_key)
    if key.name != log.origin or key.kind != note.SIGNATURE:
        raise ValueError(f"this is not a checkpoint key of {log.origin}")
    return key


def _key_id(text: str) -> str:
    if re.fullmatch("[0-9a-fA-F]{64}", text):
        return text.lower()
    try:
        return p256.from_text(text).id
    except ValueError:
        raise ValueError("a revoked key is written as its whole 64-digit id, or as the public key") from None


def _with_witness(trust: Trust, vkey: str) -> Trust:
    key = NoteKey.parse(vkey)
    if key.kind != note.COSIGNATURE:
        raise ValueError("this is not a witness's cosignature key")
    if key in trust.witnesses:
        return trust
    # A cosignature does not cover the witness's name, so one key under two names would count twice.
    if any(key.raw == other.raw for other in trust.witnesses):
        raise ValueError("two witnesses share one key")
    return structs.replace(trust, witnesses=(*trust.witnesses, key))
