"""Test reports: reading them, and `collect report` for ones that are already on disk."""

import codecs
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from attest.collect import paths
from attest.collect.junit import read_junit
from attest.collect.observation import Attachment, Context, Observation
from attest.collect.redact import Redactor, whole_lines
from attest.collect.tally import Tally
from attest.errors import AttestError
from attest.files import shown, unreadable
from attest.model.methods import ReportMethod
from attest.model.predicates import Origin
from attest.wire.text import sniff_encoding, valid_unicode

MAX_BYTES = 512 << 20
MAX_NAME_LENGTH = 300
_CHUNK = 1 << 20
_DECLARED = rb"""\A\s*<\?xml[^>]*?encoding=["']([A-Za-z0-9._-]+)["']"""


class Reports:
    """Several files add up."""

    def __init__(self, redactor: Redactor, base: Path) -> None:
        self._redactor = redactor
        self._base = base
        self._tally = Tally()
        self.attachments: list[Attachment] = []
        self.digests: list[str] = []

    def read(self, path: Path) -> None:
        name = valid_unicode(os.path.relpath(path, self._base))
        digest, copy = hashlib.sha256(), bytearray()

        def copied() -> Iterator[str]:
            """One pass serves the parser, the digest and the snapshot, so that all three saw the same bytes."""
            for piece in whole_lines(_decoded(path, digest)):
                copy.extend(self._redactor.text(piece).encode())
                yield piece

        read_junit(copied(), name, self._tally)
        stored = re.sub(_DECLARED, lambda found: found[0].replace(found[1], b"utf-8"), bytes(copy), count=1)
        self.attachments.append(Attachment(f"report:{name}", stored, "application/xml"))
        self.digests.append(f"sha256:{digest.hexdigest()}")

    def facts(self) -> dict[str, Any]:
        return self._tally.facts() | {"failing_tests": self._clean(self._tally.failing)}

    def problems(self) -> list[str]:
        return self._clean(self._tally.problems())

    def _clean(self, texts: Sequence[str]) -> list[str]:
        return [self._redactor.text(each)[:MAX_NAME_LENGTH] for each in texts]


def collect_report(method: ReportMethod, context: Context) -> Observation:
    files: list[Path] = []
    for pattern in method.paths:
        found = paths.matching(pattern, context.root)
        if not found:
            hint = "name the files in it, as DIR/*.xml" if (context.root / pattern).is_dir() else "check the path"
            raise AttestError("unreadable-file", f"{shown(context.root / pattern)}: no report is there", hint)
        files += found
    reports = Reports(context.redactor, context.root)
    for path in paths.distinct(files):
        reports.read(path)
    problems = reports.problems()
    # The tests ran when the report was written, however much later it is collected.
    written = datetime.fromtimestamp(min(path.stat().st_mtime for path in files), UTC)
    return Observation(
        method=method.captured(),
        names=method.names,
        subjects=[context.subject or context.tree.fingerprint()],
        refutes=bool(problems),
        facts={**reports.facts(), "problems": problems},
        source=Origin(
            "file", " ".join(method.paths), content_digest=reports.digests[0] if len(reports.digests) == 1 else None
        ),
        observed=False,
        observed_at=min(written, datetime.now(UTC)),
        attachments=reports.attachments,
    )


def _decoded(path: Path, digest: "hashlib._Hash") -> Iterator[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise AttestError(
                "too-large", f"{shown(path)}: a report may have {MAX_BYTES >> 20} MiB at most", "split it"
            )
        with path.open("rb") as file:
            data = file.read(_CHUNK)
            if not data.strip():
                raise AttestError("bad-report", f"{shown(path)}: the report is empty", "let the test run finish")
            decoder, first = _decoder(data, path), True
            while data:
                digest.update(data)
                following = file.read(_CHUNK)
                text = decoder.decode(data, final=not following)
                yield text.lstrip("\N{BYTE ORDER MARK} \t\r\n") if first else text
                data, first = following, False
    except OSError as error:
        raise unreadable(path, "report", error) from None
    except UnicodeError as error:
        hint = "save it as UTF-8"
        raise AttestError("bad-report", f"{shown(path)}: the report's text cannot be decoded: {error}", hint) from None


def _decoder(head: bytes, path: Path) -> codecs.IncrementalDecoder:
    """The bytes outrank the declaration, which is left as it was when a file is saved again."""
    declared = found[1].decode() if (found := re.match(_DECLARED, head)) else "utf-8"
    encoding = sniff_encoding(head) or ("utf-8" if re.match("(?i)utf-?(16|32)", declared) else declared)
    try:
        "<".encode(encoding)  # refuses codecs such as zlib, which are not for text
        return codecs.getincrementaldecoder(encoding)()
    except LookupError:
        hint = "save it as UTF-8"
        raise AttestError("bad-report", f"{shown(path)}:1: unknown encoding '{encoding}'", hint) from None
