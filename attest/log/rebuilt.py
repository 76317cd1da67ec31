"""An index made anew from envelopes, in a temporary database so that memory stays flat."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import msgspec

from attest.errors import AttestError
from attest.log.examining import Examined
from attest.log.index import erased_key, snapshot_key
from attest.model.statements.predicates import Seal
from attest.verify.closure import Links, closure

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA cache_size = -16000;
CREATE TABLE links (position INTEGER PRIMARY KEY, id TEXT, links BLOB);
CREATE TABLE about (key TEXT, position INTEGER);
CREATE TABLE mentions (key TEXT, position INTEGER);
CREATE TABLE seals (position INTEGER PRIMARY KEY, id TEXT, seal BLOB);
CREATE TABLE originals (digest TEXT PRIMARY KEY, position INTEGER) WITHOUT ROWID;
"""


class RebuiltIndex:
    """Use it in a `with`. All is added before anything is asked, so that each table is sorted once."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)
        self._links = msgspec.msgpack.Decoder(Links).decode

    def __enter__(self) -> "RebuiltIndex":
        return self

    def __exit__(self, _: object, error: object, __: object) -> None:
        self._db.close()
        # The log is only read, so these come from here and all others from there.
        if getattr(error, "sqlite_errorname", None) in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_CANTOPEN"):
            raise AttestError("io-error", f"cannot keep a temporary index: {error}", "point TMPDIR at more space")

    def add(self, page: Sequence[Examined]) -> None:
        tables: dict[str, list[tuple[object, ...]]] = {
            "links VALUES (?, ?, ?)": [(each.index, each.id, each.links) for each in page if each.links],
            "about VALUES (?, ?)": [(key, each.index) for each in page for key in each.about],
            "mentions VALUES (?, ?)": [(key, each.index) for each in page for key in each.mentions],
            "seals VALUES (?, ?, ?)": [(each.index, each.id, each.seal) for each in page if each.seal],
            "originals VALUES (?, ?)": [(digest, each.index) for each in page for digest in each.originals],
        }
        for into, rows in tables.items():
            self._db.executemany(f"INSERT OR IGNORE INTO {into}", rows)

    def seals(self) -> Iterator[tuple[int, str, Seal]]:
        rows = self._db.execute("SELECT * FROM seals ORDER BY position")
        return ((at, seal_id, msgspec.msgpack.decode(seal, type=Seal)) for at, seal_id, seal in rows)

    def originals(self) -> Iterable[tuple[str, int]]:
        return self._db.execute("SELECT * FROM originals")

    def count_snapshots(self) -> int:
        self._sort("mentions", "key, position")
        sql = "SELECT count(DISTINCT key) FROM mentions WHERE key > ?1 AND key < ?1 || '~'"
        return int(self._db.execute(sql, (snapshot_key(""),)).fetchone()[0])

    def snapshots(self) -> Iterator[tuple[str, int, bool]]:
        """Each digest, the last entry that names it, and whether a later one erases it."""
        self._sort("mentions", "key, position")
        named = snapshot_key("")
        sql = """SELECT substr(key, ?1), max(position) FROM mentions WHERE key > ?2 AND key < ?2 || '~' GROUP BY key"""
        for digest, at in self._db.execute(sql, (len(named) + 1, named)):
            later = "SELECT 1 FROM mentions WHERE key = ? AND position > ?"
            yield digest, at, self._db.execute(later, (erased_key(digest), at)).fetchone() is not None

    def differences(self, table: str, filed: Iterable[tuple[str, int]], limit: int) -> list[tuple[str, int, bool]]:
        """Where a store's index, in its order, is not what the entries give: (key, index, whether it lacks that)."""
        self._sort(table, "key, position")
        due, filed = self._db.execute(f"SELECT * FROM {table} ORDER BY key, position"), iter(filed)
        return list(islice(_unmatched(due, filed), limit))

    def closure(self, roots: Iterable[str], before: int) -> list[Links]:
        def about(ref: str) -> list[Links]:
            sql = "SELECT links FROM about CROSS JOIN links USING (position) WHERE key = ? AND about.position < ?"
            return [self._links(links) for (links,) in self._db.execute(sql, (ref, before))]

        def by_id(entry_id: str) -> Links | None:
            sql = "SELECT links FROM links WHERE id = ? AND position < ?"
            row = self._db.execute(sql, (entry_id, before)).fetchone()
            return self._links(row[0]) if row else None

        return closure(roots, about, by_id)

    def sort_for_closures(self) -> None:
        self._sort("about", "key, position")
        self._sort("links", "id")

    def _sort(self, table: str, columns: str) -> None:
        self._db.execute(f"CREATE INDEX IF NOT EXISTS sorted_{table} ON {table} ({columns})")


def _unmatched(due: Iterator[tuple[str, int]], filed: Iterator[tuple[str, int]]) -> Iterator[tuple[str, int, bool]]:
    ours, theirs = next(due, None), next(filed, None)
    while ours or theirs:
        if ours == theirs:
            ours, theirs = next(due, None), next(filed, None)
        elif theirs and not (ours and isinstance(theirs[0], str) and isinstance(theirs[1], int) and ours < theirs):
            yield *theirs, False
            theirs = next(filed, None)
        elif ours:
            yield *ours, True
            ours = next(due, None)
