"""What `sbom` and `vex` share: an unsigned document that is already on disk, which drops a level of source."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from attest.collect.observation import Attachment, CollectorContext, Observation
from attest.errors import AttestError
from attest.files import read_file, shown
from attest.model.collectors.parameters import FileMethod
from attest.model.statements.predicates import Origin
from attest.model.statements.subject import content_ref

MAX_BYTES = 256 << 20

# From a document's bytes to its facts, its problems and the time that it gives itself.
Read = Callable[[bytes], tuple[dict[str, Any], list[str], datetime | None]]


def collect_document(method: FileMethod, context: CollectorContext, what: str, formats: str, read: Read) -> Observation:
    path = context.root / method.path
    data = read_file(path, what, MAX_BYTES)
    try:
        facts, problems, time = read(data)
    except (ValueError, RecursionError) as error:
        hint = f"attest reads {formats}; for one that is signed, use `attest collect attestation`"
        raise AttestError("bad-report", f"{shown(path)}: cannot read the {what}: {error}", hint) from None
    written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
    return Observation(
        method=method.captured(),
        names=method.names,
        subjects=[context.subject or context.tree.fingerprint()],
        refutes=bool(problems),
        facts={**facts, "problems": problems},
        source=Origin("file", method.path, content_digest=content_ref(data)),
        observed=False,
        observed_at=min(time or written, written, datetime.now(UTC)),
        attachments=[Attachment(method.kind, context.redactor.content(data), "application/octet-stream")],
    )
