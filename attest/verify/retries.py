"""Under `on_conflict: latest`, a later pass of the same attempt cancels a failure."""

from msgspec import structs

from attest.model.collectors import parameters as methods
from attest.model.contract.types import Requirement
from attest.model.results.verdict import Finding
from attest.model.statements.subject import short_id
from attest.model.vocabulary import strength
from attest.verify.matching import WeighedItem


def cancelled_by_retry(failure: WeighedItem, support: list[WeighedItem], requirement: Requirement) -> Finding | None:
    """Returns a failure's finding as superseded by the first pass that cancels it, or None if none does."""
    if not failure.finding.refutes or failure.refuted_by_binding:
        return None
    for retry in support:
        if _cancels(retry, failure, requirement):
            return structs.replace(
                failure.finding,
                state="superseded",
                reason="superseded",
                detail=f"a later attempt passed: {short_id(retry.finding.id)}",
                by=retry.finding.id,
            )
    return None


def _cancels(retry: WeighedItem, failure: WeighedItem, requirement: Requirement) -> bool:
    return (
        _is_later(retry, failure)
        and _is_same_attempt(retry, failure, requirement)
        and _is_as_isolated(retry, failure)
        and _is_as_strong(retry, failure)
        and _is_by_the_right_principal(retry, failure, requirement)
    )


def _is_later(retry: WeighedItem, failure: WeighedItem) -> bool:
    """Both orders are needed: a later position can be gained by holding an item back, and a later time by lying."""
    if retry.item.is_undated or failure.item.is_undated:
        return False
    later_in_log = retry.item.entry.index > failure.item.entry.index
    later_in_time = retry.item.evidence.observed_at > failure.item.evidence.observed_at
    return later_in_log and later_in_time


def _is_same_attempt(retry: WeighedItem, failure: WeighedItem, requirement: Requirement) -> bool:
    new = retry.item.evidence
    old = failure.item.evidence
    if requirement.collect is not None:
        return methods.same_attempt(new.provenance.capture_method, old.provenance.capture_method)
    return new.type == old.type and methods.same_method(new.provenance.capture_method, old.provenance.capture_method)


def _is_as_isolated(retry: WeighedItem, failure: WeighedItem) -> bool:
    new = retry.item.evidence.provenance.capture_method
    old = failure.item.evidence.provenance.capture_method
    return methods.is_as_isolated(new, old)


def _is_as_strong(retry: WeighedItem, failure: WeighedItem) -> bool:
    """An unknown signer's failure counts as the strongest, so that dropping a key from the trust file gains nothing."""
    return strength(retry.finding.source or "self_report") >= strength(failure.finding.source or "independent")


def _is_by_the_right_principal(retry: WeighedItem, failure: WeighedItem, requirement: Requirement) -> bool:
    """Where it matters who speaks, under `signers` and for attestations, only the same principal can retry."""
    is_attestation = retry.item.unwrapped is not None or failure.item.unwrapped is not None
    if requirement.signers or is_attestation:
        return retry.finding.signer == failure.finding.signer
    return True
