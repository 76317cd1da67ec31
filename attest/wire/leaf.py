"""The log's leaf: Rekor v2's hashedrekord 0.0.2, so that Sigstore clients can rebuild it."""

import hashlib

from attest.wire import b64

# RFC 8785 JSON, written out: its only variable parts are base64, which needs no escaping.
_LEAF = (
    '{"apiVersion":"0.0.2","kind":"hashedrekord","spec":{"hashedRekordV002":{'
    '"data":{"algorithm":"SHA2_256","digest":"%s"},'
    '"signature":{"content":"%s","verifier":{'
    '"keyDetails":"PKIX_ECDSA_P256_SHA_256","publicKey":{"rawBytes":"%s"}}}}}}'
)


def verifier_in(leaf: bytes) -> bytes:
    """The signer's public key. Raises ValueError."""
    return b64.decode(leaf.decode("ascii").rpartition('"rawBytes":"')[2].partition('"')[0])


def build(pae: bytes, signature: bytes, spki: bytes) -> bytes:
    digest = hashlib.sha256(pae).digest()
    return (_LEAF % (b64.encode(digest), b64.encode(signature), b64.encode(spki))).encode("ascii")
