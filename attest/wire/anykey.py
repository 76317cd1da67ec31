"""The public keys that other people sign attestations with: ECDSA, Ed25519 and RSA."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm

from attest.wire import b64, p256

MIN_RSA_BITS = 2048
_CURVES = ("secp256r1", "secp384r1", "secp521r1")


class AnyKey:
    """Its id, like a P-256 key's, is the SHA-256 of its SubjectPublicKeyInfo."""

    def __init__(self, key: Any) -> None:
        """Raises ValueError."""
        from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
        from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

        strong = (
            isinstance(key, ed25519.Ed25519PublicKey)
            or (isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name in _CURVES)
            or (isinstance(key, rsa.RSAPublicKey) and key.key_size >= MIN_RSA_BITS)
        )
        if not strong:
            raise ValueError(f"only NIST ECDSA, Ed25519, and RSA from {MIN_RSA_BITS} bits are accepted")
        self._key = key
        self.spki: bytes = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        self.id = hashlib.sha256(self.spki).hexdigest()
        self.text = b64.encode(self.spki)

    def signed(self, message: bytes, signature: bytes) -> bool:
        for encoded, scheme in self._schemes(signature):
            with suppress(InvalidSignature, ValueError):
                self._key.verify(encoded, message, *scheme)
                return True
        return False

    def _schemes(self, signature: bytes) -> Iterator[tuple[bytes, tuple[Any, ...]]]:
        """DSSE fixes no algorithm and no encoding, so each that is in use with this kind of key is tried."""
        from cryptography.hazmat.primitives import hashes
        from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa, utils

        digests = (hashes.SHA256(), hashes.SHA384(), hashes.SHA512())
        if isinstance(self._key, rsa.RSAPublicKey):
            for digest in digests:
                yield signature, (padding.PKCS1v15(), digest)
                yield signature, (padding.PSS(padding.MGF1(digest), padding.PSS.AUTO), digest)
        elif isinstance(self._key, ec.EllipticCurvePublicKey):
            half = (self._key.key_size + 7) // 8
            raw = utils.encode_dss_signature(int.from_bytes(signature[:half]), int.from_bytes(signature[half:]))
            for digest in digests:
                yield from ((each, (ec.ECDSA(digest),)) for each in (signature, *[raw] * (len(signature) == 2 * half)))
        else:
            yield signature, ()


def from_spki(spki: bytes) -> AnyKey:
    from cryptography.hazmat.primitives.serialization import load_der_public_key

    try:
        loaded = load_der_public_key(spki)
    except (ValueError, UnsupportedAlgorithm):
        raise ValueError("not a public key in PEM") from None
    return AnyKey(loaded)


def from_text(text: str) -> "p256.PublicKey | AnyKey":
    """PEM, or the base64 between its markers. Raises ValueError."""
    if "PRIVATE KEY" in text:
        raise ValueError("this is a private key, and only the public half belongs here")
    with suppress(ValueError):
        return p256.from_text(text)
    try:
        der = b64.decode("".join(word for part in text.split("-----")[::2] for word in part.split()))
    except ValueError:
        raise ValueError("not a public key in PEM") from None
    return from_spki(der)
