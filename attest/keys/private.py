"""The one path for signing: statements under P-256 keys, checkpoints under an Ed25519 key."""

import os
from collections.abc import Callable
from typing import TypedDict

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import Struct

from attest.errors import AttestError, IntegrityError
from attest.model.statements import statement
from attest.model.statements.predicates import AnyPredicate
from attest.model.statements.subject import Subject
from attest.model.trust.types import TrustedLog
from attest.verify.integrity import SignedEntry, open_unwrapped, read_unverified
from attest.wire import b64, dsse, note
from attest.wire.checkpoint import Checkpoint
from attest.wire.p256 import SCHEME, PublicKey

AnyKey = ec.EllipticCurvePrivateKey | Ed25519PrivateKey

# PKCS #8 up to the secret, as `to_pem` writes it. Recognising it spares each command the general loader's import.
_P256_PREFIX = bytes.fromhex("308187020100301306072a8648ce3d020106082a8648ce3d030107046d306b0201010420")
_ED25519_PREFIX = bytes.fromhex("302e020100300506032b657004220420")


class Stamp(TypedDict):
    nonce: str
    signer: str


class SigningKey:
    """`sign_bytes` gives an ECDSA signature in DER, wherever the private half is held."""

    def __init__(self, public: PublicKey, sign_bytes: Callable[[bytes], bytes], *, is_here: bool = False) -> None:
        self.public = public
        self.sign_bytes = sign_bytes
        self._is_here = is_here

    @classmethod
    def of(cls, private: ec.EllipticCurvePrivateKey) -> "SigningKey":
        return cls(PublicKey(private.public_key()), lambda message: private.sign(message, SCHEME), is_here=True)

    @classmethod
    def generate(cls) -> "SigningKey":
        return cls.of(ec.generate_private_key(ec.SECP256R1()))

    def stamp(self) -> Stamp:
        """The fields that every predicate starts with."""
        return Stamp(nonce=os.urandom(16).hex(), signer=self.public.id)

    def sign(self, subjects: list[Subject], predicate: AnyPredicate) -> SignedEntry:
        try:
            payload = statement.encode(subjects, predicate)
            signature = self.sign_bytes(dsse.pae(statement.PAYLOAD_TYPE, payload))
            # Opened as a verifier would open it: an entry that none can read would spoil its subject for good.
            if self._is_here:
                return read_unverified(payload, signature, self.public)
            # A signer elsewhere may hold another key than the one that it is known by.
            return open_unwrapped(payload, signature, self.public.spki)
        except (ValueError, IntegrityError) as error:
            raise AttestError(
                "bad-statement", f"cannot sign this {predicate.kind}: {error}", "facts must be small, plain JSON"
            ) from None


class LogKeys(Struct, frozen=True):
    origin: str
    checkpoint: Ed25519PrivateKey
    seal: SigningKey

    @classmethod
    def generate(cls, origin: str) -> "LogKeys":
        return cls(origin, Ed25519PrivateKey.generate(), SigningKey.generate())

    @property
    def public(self) -> TrustedLog:
        return TrustedLog(self.origin, note.public_key(self.origin, self.checkpoint), self.seal.public)

    def sign_checkpoint(self, size: int, root: bytes) -> tuple[str, Checkpoint]:
        head = Checkpoint(self.origin, size, root)
        return note.sign(head.text, self.origin, self.checkpoint), head


def to_pem(key: AnyKey, passphrase: str | None = None) -> bytes:
    from cryptography.hazmat.primitives import serialization

    encryption = (
        serialization.BestAvailableEncryption(passphrase.encode()) if passphrase else serialization.NoEncryption()
    )
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)


def from_pem(text: str, passphrase: Callable[[], str]) -> AnyKey:
    """Raises ValueError, which never quotes the key."""
    if "PUBLIC KEY" in text:
        raise ValueError("this is a public key, and signing needs a private one")
    return _own_layout(text) or _any_layout(text, passphrase().encode() if "ENCRYPTED" in text else None)


def _own_layout(text: str) -> AnyKey | None:
    try:
        der = b64.decode("".join(text.strip().split("\n")[1:-1]))
        if der.startswith(_ED25519_PREFIX):
            return Ed25519PrivateKey.from_private_bytes(der.removeprefix(_ED25519_PREFIX))
        if der.startswith(_P256_PREFIX):
            key = ec.derive_private_key(int.from_bytes(der.removeprefix(_P256_PREFIX)[:32]), ec.SECP256R1())
            return key if der.endswith(PublicKey(key.public_key()).spki[-65:]) else None
    except ValueError:
        pass
    return None


def _any_layout(text: str, passphrase: bytes | None) -> AnyKey:
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        key = load_pem_private_key(text.encode(), passphrase)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("the passphrase does not open it" if passphrase else "this is not a PEM private key") from None
    if isinstance(key, Ed25519PrivateKey):
        return key
    if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1):
        return key
    raise ValueError("this is not an ECDSA P-256 key")
