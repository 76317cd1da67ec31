"""`collect report`, for reports that are already on disk."""

import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from attest.collect import globs as paths
from attest.collect.observation import CollectorContext, Observation
from attest.collect.reports.reader import Reports
from attest.collect.tree import screenshot
from attest.errors import AttestError
from attest.files import read_file, shown
from attest.model.collectors.parameters import ReportMethod
from attest.model.statements.predicates import Origin
from attest.wire.text import valid_unicode


def collect_report(method: ReportMethod, context: CollectorContext) -> Observation:
    files: list[Path] = []
    for pattern in method.paths:
        found = paths.matching(pattern, context.root)
        if not found:
            hint = "name the files in it, as DIR/*.xml" if (context.root / pattern).is_dir() else "check the path"
            raise AttestError("unreadable-file", f"{shown(context.root / pattern)}: no report is there", hint)
        files += found
    reports = Reports(context.redactor, method.fail_on, screenshot_loader(context.root, lambda _: True))
    for path in paths.distinct(files):
        reports.read(path, valid_unicode(os.path.relpath(path, context.root)))
    problems = reports.problems()
    # A later `run --report` would take the file out of the tree, and leave this item on a tree that is gone.
    context.exclude(files)
    # The tests ran when the report was written, however much later it is collected.
    written = datetime.fromtimestamp(min(path.stat().st_mtime for path in files), UTC)
    return Observation(
        method=method.captured(),
        names=reports.names,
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


def screenshot_loader(base: Path, counts: Callable[[Path], bool]) -> Callable[[str], bytes | None]:
    def load(name: str) -> bytes | None:
        path = base / name
        try:
            return read_file(path, "screenshot", screenshot.MAX_BYTES) if path.is_file() and counts(path) else None
        except (AttestError, OSError, ValueError):
            return None

    return load
