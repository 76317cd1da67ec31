"""Another party's attestations about the subject, each wrapped with its original."""

import hashlib
import re
from datetime import UTC, datetime
from pathlib import Path

from msgspec import structs

from attest.collect.observation import Attachment, CollectorContext, Observation
from attest.collect.redact import Redactor
from attest.errors import AttestError
from attest.files import hash_file, read_file, shown
from attest.model.collectors.parameters import AttestationMethod
from attest.model.statements.predicates import ORIGINAL, Origin
from attest.model.statements.subject import GIT_TREE, Subject, content_ref
from attest.model.third_party.envelopes import MAX_BYTES, Attestation, read_attestations
from attest.model.third_party.predicates import GIT_COMMIT, STRONG_ALGORITHMS, meaning_of
from attest.verify.issuers import issuers_of
from attest.wording import plural, some_of

# The verifier reads every fact from the original, so the wrapper need not repeat a large one.
MAX_REPEATED_BYTES = 256 << 10


def collect_attestation(method: AttestationMethod, context: CollectorContext) -> Observation:
    path = context.root / method.path
    try:
        found = read_attestations(read_file(path, "file of attestations", MAX_BYTES))
    except ValueError as error:
        hint = "pass a DSSE envelope, a .intoto.jsonl file, a Sigstore bundle, or npm's or PyPI's provenance"
        raise AttestError("bad-attestation", f"{shown(path)}: cannot read it: {error}", hint) from None
    subject = context.subject or context.tree.fingerprint()
    known = _digests_of(subject, found, context)
    about = {each.original: each for each in found if each.digests & known}
    if not about:
        raise _about_something_else(path, found, subject, context.subject_file)
    for each in (each for each in found if not each.digests & known and context.subject_file is None):
        algorithms = {algorithm for algorithm, _ in each.digests}
        if subject.algorithm in STRONG_ALGORITHMS and subject.algorithm not in algorithms and meaning_of(each).problems:
            message = f"{shown(path)} holds a failure with no {subject.algorithm}, which may be about {subject}"
            raise AttestError("wrong-subject", message, "name the artifact itself with --subject FILE")
    if others := sum(not each.digests & known for each in found):
        context.notify(f"passed over {plural(others, 'statement')} about something else")
    seen = [_wrap(each, each.digests & known, subject, method, context) for each in about.values()]
    # The first is the one that a caller who expects one is told of.
    seen.sort(key=lambda each: (not each.refutes, "provenance" not in each.names))
    return structs.replace(seen[0], siblings=seen[1:])


def _digests_of(subject: Subject, found: list[Attestation], context: CollectorContext) -> set[tuple[str, str]]:
    known = {(subject.algorithm, subject.hex)}
    named = {each for attestation in found for each in attestation.digests}
    if context.subject_file is not None:
        wanted = {algorithm for algorithm, _ in named}.intersection(STRONG_ALGORITHMS) - {subject.algorithm}
        known |= {(each, hash_file(context.subject_file, each)) for each in wanted & hashlib.algorithms_available}
    if subject.algorithm == GIT_TREE and (repository := context.tree.repository):
        for algorithm, commit in named:
            if algorithm == GIT_COMMIT and re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", commit):
                tree = repository.attempt("rev-parse", "--verify", "--quiet", f"{commit}^{{tree}}").stdout.decode()
                known |= {(algorithm, commit)} if tree.strip() == subject.hex else set()
    return known


def _wrap(
    attestation: Attestation,
    matched: set[tuple[str, str]],
    subject: Subject,
    method: AttestationMethod,
    context: CollectorContext,
) -> Observation:
    meaning = meaning_of(attestation)
    issuers, doubt = issuers_of(attestation, context.trust)
    if doubt is not None:
        context.notify(f"{attestation.predicate_type} can support nothing here yet: {doubt}")
    facts = meaning.facts
    if len(attestation.payload) > MAX_REPEATED_BYTES:
        facts = {
            key: each for key, each in facts.items() if key not in ("predicate", "purls", "packages", "license_text")
        }
    if Redactor().recognises(attestation.payload.decode()):
        context.notify("the original seems to hold a secret. It is signed, so it is kept whole, and goes into receipts")
    times = filter(None, (meaning.time, *(each.signed_at for each in issuers)))
    return Observation(
        method=method.captured(),
        names=("attestation", *meaning.names),
        subjects=[subject],
        refutes=bool(meaning.problems),
        facts={**context.redactor.value(facts), "wrapper": attestation.wrapper, "digest": dict(sorted(matched))},
        source=Origin("attestation", method.path, content_digest=content_ref(attestation.original)),
        observed=False,
        observed_at=datetime.now(UTC),
        attachments=[Attachment(ORIGINAL, attestation.original, "application/json")],
        issuer=issuers[0].ref if issuers else None,
        issued_at=min(times, default=None),
    )


def _about_something_else(path: Path, found: list[Attestation], subject: Subject, file: Path | None) -> AttestError:
    named = sorted({f"{algorithm}:{value[:12]}" for each in found for algorithm, value in each.digests})
    hint = "is it the attestation of this very file? Weak digests, such as SHA-1, do not count"
    if file is None:
        hint = "name the artifact itself with --subject FILE"
    return AttestError("wrong-subject", f"{shown(path)} is about {some_of(named, 3)}, not {subject}", hint)
