"""`claims`: lists what an answer says."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec import Struct

from attest.errors import AttestError
from attest.files import read_file, shown
from attest.model.language import sentences
from attest.model.statements.predicates import ClaimList, Listed
from attest.model.statements.subject import Subject, content_ref
from attest.model.vocabulary import is_name
from attest.subjects.resolve import PathLike, file_subject, read_text
from attest.verify.answers import COVERAGE
from attest.wire.text import decode_text
from attest.workspace.capture.evidence import Capture
from attest.workspace.capture.signer import CaptureOptions
from attest.workspace.context.context import WorkspaceContext

MAX_BYTES = 1 << 20
MAX_CLAIMS = 5000


class Given(Struct, forbid_unknown_fields=True):
    """A claim in a JSON list. It is placed in the answer by `offsets`, or else by `quote` or its own words."""

    says: str
    id: str | None = None
    quote: str | None = None
    offsets: tuple[int, int] | None = None


class ClaimsMade(Struct, frozen=True):
    id: str
    subject: Subject
    claims: list[Listed]


def list_claims(
    workspace: WorkspaceContext, request: CaptureOptions, answer: PathLike, listed: PathLike | None
) -> ClaimsMade:
    path, given = workspace.cwd / answer, None
    data = read_file(path, "answer", MAX_BYTES)
    if listed is not None:
        text, name = read_text(listed, workspace.cwd, "list of claims", MAX_BYTES)
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise AttestError("bad-claims", f"{name}: {error}", "write a JSON list") from None
        given = document.get("claims", document) if isinstance(document, dict) else document
    return log_claims(workspace, request, data, file_subject(path, shown(path)).name, given)


def log_claims(workspace: WorkspaceContext, request: CaptureOptions, data: bytes, name: str, given: Any) -> ClaimsMade:
    """With nothing `given`, each sentence is a claim. The same list is not logged twice."""
    capture, text = Capture(workspace, request), decode_text(data, name)
    if given is None:
        claims = [Listed(f"s{n}", text[slice(*at)], at) for n, at in enumerate(sentences.split(text), start=1)]
    else:
        claims = list(_placed(_read(given), text))
    if len(claims) > MAX_CLAIMS or len(data) > MAX_BYTES:
        raise AttestError("too-large", f"an answer may have 1 MiB and {MAX_CLAIMS:,} claims", "judge it in parts")
    # Verifiers read the answer itself, so it cannot be redacted.
    if any(map(capture.redactor.recognises, (text, *(each.says for each in claims)))):
        raise AttestError(
            "secret-refused", f"{name} seems to hold a secret", "it would be in every receipt; take it out"
        )
    subject = Subject.of(content_ref(data), name)
    with workspace.log.read() as reader:
        for entry in reader.about(subject.ref):
            said = entry.predicate
            if (
                isinstance(said, ClaimList)
                and (said.claims, said.signer, said.scope) == (claims, capture.key.public.id, capture.explicit)
                and not reader.about(entry.ref)
            ):
                return ClaimsMade(entry.id, subject, claims)
    said = ClaimList(
        **capture.key.stamp(), text=subject.ref, claims=claims, scope=capture.explicit, observed_at=datetime.now(UTC)
    )
    entry_id = (signed := capture.key.sign([subject], said)).id
    workspace.writer.submit(signed, workspace.config.trust(), [data])
    return ClaimsMade(entry_id, subject, claims)


def _read(given: Any) -> list[Given]:
    try:
        return [Given(each) if isinstance(each, str) else each for each in msgspec.convert(given, list[str | Given])]
    except msgspec.ValidationError as error:
        hint = 'each is a sentence, or {"id", "says", "quote" or "offsets"}'
        raise AttestError("bad-claims", f"cannot read the list of claims: {error}", hint) from None


def _placed(given: Sequence[Given], text: str) -> Iterator[Listed]:
    names: set[str] = set()
    taken: set[tuple[int, int]] = set()
    for number, each in enumerate(given, start=1):
        name = each.id or f"s{number}"
        if not is_name(name) or name in (*names, COVERAGE) or not each.says.strip():
            raise AttestError(
                "bad-claims", f"claim {number} is empty, or its id '{name}' is taken or not one word", "correct it"
            )
        names.add(name)
        words = r"\s+".join(map(re.escape, (each.quote or each.says).split()))
        found = [one.span() for one in re.finditer(words, text)]
        offsets = each.offsets or next((one for one in found if one not in taken), next(iter(found), None))
        if (each.quote and offsets is None) or (offsets and not 0 <= offsets[0] < offsets[1] <= len(text)):
            hint = f"offsets count characters, from 0 to {len(text)}"
            raise AttestError("bad-claims", f"the quote or offsets of {name} are not in the answer", hint)
        taken |= {offsets} if offsets else set()
        yield Listed(name, each.says, offsets)
