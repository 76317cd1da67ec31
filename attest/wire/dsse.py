"""Dead Simple Signing Envelopes, version 1.0.2 (https://github.com/secure-systems-lab/dsse, `protocol.md`).

An envelope carries a payload as opaque bytes, the payload's type, and signatures. A verifier checks a signature over
those very bytes before it parses them, so no JSON needs to be canonical, and no unsigned payload is parsed.

What is signed is not the bare payload, but its pre-authentication encoding (PAE):

    DSSEv1 <length of type> <type> <length of payload> <payload>

That binds the type, so a signature over one kind of document cannot pass for one over another. The lengths keep bytes
from moving between the two fields. A signature's `keyid` is not signed: it is a hint, and never picks a key here.
"""

import hashlib
from functools import lru_cache

from msgspec import Struct

from attest.errors import IntegrityError
from attest.wire import b64
from attest.wire.anykey import ecdsa_readings
from attest.wire.p256 import PublicKey

# A P-256 key's SubjectPublicKeyInfo ends in its point: the byte 4, then x and y.
_POINT_SIZE = 65


class Signature(Struct, frozen=True, omit_defaults=True):
    """One signature of a DSSE envelope, in base64. `keyid` is an unsigned hint at the key."""

    sig: str
    keyid: str = ""


class Envelope(Struct, frozen=True, rename="camel"):
    """A DSSE envelope: a payload in base64, its media type, and signatures over both."""

    payload: str
    payload_type: str
    signatures: list[Signature]


class VerifiedPayload(Struct, frozen=True):
    """The decoded payload of an envelope, and the signature that matched it."""

    payload: bytes
    signature: bytes


def pae(payload_type: str, payload: bytes) -> bytes:
    """Returns the pre-authentication encoding: the bytes that are signed."""
    encoded_type = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(encoded_type), encoded_type, len(payload), payload)


def wrap(payload_type: str, payload: bytes, signature: bytes, keyid: str = "") -> Envelope:
    """Puts a payload and its one signature into an envelope. It signs and checks nothing."""
    return Envelope(b64.encode(payload), payload_type, [Signature(b64.encode(signature), keyid)])


@lru_cache(maxsize=1024)
def keyid_of(spki: bytes) -> str:
    """Returns a P-256 key's OpenSSH fingerprint. securesystemslib needs some keyid, and cosign takes no other.

    It hashes the key in the form of RFC 5656, section 3.1, without loading it. A log wraps its stored rows before
    anything has checked them, and a damaged key must get as far as the check that reports it.
    """
    fields = (b"ecdsa-sha2-nistp256", b"nistp256", spki[-_POINT_SIZE:])
    ssh_key = b"".join(len(field).to_bytes(4) + field for field in fields)
    return "SHA256:" + b64.encode(hashlib.sha256(ssh_key).digest()).rstrip("=")


def open_envelope(envelope: Envelope, payload_type: str, key: PublicKey) -> VerifiedPayload:
    """Returns the payload if `key` signed it as `payload_type`. Raises `malformed-entry` or `bad-signature`.

    Whether to trust the key is a later question.
    """
    try:
        payload = b64.decode_either_alphabet(envelope.payload)
        signatures = [b64.decode_either_alphabet(signature.sig) for signature in envelope.signatures]
    except ValueError:
        raise IntegrityError("malformed-entry", "the envelope holds bad base64") from None
    signature = matching_signature(envelope.payload_type, payload, signatures, key)
    if envelope.payload_type != payload_type:
        raise IntegrityError("malformed-entry", f"the payload type is not {payload_type}")
    return VerifiedPayload(payload, signature)


def matching_signature(payload_type: str, payload: bytes, signatures: list[bytes], key: PublicKey) -> bytes:
    """Returns the first of `signatures` that `key` made over this type and payload. Raises `bad-signature`."""
    message = pae(payload_type, payload)
    for signature in signatures:
        for der_signature in ecdsa_readings(signature, curve_bits=256):
            if key.signed(message, der_signature):
                return signature
    raise IntegrityError("bad-signature", "the signature does not match the content")
