"""The one path for signing: statements under P-256 keys, checkpoints under an Ed25519 key."""

import os
from collections.abc import Callable
from typing import TypedDict

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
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

PrivateKey = ec.EllipticCurvePrivateKey | Ed25519PrivateKey

# What `cryptography` raises for a key that it cannot load. TypeError is for a passphrase too many or too few.
_LOAD_ERRORS = (ValueError, TypeError, UnsupportedAlgorithm)


class Stamp(TypedDict):
    """The fields that every predicate starts with: a random nonce, and the id of the key that will sign it."""

    nonce: str
    signer: str


class SigningKey:
    """A P-256 key that signs statements, wherever its private half is held.

    `sign_bytes` returns an ECDSA signature in DER. `in_memory` says that this process holds the private half.
    """

    def __init__(self, public: PublicKey, sign_bytes: Callable[[bytes], bytes], *, in_memory: bool = False) -> None:
        self.public = public
        self.sign_bytes = sign_bytes
        self._in_memory = in_memory

    @classmethod
    def of(cls, private: ec.EllipticCurvePrivateKey) -> "SigningKey":
        """Wraps a private key that this process holds."""
        return cls(PublicKey(private.public_key()), lambda message: private.sign(message, SCHEME), in_memory=True)

    @classmethod
    def generate(cls) -> "SigningKey":
        """Makes a new key, and stores it nowhere."""
        return cls.of(ec.generate_private_key(ec.SECP256R1()))

    def stamp(self) -> Stamp:
        """Returns a new nonce and this key's id, for a predicate that it is about to sign."""
        return Stamp(nonce=os.urandom(16).hex(), signer=self.public.id)

    def sign(self, subjects: list[Subject], predicate: AnyPredicate) -> SignedEntry:
        """Signs a statement, and reads it back as a verifier would. Raises `bad-statement`.

        An entry that no verifier can read would spoil its subject for good, once it is logged.
        """
        try:
            payload = statement.encode(subjects, predicate)
            signature = self.sign_bytes(dsse.pae(statement.PAYLOAD_TYPE, payload))
            if self._in_memory:
                return read_unverified(payload, signature, self.public)
            # An HSM or a KMS may hold another key than the one that it is known by, so its signature is checked too.
            return open_unwrapped(payload, signature, self.public.spki)
        except (ValueError, IntegrityError) as error:
            raise AttestError(
                "bad-statement", f"cannot sign this {predicate.kind}: {error}", "facts must be small, plain JSON"
            ) from None


class LogKeys(Struct, frozen=True):
    """A log's two private keys: one signs its checkpoints, and the other its seals."""

    origin: str
    checkpoint: Ed25519PrivateKey
    seal: SigningKey

    @classmethod
    def generate(cls, origin: str) -> "LogKeys":
        """Makes new keys for a log, and stores them nowhere."""
        return cls(origin, Ed25519PrivateKey.generate(), SigningKey.generate())

    @property
    def public(self) -> TrustedLog:
        """The public halves, as a trust file lists them."""
        return TrustedLog(self.origin, note.public_key(self.origin, self.checkpoint), self.seal.public)

    def sign_checkpoint(self, size: int, root: bytes) -> tuple[str, Checkpoint]:
        """Signs the state of the tree. Returns the signed note, and the checkpoint that is its text."""
        head = Checkpoint(self.origin, size, root)
        return note.sign(head.text, self.origin, self.checkpoint), head


def to_pem(key: PrivateKey, passphrase: str | None = None) -> bytes:
    """Writes a private key as PKCS #8 in PEM, encrypted if there is a `passphrase`."""
    encryption = serialization.BestAvailableEncryption(passphrase.encode()) if passphrase else NoEncryption()
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption)


def from_pem(text: str, ask_passphrase: Callable[[], str]) -> PrivateKey:
    """Reads a P-256 or Ed25519 private key, and calls `ask_passphrase` only if it is encrypted.

    Raises ValueError, which never quotes the key.
    """
    if "PUBLIC KEY" in text:
        raise ValueError("this is a public key, and signing needs a private one")
    key = _load_ignoring_markers(text)
    if key is not None:
        return key
    passphrase = ask_passphrase().encode() if "ENCRYPTED" in text else None
    try:
        loaded = serialization.load_pem_private_key(text.encode(), passphrase)
    except _LOAD_ERRORS:
        raise ValueError("the passphrase does not open it" if passphrase else "this is not a PEM private key") from None
    return _require_supported(loaded)


def _load_ignoring_markers(text: str) -> PrivateKey | None:
    """Loads an unencrypted key as `to_pem` writes it, whatever its first and last line say. Else returns None.

    Such a file opens even if a copy has damaged or relabelled its BEGIN or END line, and stored keys must keep opening.
    """
    body_lines = text.strip().split("\n")[1:-1]
    try:
        der = b64.decode("".join(body_lines))
        key = _require_supported(serialization.load_der_private_key(der, password=None))
    except _LOAD_ERRORS:
        return None
    return key if key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption()) == der else None


def _require_supported(key: object) -> PrivateKey:
    if isinstance(key, Ed25519PrivateKey):
        return key
    if isinstance(key, ec.EllipticCurvePrivateKey) and isinstance(key.curve, ec.SECP256R1):
        return key
    raise ValueError("this is not an ECDSA P-256 key")
