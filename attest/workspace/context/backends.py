"""Where a workspace's log and snapshots are: in its directory, in PostgreSQL and a bucket, or behind a server."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from attest.errors import AttestError
from attest.log.index import KINDS, snapshot_key
from attest.log.log import Log
from attest.log.store import Store
from attest.model.statements.predicates import Lifecycle, needed_of
from attest.model.statements.subject import content_ref
from attest.model.trust.types import Trust
from attest.snapshots.folder import Folder
from attest.snapshots.store import SnapshotStore
from attest.verify.integrity import SignedEntry

if TYPE_CHECKING:
    from attest.log.postgres import PostgresStore


class Places(Struct, frozen=True):
    """URLs. None is the workspace's own."""

    server: str | None = None
    store: str | None = None
    snapshots: str | None = None

    @classmethod
    def from_environment(cls) -> "Places":
        return cls(*(os.environ.get(f"ATTEST_{each}", "").strip() or None for each in ("LOG", "STORE", "SNAPSHOTS")))


def open_store(url: str | None, log_file: Path) -> Store:
    if url is not None:
        return open_postgres(url)
    from attest.log.sqlite import SqliteStore

    return SqliteStore(log_file)


def open_postgres(url: str) -> "PostgresStore":
    if not url.startswith(("postgresql://", "postgres://")):
        raise AttestError("bad-usage", "a store is a PostgreSQL URL", "write postgresql://USER@HOST/DATABASE")
    try:
        from attest.log.postgres import PostgresStore
    except ImportError:
        raise AttestError("missing-extra", "this needs psycopg", "pip install 'attest-evidence[postgres]'") from None
    return PostgresStore(url)


def open_snapshots(url: str | None, directory: Path) -> SnapshotStore:
    if url is None or not ("://" in url or url.lower().startswith("s3:")):
        return SnapshotStore(Folder(directory if url is None else Path(url).absolute()))
    if not url.startswith("s3://"):
        raise AttestError("bad-usage", "snapshots go into a directory or a bucket", "write s3://BUCKET/PREFIX")
    try:
        from attest.snapshots.bucket import Bucket
    except ImportError:
        raise AttestError("missing-extra", "this needs obstore", "pip install 'attest-evidence[s3]'") from None
    return SnapshotStore(Bucket(url))


def keep_snapshots(
    store: SnapshotStore, entries: Sequence[SignedEntry], contents: Iterable[bytes], trust: Trust
) -> None:
    """Before the entries, so that none ever names one that is not there. What judging reads is never encrypted."""
    needed = {digest for each in entries for digest in needed_of(each.predicate)} if trust.snapshot_recipients else ()
    for content in contents:
        store.put(content, () if needed and content_ref(content) in needed else trust.snapshot_recipients)


def carry_out_erasures(log: Log, store: SnapshotStore, entries: Iterable[SignedEntry]) -> None:
    """After the entries, so that nothing is gone without a record. One that is sent again spares what came since."""
    for entry in entries:
        for digest in entry.predicate.erases if isinstance(entry.predicate, Lifecycle) else ():
            with log.read() as reader:
                last = reader.page(KINDS, None, [snapshot_key(digest)], reader.head.size, 1)
                if last < [reader.find(entry.id).index]:
                    store.erase(digest)
