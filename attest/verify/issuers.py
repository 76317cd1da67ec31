"""Another party's attestation, read again from its original. Whoever wrapped it is believed about nothing in it."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct, structs

from attest.model.statements.predicates import ORIGINAL, Evidence
from attest.model.statements.subject import identity_ref, key_ref
from attest.model.third_party.envelopes import Attestation, read_attestations
from attest.model.third_party.predicates import GIT_COMMIT, STRONG_ALGORITHMS, meaning_of
from attest.model.trust.types import Principal, Trust
from attest.wire import anykey


class Issuer(Struct, frozen=True):
    """`ref` is that of the key or identity that signed."""

    principal: Principal
    ref: str
    signed_at: datetime | None = None


class Unwrapped(Struct, frozen=True):
    """`evidence` has the original's facts. `doubt` says why no trusted issuer signed it, if none did."""

    evidence: Evidence
    issuers: list[Issuer]
    doubt: str | None
    digests: set[tuple[str, str]] = set()
    time: datetime | None = None


class Link(Struct, frozen=True):
    """How an attestation is known to be about a subject: by its own word, or only by its wrapper's."""

    holds: bool
    by_wrapper: bool = False


def unwrap(wrapper: Evidence, originals: Mapping[str, bytes], trust: Trust) -> Unwrapped:
    digests = [each.digest for each in wrapper.snapshots if each.name == ORIGINAL]
    try:
        if len(digests) != 1:
            raise ValueError("it has none; use `attest collect attestation`")
        attestation, *others = read_attestations(originals[digests[0]])
        if others:
            raise ValueError("it holds several statements")
    except ValueError as error:
        return Unwrapped(wrapper, [], f"its original cannot be checked: {error}")
    meaning = meaning_of(attestation)
    issuers, doubt = issuers_of(attestation, trust)
    time = min(filter(None, (meaning.time, *(each.signed_at for each in issuers))), default=None)
    evidence = structs.replace(
        wrapper,
        type="attestation",
        provides=list(meaning.names),
        polarity="refutes" if meaning.problems else wrapper.polarity,
        facts=meaning.facts,
        observed_at=time or wrapper.observed_at,
        provenance=structs.replace(wrapper.provenance, built_from=None),
    )
    return Unwrapped(evidence, issuers, doubt, attestation.digests, time)


def issuers_of(attestation: Attestation, trust: Trust) -> tuple[list[Issuer], str | None]:
    """A `keyid` is unsigned, so every trusted key is tried."""
    found = [
        Issuer(principal, key_ref(key.id))
        for principal in trust.principals.values()
        for key in principal.keys.values()
        if signed_by(attestation, anykey.from_spki(key.spki))
    ]
    doubt = "no key in the trust file signed its original"
    if attestation.certificate is not None and not found:
        found, doubt = _keyless(attestation, attestation.certificate, trust)
    return found, None if found else doubt


def signed_by(attestation: Attestation, key: anykey.AnyKey) -> bool:
    return any(key.signed(attestation.signed_bytes, each) for each in attestation.signatures)


def link(unwrapped: Unwrapped, wrapper: Evidence, ref: str, askers_digests: Mapping[str, str]) -> Link:
    """`askers_digests` are further digests of the subject `ref`, from an asker who has the file."""
    algorithm, _, value = ref.partition(":")
    known = {algorithm: value, **askers_digests}
    if unwrapped.digests & known.items():
        return Link(True)
    said = wrapper.facts.get("digest")
    vouched = {
        (name, each)
        for name, each in (said.items() if isinstance(said, dict) else ())
        if name in (*STRONG_ALGORITHMS, GIT_COMMIT) and name not in known and isinstance(each, str)
    }
    return Link(bool(unwrapped.digests & vouched), by_wrapper=True)


def _keyless(attestation: Attestation, certificate: bytes, trust: Trust) -> tuple[list[Issuer], str]:
    from attest.verify import keyless

    claimed = keyless.claimed_by(certificate)
    if claimed is None or not claimed.identities:
        return [], "its certificate names no Sigstore identity"
    if not signed_by(attestation, claimed.key):
        return [], "its original's signature does not match its own certificate"
    if attestation.bundle is None:
        return [], "its certificate comes without a Sigstore bundle, so nothing shows when it was used"
    doubt = f"the trust file lacks --identity {claimed.identities[0].identity} --issuer {claimed.identities[0].issuer}"
    for each in claimed.identities:
        if principal := trust.owner(each.id):
            cause = keyless.doubt_attestation(attestation, principal.identities[each.id])
            if cause is None:
                return [Issuer(principal, identity_ref(each.id), claimed.issued_at)], ""
            doubt = f"its Sigstore bundle does not verify: {cause}"
    return [], doubt
