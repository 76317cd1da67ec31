"""A verdict as a W3C Verifiable Credential 2.0, secured with JOSE."""

import base64
from typing import Any

from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from attest.keys.private import SigningKey
from attest.model.statements.predicates import Evidence, time_of
from attest.model.times import format_instant
from attest.model.trust.types import TrustedLog
from attest.verify.integrity import VerifiedEntry
from attest.wire import strictjson
from attest.workspace.ledger.listing import decision_of

_CONTEXTS = ["https://www.w3.org/ns/credentials/v2", "https://www.w3.org/ns/credentials/undefined-terms/v2"]


def issue(entry: VerifiedEntry, cited: list[VerifiedEntry], key: SigningKey, log: TrustedLog) -> str:
    decision = decision_of(entry)
    question, point = decision.question, key.public.spki[-64:]
    jwk = {"kty": "EC", "crv": "P-256", "x": _url_safe(point[:32]), "y": _url_safe(point[32:])}
    issuer = f"did:jwk:{_url_safe(strictjson.encode(jwk))}"
    subject = {
        "id": f"urn:attest:subject:{question.subject.ref}",
        "name": question.subject.name,
        "verdict": decision.status.value,
        "claims": [{"name": each.id, "verdict": each.status.value} for each in decision.claims],
        "contract": question.contract,
        "gate": question.gate,
        "scope": [f"{name}={value}" for name, value in question.scope.items()],
        "log": log.origin,
        "seal": f"urn:attest:entry:{decision.seal}",
    }
    credential = {
        "@context": _CONTEXTS,
        "id": f"urn:attest:entry:{entry.id}",
        "type": ["VerifiableCredential", "AttestVerdictCredential"],
        "issuer": issuer,
        "validFrom": format_instant(decision.time),
        "credentialSubject": {name: value for name, value in subject.items() if value},
        **({"evidence": [_evidence(each, entry) for each in cited]} if cited else {}),
    }
    header = {"alg": "ES256", "typ": "vc+jwt", "cty": "vc", "kid": f"{issuer}#0"}
    signed = ".".join(_url_safe(strictjson.encode(each)) for each in (header, credential))
    halves = decode_dss_signature(key.sign_bytes(signed.encode()))
    return f"{signed}.{_url_safe(b''.join(each.to_bytes(32) for each in halves))}"


def _evidence(item: VerifiedEntry, verdict: VerifiedEntry) -> dict[str, Any]:
    weighed = [
        {
            "claim": claim.id,
            "polarity": each.polarity,
            "state": each.state,
            **({"reason": each.reason} if each.reason else {}),
        }
        for claim in decision_of(verdict).claims
        for each in claim.evidence
        if each.id == item.id
    ]
    return {
        "id": f"urn:attest:entry:{item.id}",
        "type": ["Evidence"],
        "name": item.predicate.type if isinstance(item.predicate, Evidence) else item.predicate.kind,
        "observedAt": format_instant(time_of(item.predicate)),
        "weighed": weighed,
    }


def _url_safe(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
