"""Is it what was signed, logged and sealed? Whether it is true is not asked here."""

import hashlib
from collections.abc import Collection, Sequence

from msgspec import Struct

from attest.errors import IntegrityError
from attest.model.results.receipt import LoggedEntry
from attest.model.statements import statement
from attest.model.statements.predicates import AnyPredicate, Seal
from attest.model.statements.subject import Subject, entry_ref, short
from attest.model.trust.types import TrustedLog
from attest.verify.closure import Links, closure_hash, links_of, refs_of
from attest.wire import b64, dsse, leaf, merkle, note, p256
from attest.wire.checkpoint import Checkpoint
from attest.wire.note import NoteKey
from attest.wording import plural

_CHECKED = object()


class SignedEntry(Struct, frozen=True):
    """A statement whose signature matches the key that it names."""

    id: str
    subjects: list[Subject]
    predicate: AnyPredicate
    payload: bytes
    signature: bytes
    spki: bytes

    @property
    def envelope(self) -> dsse.Envelope:
        return dsse.wrap(statement.PAYLOAD_TYPE, self.payload, self.signature, dsse.keyid_of(self.spki))

    @property
    def leaf(self) -> bytes:
        return leaf.build(dsse.pae(statement.PAYLOAD_TYPE, self.payload), self.signature, self.spki)

    @property
    def leaf_hash(self) -> bytes:
        return merkle.leaf_hash(self.leaf)


class VerifiedEntry:
    """A signed entry at a proven place in a log. Only `open_entry` makes one, and judging takes nothing else."""

    __slots__ = ("id", "index", "predicate", "refs", "subjects")

    def __init__(self, checked: object, index: int, signed: SignedEntry) -> None:
        if checked is not _CHECKED:
            raise TypeError("a VerifiedEntry comes from open_entry")
        self.index = index
        self.id = signed.id
        self.subjects = signed.subjects
        self.refs = refs_of(signed.subjects, signed.predicate)
        self.predicate = signed.predicate

    @property
    def ref(self) -> str:
        return entry_ref(self.id)

    @property
    def links(self) -> Links:
        return links_of(self.index, self.id, self.predicate)


def open_checkpoint(text: str, log: TrustedLog, witnesses: Collection[NoteKey] = (), quorum: int = 0) -> Checkpoint:
    try:
        opened = note.open_note(text, [log.checkpoint_key, *witnesses])
    except IntegrityError as error:
        if error.code != "untrusted-log":
            raise
        opened = note.Note("", frozenset())
    if log.checkpoint_key not in opened.signers:
        claimed = text.partition("\n")[0][:100]
        raise IntegrityError(
            "untrusted-log",
            f"the checkpoint, of {claimed}, is not signed by the key that you trust for {log.origin}",
            "get the trust file from the log's operator, by a route that you trust",
        )
    head = Checkpoint.parse(opened.text)
    if head.origin != log.origin:
        raise IntegrityError("bad-checkpoint", f"the checkpoint is of {head.origin}, not {log.origin}")
    cosigned = len(opened.signers.intersection(witnesses))
    if cosigned < quorum:
        raise IntegrityError(
            "no-quorum", f"{cosigned} of your witnesses cosigned the checkpoint, and you ask for {quorum}"
        )
    return head


def open_signed(envelope: dsse.Envelope, spki: bytes) -> SignedEntry:
    """The key comes with the entry, so this shows who signed, and nothing about whether to trust them."""
    key = _key_of(spki)
    if len(envelope.signatures) != 1:
        raise IntegrityError("malformed-entry", "an entry has exactly one signature")
    opened = dsse.open_envelope(envelope, statement.PAYLOAD_TYPE, key)
    if (keyid := envelope.signatures[0].keyid) and keyid != dsse.keyid_of(spki):
        raise IntegrityError("malformed-entry", "its keyid names another key")
    return read_unverified(opened.payload, opened.signature, key)


def open_unwrapped(payload: bytes, signature: bytes, spki: bytes) -> SignedEntry:
    """The same, for an envelope's parts."""
    key = _key_of(spki)
    dsse.matching_signature(statement.PAYLOAD_TYPE, payload, [signature], key)
    return read_unverified(payload, signature, key)


def read_unverified(payload: bytes, signature: bytes, key: p256.PublicKey) -> SignedEntry:
    """All but the signature's own check. Only for a caller who has made that, or the signature."""
    try:
        subjects, predicate = statement.decode(payload)
    except ValueError as error:
        raise IntegrityError("malformed-entry", str(error)) from None
    # Otherwise anyone could sign another's payload again, and take over its id.
    if predicate.signer != key.id:
        raise IntegrityError("wrong-signer", "the statement names one signer and is signed by another")
    return SignedEntry(hashlib.sha256(payload).hexdigest(), subjects, predicate, payload, signature, key.spki)


def _key_of(spki: bytes) -> p256.PublicKey:
    try:
        return p256.from_spki(spki)
    except ValueError as error:
        raise IntegrityError("malformed-entry", str(error)) from None


def open_entry(logged: LoggedEntry, head: Checkpoint) -> VerifiedEntry:
    try:
        try:
            spki, proof = b64.decode(logged.verifier), [b64.decode(each) for each in logged.proof]
        except ValueError:
            raise IntegrityError("malformed-entry", "the key or the proof holds bad base64") from None
        signed = open_signed(logged.envelope, spki)
        # The leaf is rebuilt from the envelope: a valid proof of some other leaf would show nothing.
        merkle.check_inclusion(signed.leaf_hash, logged.index, head.size, proof, head.root)
    except IntegrityError as error:
        raise IntegrityError(error.code, f"entry {logged.index}: {error.message}", error.hint) from None
    return VerifiedEntry(_CHECKED, logged.index, signed)


def check_seal(index: int, predicate: AnyPredicate, log: TrustedLog) -> Seal:
    if not isinstance(predicate, Seal):
        raise IntegrityError("bad-seal", f"entry {index} is not a seal")
    if predicate.signer != log.seal_key.id:
        raise IntegrityError("bad-seal", f"seal {index} is not signed by the seal key of {log.origin}")
    # A seal that stood later than it says could be silent about the entries in between.
    if (predicate.origin, predicate.index) != (log.origin, index):
        raise IntegrityError("bad-seal", f"seal {index} was made for another log or another position")
    return predicate


def check_complete(seal: Seal, entries: Sequence[Links]) -> None:
    """`entries` are exactly those that the seal lists, in order."""
    if len(entries) != seal.count:
        raise IntegrityError(
            "incomplete", f"seal {seal.index} lists {plural(seal.count, 'entry', 'entries')}, not {len(entries)}"
        )
    if closure_hash(entries) != seal.hash:
        raise IntegrityError("incomplete", f"the entries present are not those that seal {seal.index} lists")
    late = next((each for each in entries if each.index >= seal.index), None)
    if late is not None:
        raise IntegrityError("bad-seal", f"seal {seal.index} lists the later entry {short(late.id)}")
