"""`revise`: logs that a source changed, says which answers rested on it, and carries over what still stands."""

import os
from datetime import UTC, datetime

from msgspec import Struct, structs

from attest.collect.quotes.collector import span_at
from attest.collect.quotes.reader import Source, open_source
from attest.collect.quotes.search import Place, comparable
from attest.errors import AttestError
from attest.files import hash_file
from attest.log.index import source_key
from attest.log.reader import Reader
from attest.model.collectors.parameters import SpanMethod
from attest.model.statements.predicates import Evidence, Lifecycle
from attest.model.statements.subject import SOURCE, Subject, is_ref, short
from attest.model.times import format_instant
from attest.model.vocabulary import ROLES
from attest.subjects.resolve import PathLike
from attest.verify.integrity import VerifiedEntry
from attest.verify.standing import RevocationIndex
from attest.wording import some_of
from attest.workspace.capture import lifecycle as changes
from attest.workspace.capture.evidence import Capture
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext

_NOT_OURS = "it was withdrawn, or is the word of a weaker signer"


class Edition(Struct, frozen=True):
    """What is known of the new revision."""

    revision: str | None = None
    valid_at: str | None = None
    expires_at: str | None = None
    reason: str | None = None


class Affected(Struct, frozen=True):
    """One use of a span. `carried` is the new span's id, and `why` says why there is none."""

    subject: Subject
    claims: list[str]
    span: str
    quote: str
    carried: str | None
    why: str | None


class Revised(Struct, frozen=True):
    ids: list[str]
    affected: list[Affected]


def revise(
    workspace: WorkspaceContext, old: str, new: PathLike, edition: Edition, *, carry: bool, signer: str
) -> Revised:
    path = workspace.cwd / new
    source = open_source(path, workspace.cache, workspace.notify) if carry else None
    successor = f"sha256:{hash_file(path)}" if path.is_file() or "@" not in str(new) else str(new)
    trust = workspace.config.trust()
    key = workspace.signer(signer, trust)
    with workspace.log.read() as reader:
        labels = _labels(workspace, reader, old, successor)
        for earlier in reader.about(Subject.labelled(SOURCE, successor).ref):
            if not reader.about(earlier.ref):
                hint = f"if it is in force again: attest revoke {short(earlier.id)} --as admin --clear --reason WHY"
                raise AttestError("not-allowed", f"{new} was itself revised, so no span of it can support", hint)
        refs = [Subject.labelled(SOURCE, each).ref for each in labels]
        spans = {e.index: e for ref in refs for e in reader.newest(["evidence"], mentioning=ref)}
        bindings = {at: list(reader.newest(["lifecycle"], mentioning=each.ref)) for at, each in spans.items()}
        known = [*spans.values(), *(one for each in bindings.values() for one in each)]
        standing = RevocationIndex(reader.closure([ref for each in known for ref in each.links.leads_to]), trust, {})
    if not spans:
        workspace.notify(f"no span cites {old} so far; any that does from now on will not be admitted")
    capture, affected = Capture(workspace, CaptureOptions(signer)), []
    with workspace.writer.batch():
        ids = [
            changes.log_lifecycle(
                workspace,
                Subject.labelled(SOURCE, each),
                signer,
                action="revise",
                reason=edition.reason,
                replacement=successor,
            )
            for each in labels
        ]
        for at, entry in sorted(spans.items()):
            said = entry.predicate
            assert isinstance(said, Evidence)
            own = _carrier(standing, capture, entry)
            place, why = (None, None) if source is None else _still_standing(source, said) if own else (None, _NOT_OURS)
            carried = (
                _carry(capture, source, place, entry, os.path.relpath(path, workspace.root), edition)
                if source and place
                else None
            )
            quote = str(said.facts.get("quote", ""))
            affected += [Affected(entry.subjects[0], said.claims, entry.id, quote, carried, why)] if said.claims else []
            for binding in (each for each in bindings[at][::-1] if isinstance(each.predicate, Lifecycle)):
                tie = binding.predicate
                assert isinstance(tie, Lifecycle)
                moved = carried if _carrier(standing, capture, binding) else None
                if moved:
                    again = structs.replace(tie, **key.stamp(), target=moved, observed_at=datetime.now(UTC))
                    workspace.writer.submit(key.sign(binding.subjects, again), trust)
                affected.append(
                    Affected(
                        binding.subjects[0],
                        list(tie.claims),
                        entry.id,
                        quote,
                        moved,
                        why or (_NOT_OURS if carried and not moved else None),
                    )
                )
    return Revised(ids, affected)


def _labels(workspace: WorkspaceContext, reader: Reader, old: str, successor: str) -> list[str]:
    """Where the file was overwritten, its path stands for each other content that was cited under it."""
    path = workspace.cwd / old
    if not path.is_file() and (old.startswith("sha256:") or "@" in old):
        if old.startswith("sha256:") and not is_ref(old):
            raise AttestError("bad-usage", f"'{old}' is not a whole digest", "`attest show` gives a span's")
        ref, at, revision = old.rpartition("@")
        labels = {
            f"{os.path.relpath(workspace.cwd / ref, workspace.root)}@{revision}"
            if at and (workspace.cwd / ref).is_file()
            else old
        }
    elif path.is_file() and (digest := f"sha256:{hash_file(path)}") != successor:
        labels = {digest}
        if (others := _cited_as(workspace, reader, old)) and digest not in others:
            hint = f"name the one that is outdated: {some_of(sorted(others))}"
            raise AttestError("unknown-source", f"{old} has changed since it was cited", hint)
    else:
        labels = _cited_as(workspace, reader, old)
    if not (labels := labels - {successor, ""}):
        hint = "name the old file, its sha256:HEX, or REF@REVISION"
        raise AttestError("unknown-source", f"no revision of {old} is known but the new one", hint)
    return sorted(labels)


def _cited_as(workspace: WorkspaceContext, reader: Reader, name: str) -> set[str]:
    keys = (source_key(each) for each in {name, os.path.relpath(workspace.cwd / name, workspace.root)})
    cited = (each.predicate for key in keys for each in reader.newest(["evidence"], mentioning=key))
    return {each.source.content_digest or "" for each in cited if isinstance(each, Evidence)}


def _carrier(standing: RevocationIndex, capture: Capture, entry: VerifiedEntry) -> bool:
    """Signing it again must not make a weak or withdrawn word strong."""
    if getattr(entry.predicate, "polarity", None) == "refutes":
        return standing.clearing(entry) is None
    signer, own = standing.principal(entry), standing.trust.owner(capture.key.public.id)
    observed = not isinstance(entry.predicate, Evidence) or entry.predicate.provenance.observed
    if not (signer and own and observed) or standing.distrust(entry):
        return False
    return ROLES.index(signer.role) >= ROLES.index(own.role)


def _still_standing(source: Source, old: Evidence) -> tuple[Place | None, str | None]:
    """A quote stands only if its sentence, its headers and its footnotes do."""
    places = source.searchable.find(str(old.facts.get("quote", "")))[0]
    before = [comparable(str(old.facts.get(name))) for name in ("sentence", "headers", "footnotes")]
    same = [e for e in places if [comparable(str(one)) for one in (e.sentence, e.headers, e.footnotes)] == before]
    same.sort(key=lambda each: each.where.get("heading") != old.facts.get("heading"))
    if same and same[0].where.get("heading") != old.facts.get("heading"):
        return None, "it now stands under another heading"
    return (
        (same[0], None)
        if same
        else (None, "its sentence, headers or footnotes changed" if places else "the quote is gone")
    )


def _carry(capture: Capture, source: Source, place: Place, entry: VerifiedEntry, path: str, edition: Edition) -> str:
    old = entry.predicate
    assert isinstance(old, Evidence)
    valid_at, expires_at = (format_instant(each) if each else None for each in (old.valid_at, old.expires_at))
    named = old.provenance.capture_method.parameters.get("ref")
    method = SpanMethod(
        path,
        place.text,
        None,
        named,
        edition.revision,
        edition.valid_at or valid_at,
        edition.expires_at or expires_at,
        old.polarity == "refutes",
    )
    capture.scope = old.scope
    return capture.store(span_at(source, place, method, entry.subjects[0], capture.redactor), old.claims).id
