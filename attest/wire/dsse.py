"""DSSE 1.0.2 envelopes."""

import hashlib
from functools import lru_cache

from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
from msgspec import Struct

from attest.errors import IntegrityError
from attest.wire import b64
from attest.wire.p256 import PublicKey


class Signature(Struct, frozen=True, omit_defaults=True):
    sig: str
    keyid: str = ""


class Envelope(Struct, frozen=True, rename="camel"):
    payload: str
    payload_type: str
    signatures: list[Signature]


class Opened(Struct, frozen=True):
    payload: bytes
    signature: bytes


def pae(payload_type: str, payload: bytes) -> bytes:
    """The pre-authentication encoding: the bytes that are signed."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def wrap(payload_type: str, payload: bytes, signature: bytes, keyid: str = "") -> Envelope:
    return Envelope(b64.encode(payload), payload_type, [Signature(b64.encode(signature), keyid)])


@lru_cache(maxsize=1024)
def keyid_of(spki: bytes) -> str:
    """A P-256 key's OpenSSH fingerprint: securesystemslib needs some keyid, and cosign takes no other."""
    parts = (b"ecdsa-sha2-nistp256", b"nistp256", spki[-65:])
    wire = b"".join(len(each).to_bytes(4) + each for each in parts)
    return "SHA256:" + b64.encode(hashlib.sha256(wire).digest()).rstrip("=")


def open_envelope(envelope: Envelope, payload_type: str, key: PublicKey) -> Opened:
    """The payload, if `key` signed it as `payload_type`. Whether to trust the key is a later question."""
    try:
        payload = b64.decode_either_alphabet(envelope.payload)
        signatures = [b64.decode_either_alphabet(each.sig) for each in envelope.signatures]
    except ValueError:
        raise IntegrityError("malformed-entry", "the envelope holds bad base64") from None
    # keyid is unsigned, so it is not consulted.
    signature = matching_signature(envelope.payload_type, payload, signatures, key)
    if envelope.payload_type != payload_type:
        raise IntegrityError("malformed-entry", f"the payload type is not {payload_type}")
    return Opened(payload, signature)


def matching_signature(payload_type: str, payload: bytes, signatures: list[bytes], key: PublicKey) -> bytes:
    message = pae(payload_type, payload)
    for each in signatures:
        if _signed(key, message, each):
            return each
    raise IntegrityError("bad-signature", "the signature does not match the content")


def _signed(key: PublicKey, message: bytes, signature: bytes) -> bool:
    """DSSE fixes no encoding for ECDSA: Sigstore writes DER, the specification's example raw r||s."""
    if key.signed(message, signature):
        return True
    r, s = int.from_bytes(signature[:32]), int.from_bytes(signature[32:])
    return len(signature) == 64 and key.signed(message, encode_dss_signature(r, s))
