"""Writes an entry as a Sigstore bundle, with a trusted root in which this log is the one transparency log."""

import hashlib
from typing import Any

from attest.log.reader import LogReader
from attest.model.results.receipt import LoggedEntry
from attest.model.trust.types import TrustedLog
from attest.verify.integrity import open_signed
from attest.wire import b64

# The DER that comes before a raw Ed25519 key in its SubjectPublicKeyInfo.
_ED25519_SPKI_PREFIX = bytes.fromhex("302a300506032b6570032100")


def bundle(logged: LoggedEntry, reader: LogReader, log: TrustedLog) -> dict[str, Any]:
    """Returns a bundle with the entry's envelope, and the proof that it is under the reader's checkpoint."""
    leaf = open_signed(logged.envelope, b64.decode(logged.verifier)).leaf
    proof = {
        "logIndex": str(logged.index),
        "treeSize": str(reader.head.size),
        "rootHash": b64.encode(reader.head.root),
        "hashes": logged.proof,
        "checkpoint": {"envelope": reader.note},
    }
    log_entry = {
        "logIndex": str(logged.index),
        "logId": _log_id(log),
        "kindVersion": {"kind": "hashedrekord", "version": "0.0.2"},
        "canonicalizedBody": b64.encode(leaf),
        "inclusionProof": proof,
    }
    return {
        "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
        "dsseEnvelope": logged.envelope,
        "verificationMaterial": {
            "publicKey": {"hint": logged.envelope.signatures[0].keyid},
            "tlogEntries": [log_entry],
        },
    }


def trusted_root(log: TrustedLog) -> dict[str, Any]:
    """Returns a Sigstore trusted root that trusts this log's checkpoint key, and nothing else."""
    key = {
        "rawBytes": b64.encode(_ED25519_SPKI_PREFIX + log.checkpoint_key.raw),
        "keyDetails": "PKIX_ED25519",
        "validFor": {"start": "1970-01-01T00:00:01Z"},
    }
    transparency_log = {
        # Clients take the origin from this URL's host, and never contact it.
        "baseUrl": f"https://{log.origin}",
        "hashAlgorithm": "SHA2_256",
        "logId": _log_id(log),
        "publicKey": key,
    }
    return {"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1", "tlogs": [transparency_log]}


def _log_id(log: TrustedLog) -> dict[str, str]:
    """Returns Sigstore's id for the log: the whole hash whose first four bytes name its key in a signed note."""
    key = log.checkpoint_key
    digest = hashlib.sha256(key.name.encode() + b"\n" + bytes([key.kind]) + key.raw).digest()
    return {"keyId": b64.encode(digest)}
