"""ECDSA P-256 public keys: the one kind that signs entries."""

import hashlib
from functools import lru_cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from attest.wire import b64

# SubjectPublicKeyInfo up to an uncompressed point. One encoding per key means one id per key.
_SPKI_PREFIX = bytes.fromhex("3059301306072a8648ce3d020106082a8648ce3d03010703420004")


def _scheme() -> ec.ECDSA:
    """ECDSA's constructor loads the library's ciphers and RSA, a tenth of a hook's time, for an option not used here.

    A subclass states the same two public settings without it. A release that refuses one gets the constructor."""
    try:

        class WithSha256(ec.ECDSA):
            algorithm = hashes.SHA256()
            deterministic_signing = False

            def __init__(self) -> None:
                pass

        trial, scheme = ec.generate_private_key(ec.SECP256R1()), WithSha256()
        trial.public_key().verify(trial.sign(b"", scheme), b"", scheme)
    except Exception:
        return ec.ECDSA(hashes.SHA256())
    return scheme


SCHEME = _scheme()


class PublicKey:
    __slots__ = ("_key", "id", "spki")

    def __init__(self, key: ec.EllipticCurvePublicKey) -> None:
        point = key.public_numbers()
        self._key = key
        self.spki = _SPKI_PREFIX + point.x.to_bytes(32) + point.y.to_bytes(32)
        self.id = hashlib.sha256(self.spki).hexdigest()

    @property
    def text(self) -> str:
        return b64.encode(self.spki)

    @property
    def pem(self) -> str:
        text = self.text
        return f"-----BEGIN PUBLIC KEY-----\n{text[:64]}\n{text[64:]}\n-----END PUBLIC KEY-----\n"

    def signed(self, message: bytes, der_signature: bytes) -> bool:
        try:
            self._key.verify(der_signature, message, SCHEME)
        except InvalidSignature:
            return False
        return True


@lru_cache(maxsize=1024)
def from_spki(spki: bytes) -> PublicKey:
    """Raises ValueError."""
    if len(spki) != len(_SPKI_PREFIX) + 64 or not spki.startswith(_SPKI_PREFIX):
        raise ValueError("not an ECDSA P-256 public key")
    return PublicKey(ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), spki[-65:]))


def from_text(text: str) -> PublicKey:
    """A key as PEM, or as the base64 between PEM's two markers. Raises ValueError."""
    if "PRIVATE KEY" in text:
        raise ValueError("this is a private key, and only the public half belongs here")
    body = text.replace("-----BEGIN PUBLIC KEY-----", "").replace("-----END PUBLIC KEY-----", "")
    try:
        return from_spki(b64.decode("".join(body.split())))
    except ValueError:
        raise ValueError("not an ECDSA P-256 public key") from None
