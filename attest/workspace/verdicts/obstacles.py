"""The refutations and open attempts that keep a claim from being verified, with what their entries say of them."""

from collections.abc import Iterable

from msgspec import Struct

from attest.model.results.verdict import Finding
from attest.model.statements.predicates import Attempt, CaptureMethod, Evidence
from attest.model.statements.question import without_ambient
from attest.model.statements.subject import Subject
from attest.verify.integrity import VerifiedEntry


class Obstacle(Struct, frozen=True):
    """One refutation or open attempt.

    Attributes:
        finding: How the verdict weighed it.
        subjects: What its entry is about.
        method: What was tried, or None if nobody here can try it again, as with another party's attestation.
        type: Its type of evidence.
        scope: The part of its scope that someone stated.
        platform: Where it was tried, if that is known.
    """

    finding: Finding
    subjects: list[Subject]
    method: CaptureMethod | None = None
    type: str = ""
    scope: dict[str, str] = {}
    platform: str | None = None

    @classmethod
    def of(cls, finding: Finding, entry: VerifiedEntry) -> "Obstacle":
        """Describes a finding by its entry."""
        subjects = list(entry.subjects)
        match entry.predicate:
            case Attempt() as attempt:
                scope = without_ambient(attempt.scope)
                return cls(finding, subjects, attempt.capture_method, attempt.type, scope, attempt.platform)
            case Evidence(provenance=provenance) as evidence if not evidence.wraps_attestation:
                scope = without_ambient(evidence.scope)
                return cls(finding, subjects, provenance.capture_method, evidence.type, scope, provenance.platform)
            case _:
                return cls(finding, subjects)

    def is_about(self, subject: Subject) -> bool:
        """True if its entry names this subject."""
        return any(own.ref == subject.ref for own in self.subjects)


def in_the_way(findings: Iterable[Finding]) -> list[Finding]:
    """Picks the refutations that count, and the open attempts."""
    return [finding for finding in findings if finding.refutes or finding.is_open_attempt]
