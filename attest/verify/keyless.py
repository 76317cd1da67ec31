"""Sigstore's keyless signatures, checked offline by the `sigstore` package against a root that is given."""

import hashlib
import json
import logging
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from cryptography import x509
from msgspec import Struct

from attest.model.third_party.envelopes import Attestation
from attest.model.third_party.json_access import dig, list_at, text_at
from attest.model.trust.types import Identity
from attest.wire import anykey, b64

_ISSUER = x509.ObjectIdentifier("1.3.6.1.4.1.57264.1.1")

logging.getLogger("sigstore").addHandler(logging.NullHandler())


class Claimed(Struct, frozen=True):
    """What a certificate says of itself."""

    identities: list[Identity]
    key: anykey.AnyKey
    issued_at: datetime


def claimed_by(certificate: bytes) -> Claimed | None:
    try:
        loaded = x509.load_der_x509_certificate(certificate)
        names = loaded.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        issuer = loaded.extensions.get_extension_for_oid(_ISSUER).value.public_bytes().decode()
        found = [
            *names.get_values_for_type(x509.UniformResourceIdentifier),
            *names.get_values_for_type(x509.RFC822Name),
        ]
        key = anykey.AnyKey(loaded.public_key())
        return Claimed([Identity(each, issuer) for each in found], key, loaded.not_valid_before_utc)
    except Exception:
        return None


def doubt_attestation(attestation: Attestation, identity: Identity) -> str | None:
    """Why the identity cannot be shown to have signed it. None if it can."""

    def check(verifier: Any, bundle: Any, policy: Any) -> None:
        (entry,) = list_at(attestation.bundle, "verificationMaterial", "tlogEntries")
        if dig(entry, "kindVersion") == {"kind": "intoto", "version": "0.0.2"}:
            # The label is unsigned. The library takes a signed time only under one whose body it can check itself.
            bundle.log_entry._inner.kind_version.kind, bundle.log_entry._inner.kind_version.version = "dsse", "0.0.1"
            verifier._verify_common_signing_cert(bundle, policy)
            _check_intoto_entry(attestation, bundle, json.loads(b64.decode(entry["canonicalizedBody"])))
        elif verifier.verify_dsse(bundle, policy)[1] != attestation.payload:
            raise ValueError("it signs another payload")

    return _doubt(attestation.bundle or {}, identity, check)


def doubt_signature(bundle: Mapping[str, Any], message: bytes, identity: Identity) -> str | None:
    return _doubt(bundle, identity, lambda verifier, loaded, policy: verifier.verify_artifact(message, loaded, policy))


@lru_cache(maxsize=8)
def verifier_for(root: str) -> Any:
    from sigstore.models import TrustedRoot
    from sigstore.verify import Verifier
    from sigstore_models.trustroot import v1

    return Verifier(trusted_root=TrustedRoot(v1.TrustedRoot.from_json(root)))


def _doubt(bundle: Mapping[str, Any], identity: Identity, check: Callable[[Any, Any, Any], None]) -> str | None:
    from sigstore.models import Bundle
    from sigstore.verify import policy

    cause = "no Sigstore root is trusted for it"
    for root in identity.roots:
        try:
            wanted = policy.Identity(identity=identity.identity, issuer=identity.issuer)
            check(verifier_for(root), Bundle.from_json(json.dumps(bundle)), wanted)
            return None
        # Bad input makes the library raise errors of many kinds, and each of them is a refusal.
        except Exception as error:
            cause = str(error).partition("\n")[0][:200] or type(error).__name__
    return cause


def _check_intoto_entry(attestation: Attestation, bundle: Any, body: Any) -> None:
    """npm logged its provenance as this kind of entry, which the library cannot tie to an envelope."""
    certificate, content = bundle.signing_certificate, dig(body, "spec", "content")
    (signature,) = attestation.signatures
    (logged,) = list_at(content, "envelope", "signatures")
    if not anykey.AnyKey(certificate.public_key()).signed(attestation.signed_bytes, signature):
        raise ValueError("the signature does not match the content")
    same = (
        dig(body, "kind") == "intoto"
        and dig(content, "payloadHash")
        == {"algorithm": "sha256", "value": hashlib.sha256(attestation.payload).hexdigest()}
        and b64.decode(b64.decode(text_at(logged, "sig") or "").decode()) == signature
        and x509.load_pem_x509_certificate(b64.decode(text_at(logged, "publicKey") or "")) == certificate
    )
    if not same:
        raise ValueError("the transparency log's entry is of another envelope")
