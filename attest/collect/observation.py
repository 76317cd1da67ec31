"""What a collector is given, and what it returns."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from attest.collect.redact import Redactor
from attest.errors import AttestError
from attest.model.predicates import CaptureMethod, Origin
from attest.model.subject import Subject
from attest.subjects.worktree import WorkTree


class Context(Struct, frozen=True, kw_only=True):
    """A method's paths are relative to `root`. `subject` is None where the working tree is meant."""

    root: Path
    tree: WorkTree
    subject: Subject | None
    redactor: Redactor
    notify: Callable[[str], None]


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
