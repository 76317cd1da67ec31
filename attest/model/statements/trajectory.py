"""What an actor did, as the facts of `trajectory` and `changes` evidence hold it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from attest.model.times import Instant

# `pending` is a call that has been asked for. A later item says how it ended.
CallOutcome = Literal["ok", "error", "refused", "unknown", "pending"]
Amount = Annotated[float, Meta(ge=0)]

TYPE = "trajectory"
# Capture methods: a file that was read afterwards, the two that watch a run as it goes, and the tree's difference.
TRACE, HOOK, HARNESS, CHANGES = "trace", "hook", "harness", "changes"
# Ends a string of which the rest is only in a snapshot, or nowhere.
CUT = "[CUT]"


class Read(Struct, frozen=True, omit_defaults=True):
    path: str
    sha256: str | None = None


class Call(Struct, frozen=True, omit_defaults=True):
    """`args` is None where they were not recorded. `digest` is theirs, from before any was cut."""

    tool: str
    outcome: CallOutcome
    id: str | None = None
    args: dict[str, Any] | None = None
    digest: str | None = None
    error: str | None = None
    started: Instant | None = None
    ended: Instant | None = None
    reads: list[Read] = []


class Usage(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """None is not known, which is not zero."""

    seconds: Amount | None = None
    tokens: Annotated[int, Meta(ge=0)] | None = None
    cost_usd: Amount | None = None


class Segment(Usage, frozen=True):
    """One item's part of the record `stream`. Usage is the stream's total so far.

    `partial` is None while the stream goes on. `gaps` says what a partial one lacks.
    """

    stream: str
    calls: list[Call] = []
    partial: bool | None = None
    gaps: list[str] = []


class Changes(Struct, frozen=True):
    """Between a run's `first` and `last` tree. `lost_work` are the files that lost an uncommitted line."""

    first: str
    last: str
    changed_files: list[str]
    lost_work: list[str]
