"""in-toto's test-result and SLSA's verification summary. Only SUCCESS_VERIFIED is PASSED."""

from typing import Any
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from attest.errors import AttestError
from attest.keys.private import SigningKey
from attest.model.statements.predicates import Decision, Evidence
from attest.model.statements.statement import PAYLOAD_TYPE
from attest.model.statements.subject import Subject, short
from attest.model.times import format_instant
from attest.model.trust.types import TrustedLog
from attest.model.vocabulary import Status
from attest.verify.integrity import VerifiedEntry
from attest.wire import dsse, strictjson
from attest.workspace.ledger.listing import decision_of

TEST_RESULT = "https://in-toto.io/attestation/test-result/v0.1"
VSA = "https://slsa.dev/verification_summary/v1"


class Standard(Struct, frozen=True):
    subjects: list[Subject]
    type: str
    predicate: dict[str, Any]


def test_result(entry: VerifiedEntry) -> Standard:
    """Of a verdict, with its claims for tests, or of a run of tests."""
    said = entry.predicate
    if isinstance(said, Decision):
        passed = said.status is Status.SUCCESS_VERIFIED
        names = {
            "passedTests": [each.id for each in said.claims if each.status is Status.SUCCESS_VERIFIED],
            "failedTests": [each.id for each in said.claims if each.status is not Status.SUCCESS_VERIFIED],
        }
    elif isinstance(said, Evidence) and said.provenance.capture_method.name in ("run", "report") and _is_of_tests(said):
        passed, names = said.polarity == "supports", {"failedTests": said.facts.get("failing_tests", [])}
    else:
        hint = "name a verdict, or evidence from `run` or `collect report`"
        raise AttestError("bad-usage", f"{short(entry.id)} is no result of tests", hint)
    predicate = {"result": "PASSED" if passed else "FAILED", "configuration": [_descriptor(entry)], **names}
    return Standard(entry.subjects[:1], TEST_RESULT, predicate)


def vsa(entry: VerifiedEntry, cited: list[VerifiedEntry], log: TrustedLog) -> Standard:
    decision = decision_of(entry)
    question, passed = decision.question, decision.status is Status.SUCCESS_VERIFIED
    algorithm, _, contract = question.contract.partition(":")
    # A gate or a scope narrows what was asked, so a reader who pins the policy's URI must see it.
    asked = urlencode(
        {**({"gate": question.gate} if question.gate else {}), **{f"scope.{k}": v for k, v in question.scope.items()}}
    )
    predicate = {
        "verifier": {"id": f"https://{log.origin}/attest"},
        "timeVerified": format_instant(decision.time),
        "resourceUri": f"urn:attest:subject:{question.subject.ref}",
        "policy": {
            "uri": f"urn:attest:contract:{contract}" + (f"?={asked}" if asked else ""),
            "digest": {algorithm: contract},
        },
        "inputAttestations": [_descriptor(each) for each in cited],
        "verificationResult": "PASSED" if passed else "FAILED",
        # A contract's claims are not SLSA's levels.
        "verifiedLevels": ["SLSA_BUILD_LEVEL_UNEVALUATED" if passed else "FAILED"],
    }
    return Standard([question.subject], VSA, predicate)


def signed(made: Standard, key: SigningKey) -> dsse.Envelope:
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": msgspec.to_builtins(made.subjects),
        "predicateType": made.type,
        "predicate": made.predicate,
    }
    payload = strictjson.encode(statement)
    _validate(payload, made)
    signature = key.sign_bytes(dsse.pae(PAYLOAD_TYPE, payload))
    return dsse.wrap(PAYLOAD_TYPE, payload, signature, dsse.keyid_of(key.public.spki))


def _validate(payload: bytes, made: Standard) -> None:
    """On a copy, since protobuf would turn integers into floats."""
    from google.protobuf.json_format import Parse, ParseDict
    from in_toto_attestation.predicates.test_result.v0.test_result_pb2 import TestResult
    from in_toto_attestation.predicates.vsa.v1.vsa_pb2 import VerificationSummary
    from in_toto_attestation.v1 import statement, statement_pb2

    statement.Statement.copy_from_pb(Parse(payload, statement_pb2.Statement())).validate()
    # SLSA makes `verifiedLevels` a list, which the package's schema has as one string.
    known = {name: value for name, value in made.predicate.items() if name != "verifiedLevels"}
    ParseDict(known, VerificationSummary() if made.type == VSA else TestResult())


def _is_of_tests(evidence: Evidence) -> bool:
    return evidence.type == "test_result" or (evidence.type == "command" and bool(evidence.claims))


def _descriptor(entry: VerifiedEntry) -> dict[str, Any]:
    return {"uri": f"urn:attest:entry:{entry.id}", "digest": {"sha256": entry.id}}
