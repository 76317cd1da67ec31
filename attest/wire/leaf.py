"""The log's leaf: Rekor v2's hashedrekord 0.0.2, so that Sigstore clients can rebuild it.

A leaf holds the hash of what was signed, the signature and the signer's public key, but not the statement itself.
"""

import hashlib

from attest.wire import b64

# Canonical JSON (RFC 8785), written out. Its only variable parts are base64, which needs no escaping.
_TEMPLATE = (
    '{"apiVersion":"0.0.2","kind":"hashedrekord","spec":{"hashedRekordV002":{'
    '"data":{"algorithm":"SHA2_256","digest":"%(digest)s"},'
    '"signature":{"content":"%(signature)s","verifier":{'
    '"keyDetails":"PKIX_ECDSA_P256_SHA_256","publicKey":{"rawBytes":"%(key)s"}}}}}}'
)


def build(pae: bytes, signature: bytes, spki: bytes) -> bytes:
    """Returns the leaf of an envelope, from its signed bytes, its signature and the signer's public key."""
    fields = {
        "digest": b64.encode(hashlib.sha256(pae).digest()),
        "signature": b64.encode(signature),
        "key": b64.encode(spki),
    }
    return (_TEMPLATE % fields).encode("ascii")


def public_key_in(leaf: bytes) -> bytes:
    """Returns the signer's public key from a leaf, and checks nothing else in it. Raises ValueError."""
    _, _, from_key_on = leaf.decode("ascii").rpartition('"rawBytes":"')
    encoded_key, _, _ = from_key_on.partition('"')
    return b64.decode(encoded_key)
