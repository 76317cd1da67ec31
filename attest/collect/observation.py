"""What a collector is given, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from attest.collect.redact import Redactor
from attest.errors import AttestError
from attest.model.statements.predicates import CaptureMethod, Origin
from attest.model.statements.subject import Subject
from attest.model.trust.types import Trust
from attest.subjects.worktree import WorkTree
from attest.wire.text import valid_unicode
from attest.wording import some_of

Sink = Callable[[bytes], None]


class CollectorContext(Struct, frozen=True, kw_only=True):
    """A method's paths are relative to `root`. `subject` is None where the working tree is meant."""

    root: Path
    tree: WorkTree
    subject: Subject | None
    subject_file: Path | None
    trust: Trust
    redactor: Redactor
    notify: Callable[[str], None]
    scope: Mapping[str, str]
    # Whether the contract names this very collector.
    named: bool
    echo: tuple[Sink, Sink] | None
    # What a read-back waits for. Only `expect`, which the caller adds, decides its polarity.
    conditions: tuple[str, ...]
    expect: str | None
    # For an isolated command: what it must not see, and the ignored files that it is given.
    hidden: tuple[Path, ...]
    carried: tuple[Path, ...]
    cache: Path | None
    # The names of the tools' arguments that the contract's rules read.
    judged_arguments: frozenset[str]

    def exclude(self, files: Sequence[Path]) -> None:
        self.announce_excluded(self.tree.exclude(files))

    def announce_excluded(self, paths: Sequence[str]) -> None:
        announce_excluded(paths, self.notify)


def announce_excluded(paths: Sequence[str], notify: Callable[[str], None]) -> None:
    if paths:
        names = some_of([valid_unicode(each) for each in paths])
        notify(f"added {names} to .git/info/exclude, so that the tree stays as it is")


class Attachment(Struct, frozen=True):
    name: str
    content: bytes
    media_type: str


class Observation(Struct, frozen=True, kw_only=True):
    """Already redacted. `names` is the type, then what else it provides. `trouble` is an input that could not
    be read, which the caller reports once the observation is logged."""

    method: CaptureMethod
    names: tuple[str, ...]
    subjects: list[Subject]
    refutes: bool
    facts: dict[str, Any]
    source: Origin
    observed: bool = True
    observed_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    attachments: list[Attachment] = []
    built_from: Subject | None = None
    valid_at: datetime | None = None
    expires_at: datetime | None = None
    trouble: AttestError | None = None
    issuer: str | None = None
    issued_at: datetime | None = None
    # Further items from the same file.
    siblings: "list[Observation]" = []
