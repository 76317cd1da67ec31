"""Writes a verdict as a W3C Verifiable Credential 2.0, in a JWT that PyJWT builds."""

from typing import Any, NoReturn

from cryptography.hazmat.primitives.asymmetric.ec import SECP256R1
from jwt import PyJWS
from jwt.algorithms import Algorithm, ECAlgorithm
from jwt.utils import base64url_encode, der_to_raw_signature

from attest.keys.private import SigningKey
from attest.model.statements.predicates import Decision, Evidence, time_of
from attest.model.times import format_instant
from attest.model.trust.types import TrustedLog
from attest.verify.integrity import VerifiedEntry
from attest.wire import strictjson
from attest.wire.p256 import PublicKey
from attest.workspace.ledger.listing import decision_of

_CONTEXTS = ["https://www.w3.org/ns/credentials/v2", "https://www.w3.org/ns/credentials/undefined-terms/v2"]
_ALGORITHM = "ES256"


def issue(entry: VerifiedEntry, cited: list[VerifiedEntry], key: SigningKey, log: TrustedLog) -> str:
    """Returns the verdict `entry` as a signed credential, which lists the `cited` entries as its evidence."""
    decision = decision_of(entry)
    issuer = _did_of(key.public)
    credential: dict[str, Any] = {
        "@context": _CONTEXTS,
        "id": f"urn:attest:entry:{entry.id}",
        "type": ["VerifiableCredential", "AttestVerdictCredential"],
        "issuer": issuer,
        "validFrom": format_instant(decision.time),
        "credentialSubject": _credential_subject(decision, log),
    }
    if cited:
        credential["evidence"] = [_describe_evidence(item, decision) for item in cited]
    headers = {"typ": "vc+jwt", "cty": "vc", "kid": f"{issuer}#0"}
    return _sign_token(strictjson.encode(credential), headers, key)


def _did_of(key: PublicKey) -> str:
    """Returns the key's did:jwk, which is a name that holds the public key itself."""
    algorithm = ECAlgorithm(ECAlgorithm.SHA256)
    jwk = algorithm.to_jwk(algorithm.prepare_key(key.pem), as_dict=True)
    return f"did:jwk:{base64url_encode(strictjson.encode(jwk)).decode()}"


def _credential_subject(decision: Decision, log: TrustedLog) -> dict[str, Any]:
    """Returns what was asked and what the verdict was, without the fields that are empty."""
    question = decision.question
    fields = {
        "id": f"urn:attest:subject:{question.subject.ref}",
        "name": question.subject.name,
        "verdict": decision.status.value,
        "claims": [{"name": claim.id, "verdict": claim.status.value} for claim in decision.claims],
        "contract": question.contract,
        "gate": question.gate,
        "scope": [f"{name}={value}" for name, value in question.scope.items()],
        "log": log.origin,
        "seal": f"urn:attest:entry:{decision.seal}",
    }
    return {name: value for name, value in fields.items() if value}


def _describe_evidence(item: VerifiedEntry, decision: Decision) -> dict[str, Any]:
    predicate = item.predicate
    return {
        "id": f"urn:attest:entry:{item.id}",
        "type": ["Evidence"],
        "name": predicate.type if isinstance(predicate, Evidence) else predicate.kind,
        "observedAt": format_instant(time_of(predicate)),
        "weighed": _weighings(item.id, decision),
    }


def _weighings(item_id: str, decision: Decision) -> list[dict[str, Any]]:
    """Lists how the verdict counted one item, for every claim that cites it."""
    weighings = []
    for claim in decision.claims:
        for listed in claim.evidence:
            if listed.id != item_id:
                continue
            weighing: dict[str, Any] = {"claim": claim.id, "polarity": listed.polarity, "state": listed.state}
            if listed.reason:
                weighing["reason"] = listed.reason
            weighings.append(weighing)
    return weighings


def _sign_token(payload: bytes, headers: dict[str, str], key: SigningKey) -> str:
    # An encoder of our own, so that PyJWT's ES256 stays as it is for the rest of the process.
    encoder = PyJWS(algorithms=[])
    encoder.register_algorithm(_ALGORITHM, _SigningKeyAlgorithm(key))
    return encoder.encode(payload, key="", algorithm=_ALGORITHM, headers=headers)


class _SigningKeyAlgorithm(Algorithm):
    """Lets PyJWT ask one `SigningKey` for ES256 signatures. It only signs, and ignores the key that PyJWT passes it.

    PyJWT's own ES256 needs the private key, which an HSM or a KMS does not hand out.
    """

    def __init__(self, signing_key: SigningKey) -> None:
        self._signing_key = signing_key

    def prepare_key(self, key: Any) -> None:
        return None

    def sign(self, msg: bytes, key: None) -> bytes:
        # A JWT holds the signature's two numbers side by side, and not in DER.
        return der_to_raw_signature(self._signing_key.sign_bytes(msg), SECP256R1())

    def verify(self, msg: bytes, key: Any, sig: bytes) -> NoReturn:
        raise NotImplementedError

    @staticmethod
    def to_jwk(key_obj: Any, as_dict: bool = False) -> NoReturn:
        raise NotImplementedError

    @staticmethod
    def from_jwk(jwk: Any) -> NoReturn:
        raise NotImplementedError
