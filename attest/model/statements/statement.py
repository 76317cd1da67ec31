"""in-toto v1 Statements, and their bytes."""

from typing import Generic, Literal, TypeVar

import msgspec
from msgspec import Raw, Struct, field

from attest.model.statements import subject as labels
from attest.model.statements.predicates import (
    AnyPredicate,
    ClaimList,
    Decision,
    Evaluation,
    Evidence,
    Lifecycle,
    Outcome,
    RunStart,
    Seal,
)
from attest.model.statements.subject import Subject
from attest.wire import strictjson

PAYLOAD_TYPE = "application/vnd.in-toto+json"
MAX_PAYLOAD = 16 << 20
MAX_DEPTH = 100

P = TypeVar("P")


class Statement(Struct, Generic[P], frozen=True, forbid_unknown_fields=True):
    type: Literal["https://in-toto.io/Statement/v1"] = field(name="_type")
    subject: list[Subject]
    predicate_type: str = field(name="predicateType")
    predicate: P


class _Unopened(Struct, forbid_unknown_fields=True):
    """Spelled out, since a decoder for Statement[Raw] takes each command milliseconds to make."""

    type: Literal["https://in-toto.io/Statement/v1"] = field(name="_type")
    subject: list[Subject]
    predicate_type: str = field(name="predicateType")
    predicate: Raw


def predicate_type(kind: str) -> str:
    return f"urn:attest:{kind}:v1"


PREDICATES: dict[str, type[AnyPredicate]] = {
    predicate_type(each.kind): each
    for each in (Evidence, Outcome, RunStart, ClaimList, Evaluation, Lifecycle, Seal, Decision)
}

_LIFECYCLE_SUBJECTS = {
    "revoke": (labels.ENTRY, labels.KEY, labels.IDENTITY),
    "supersede": (labels.ENTRY,),
    "erase": (labels.ENTRY,),
    "revise": (labels.SOURCE,),
    "bind": labels.ALGORITHMS,
}


def encode(subjects: list[Subject], predicate: AnyPredicate) -> bytes:
    """Raises ValueError."""
    kind = predicate_type(predicate.kind)
    return strictjson.encode(Statement("https://in-toto.io/Statement/v1", subjects, kind, predicate))


def decode(payload: bytes) -> tuple[list[Subject], AnyPredicate]:
    """Parses the very bytes that were signed. Raises ValueError."""
    if len(payload) > MAX_PAYLOAD:
        raise ValueError(f"a statement may have {MAX_PAYLOAD >> 20} MiB at most")
    strictjson.check_depth(payload, MAX_DEPTH)
    statement = strictjson.decode(payload, _Unopened)
    if statement.predicate_type not in PREDICATES:
        raise ValueError(f"this version of attest does not know the type {statement.predicate_type!r}")
    try:
        predicate = msgspec.json.decode(statement.predicate, type=PREDICATES[statement.predicate_type])
    except msgspec.DecodeError as error:
        raise ValueError(f"in the predicate: {error}") from None
    _check_subjects(statement.subject, predicate)
    return statement.subject, predicate


def _check_subjects(subjects: list[Subject], predicate: AnyPredicate) -> None:
    refs = [each.ref for each in subjects]
    if not refs or len(set(refs)) != len(refs):
        raise ValueError("a statement has at least one subject, and none twice")
    match predicate:
        case Lifecycle(action=action):
            fits = len(refs) == 1 and subjects[0].algorithm in _LIFECYCLE_SUBJECTS[action]
        case RunStart():
            fits = len(refs) == 1 and subjects[0].algorithm == labels.RUN
        case ClaimList(text=text):
            fits = refs == [text]
        case Seal(roots=roots):
            fits = refs == roots
        case Decision(question=question):
            fits = refs == [question.subject.ref]
        case _:
            fits = True
    if not fits:
        raise ValueError(f"the subject does not fit this {predicate.kind} statement")
