"""ECDSA P-256 public keys: the one kind that signs entries.

A key's id is the SHA-256 of its SubjectPublicKeyInfo (SPKI) in DER. One key has several valid SPKIs: its point may
be compressed, and its curve spelled out. Only one is accepted, with the curve named and the point uncompressed, since
a revoked key could otherwise come back under another id.
"""

import hashlib
from functools import lru_cache

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat, load_der_public_key

from attest.wire import b64

SCHEME = ec.ECDSA(hashes.SHA256())

_SPKI_SIZE = 91
_NOT_P256 = "not an ECDSA P-256 public key"


class PublicKey:
    """A P-256 public key, with its one accepted encoding in `spki` and the SHA-256 of that, in hex, in `id`."""

    __slots__ = ("_key", "id", "spki")

    def __init__(self, key: ec.EllipticCurvePublicKey) -> None:
        # Built anew from its coordinates, because a loaded key may remember the encoding that it came in.
        self._key = key.public_numbers().public_key()
        self.spki = self._key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.id = hashlib.sha256(self.spki).hexdigest()

    @property
    def text(self) -> str:
        """The SPKI in base64, as trust files and receipts hold it."""
        return b64.encode(self.spki)

    @property
    def pem(self) -> str:
        """The SPKI in PEM, as a `.pub` file holds it."""
        return self._key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode("ascii")

    def signed(self, message: bytes, der_signature: bytes) -> bool:
        """Returns True if this key signed `message`. As ECDSA allows, the signature's s may be low or high."""
        try:
            self._key.verify(der_signature, message, SCHEME)
        except InvalidSignature:
            return False
        return True


@lru_cache(maxsize=1024)
def from_spki(spki: bytes) -> PublicKey:
    """Reads a P-256 key from its one accepted SPKI. Raises ValueError for any other key or encoding."""
    if len(spki) != _SPKI_SIZE:
        raise ValueError(_NOT_P256)
    try:
        loaded = load_der_public_key(spki)
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError(_NOT_P256) from None
    if not isinstance(loaded, ec.EllipticCurvePublicKey) or not isinstance(loaded.curve, ec.SECP256R1):
        raise ValueError(_NOT_P256)
    key = PublicKey(loaded)
    if key.spki != spki:
        raise ValueError(_NOT_P256)
    return key


def from_text(text: str) -> PublicKey:
    """Reads a P-256 key from PEM, or from the base64 between PEM's two markers. Raises ValueError."""
    if "PRIVATE KEY" in text:
        raise ValueError("this is a private key, and only the public half belongs here")
    # A PEM loader would not do: it needs the markers, and hides which SPKI the text held.
    body = text.replace("-----BEGIN PUBLIC KEY-----", "").replace("-----END PUBLIC KEY-----", "")
    try:
        return from_spki(b64.decode("".join(body.split())))
    except ValueError:
        raise ValueError(_NOT_P256) from None
