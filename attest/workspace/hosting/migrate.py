"""`log migrate`: moves a SQLite log to PostgreSQL, with the same root."""

from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

from msgspec import Struct

from attest.errors import AttestError, IntegrityError
from attest.log.audit import Stages, audit
from attest.log.index import snapshot_key
from attest.log.log import Log
from attest.log.sqlite import MOVED, MOVING, SqliteStore
from attest.log.store import TABLES
from attest.verify.integrity import open_checkpoint
from attest.workspace.context import stores
from attest.workspace.context.context import WorkspaceContext


class Migrated(Struct, frozen=True):
    origin: str
    size: int
    snapshots: int
    checkpoint: str


def migrate(workspace: WorkspaceContext, store_url: str, snapshots_url: str | None, stages: Stages) -> Migrated:
    """The old log is closed for good before the new one exists, so that no moment has two to write to. Running it
    again finishes a move that was cut short."""
    trust, copied = workspace.config.trust(), 0
    bucket = stores.open_snapshots(snapshots_url, workspace.locations.snapshot_directory)
    place = snapshots_url or str(workspace.locations.snapshot_directory)
    place = place if "://" in place else str(Path(place).resolve())
    they_move = place != str(workspace.locations.snapshot_directory.resolve())
    own = stores.open_snapshots(None, workspace.locations.snapshot_directory)
    with (
        closing(SqliteStore(workspace.locations.log_file, even_if_moved=True)) as old,
        closing(stores.open_postgres(store_url)) as new,
    ):
        identity, empty = Log(old, trust, workspace.keyring.log_keys).identity, new.is_empty()
        with old.transaction():
            moved = old.moved()
        if moved is None and not empty:
            raise AttestError("bad-usage", "that database holds a log already", "give each log a database of its own")
        if moved == MOVED and empty:
            hint = "restore that database from its own backup"
            raise AttestError("log-moved", "this log has moved already, and a second copy would be a fork", hint)
        if empty:
            report = audit(old, identity, own, stages, None)
            if not report.ok:
                raise IntegrityError(
                    report.problems[0].code, report.problems[0].message, "run `attest log audit`; nothing was moved"
                )
            # A place that cannot be used is refused before the log is closed.
            bucket.blobs.read("sha256/00/0") if "://" in place else Path(place).mkdir(parents=True, exist_ok=True)
            with old.transaction(write=True):
                old.mark(MOVING)
            with old.transaction():
                copied = sum(own.copy_to(bucket, each) for each in _snapshots_in(old)) if they_move else 0
                new.load(old.head(), place, ((table, old.dump(table)) for table in TABLES))
        with old.transaction(write=True), Log(new, trust, workspace.keyring.log_keys).read() as reader:
            note = old.head()[1]
            if not reader.holds(head := open_checkpoint(note, identity)):
                raise IntegrityError("inconsistent", "that database holds another log than this one")
            old.mark(MOVED)
        # A copy left here would outlive its erasure.
        with old.transaction():
            for digest in _snapshots_in(old) if they_move else ():
                if own.stored(digest) == bucket.stored(digest):
                    own.erase(digest)
    return Migrated(head.origin, head.size, copied, note)


def _snapshots_in(store: SqliteStore) -> Iterator[str]:
    prefix = snapshot_key("")
    keys = groupby(key for key, _ in store.filed("mentions") if key.startswith(prefix))
    return (key.removeprefix(prefix) for key, _ in keys)
