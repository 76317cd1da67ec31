"""The log's rows in SQLite. This file stores and finds; it checks and signs nothing."""

import os
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from attest.errors import AttestError, IntegrityError
from attest.files import draft_beside, shown, sync_directory

APPLICATION_ID = int.from_bytes(b"atst")
FORMAT_VERSION = 1
LOCK_WAIT_SECONDS = 120
RESTORE_HINT = "restore it from a backup; attest never starts a log again in its place"

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
PRAGMA journal_mode = WAL;
CREATE TABLE head (origin TEXT NOT NULL, checkpoint TEXT NOT NULL);
CREATE TABLE entries (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
    payload BLOB NOT NULL, signature BLOB NOT NULL, verifier BLOB NOT NULL);
CREATE INDEX verdicts ON entries (position) WHERE kind = 'verdict';
CREATE TABLE hashes (slot INTEGER PRIMARY KEY, hash BLOB NOT NULL);
CREATE TABLE about (key TEXT, position INTEGER, PRIMARY KEY (key, position)) WITHOUT ROWID;
CREATE TABLE about_counts (key TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE mentions (key TEXT, position INTEGER, PRIMARY KEY (key, position)) WITHOUT ROWID;
"""
# The casts keep a row that was edited by hand readable, so that it fails a check instead of a parse.
_ROW = (
    "SELECT position, CAST(id AS TEXT), CAST(kind AS TEXT), CAST(payload AS BLOB), CAST(signature AS BLOB),"
    " CAST(verifier AS BLOB) FROM entries"
)
_PAGE = 256


class Row(Struct, frozen=True):
    index: int
    id: str
    kind: str
    payload: bytes
    signature: bytes
    verifier: bytes


class SqliteStore:
    """One connection, which threads take turns on. Every method but `close` runs inside `transaction`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._turn = threading.RLock()
        if not path.is_file():
            raise AttestError("missing-log", f"{shown(path)}: the log is missing", RESTORE_HINT)
        with self._translated():
            uri = f"{path.absolute().as_uri()}?mode=rw"
            self._db = sqlite3.connect(
                uri, uri=True, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                self._check_format()
            except BaseException:
                self._db.close()
                raise

    def _check_format(self) -> None:
        if self._value("PRAGMA application_id") != APPLICATION_ID:
            raise AttestError("damaged-log", f"{shown(self.path)}: this is not an attest log", RESTORE_HINT)
        version = self._value("PRAGMA user_version")
        if version != FORMAT_VERSION:
            raise AttestError("newer-format", f"{shown(self.path)}: the log has format {version}", "upgrade attest")
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA fullfsync = ON")

    @staticmethod
    def create(path: Path, origin: str, checkpoint: str) -> None:
        """Raises FileExistsError rather than replace a log."""
        draft = draft_beside(path)
        try:
            with closing(sqlite3.connect(draft, isolation_level=None)) as db:
                db.executescript(_SCHEMA)
                db.execute("INSERT INTO head VALUES (?, ?)", (origin, checkpoint))
            os.link(draft, path)
        except sqlite3.Error as error:
            raise AttestError("log-unavailable", f"{shown(path)}: cannot create the log: {error}") from None
        finally:
            draft.unlink(missing_ok=True)
        sync_directory(path.parent)

    def close(self) -> None:
        with self._turn:
            self._db.close()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        """Readers see one moment of the log. Writers exclude each other from the start, across processes."""
        with self._turn, self._translated():
            if self._db.in_transaction and not write:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    def head(self) -> tuple[str, str]:
        """The origin and the signed checkpoint."""
        rows = self._db.execute("SELECT CAST(origin AS TEXT), CAST(checkpoint AS TEXT) FROM head").fetchall()
        if len(rows) != 1:
            raise IntegrityError("bad-checkpoint", f"the log holds {len(rows)} checkpoints, not one", RESTORE_HINT)
        return rows[0][0], rows[0][1]

    def size(self) -> int:
        return int(self._value("SELECT coalesce(max(position) + 1, 0) FROM entries"))

    def read_hash(self, level: int, position: int) -> bytes:
        value = self._value("SELECT CAST(hash AS BLOB) FROM hashes WHERE slot = ?", _slot(level, position))
        if value is None:
            first = position << level
            raise IntegrityError("bad-tree", f"the tree lacks a hash at level {level} over entry {first}")
        return bytes(value)

    def row(self, index: int) -> Row:
        found = self._db.execute(f"{_ROW} WHERE position = ?", (index,)).fetchone()
        if found is None:
            raise IntegrityError("missing-entry", f"entry {index} is missing from the log", RESTORE_HINT)
        return Row(*found)

    def rows(self) -> Iterator[Row]:
        return (Row(*each) for each in self._db.execute(f"{_ROW} ORDER BY position"))

    def indexes_of(self, id_prefix: str, limit: int) -> list[int]:
        sql = "SELECT position FROM entries WHERE id >= ? AND id < ? LIMIT ?"
        return self._column(sql, id_prefix, id_prefix + "g", limit)

    def about(self, key: str, before: int) -> list[int]:
        """The count is kept apart, so that an index damaged in one place cannot hide a failure."""
        found, size = self._column("SELECT position FROM about WHERE key = ?", key), self.size()
        counted = self._value("SELECT count FROM about_counts WHERE key = ?", key) or 0
        if len(found) != counted or not all(isinstance(at, int) and 0 <= at < size for at in found):
            raise IntegrityError("bad-index", f"the index of entries about {key} is damaged", RESTORE_HINT)
        return [at for at in found if at < before]

    def counts_add_up(self) -> bool:
        due, kept = "SELECT key, count(*) FROM about GROUP BY key", "SELECT key, count FROM about_counts"
        return not any(self._value(f"{one} EXCEPT {other}") for one, other in ((due, kept), (kept, due)))

    def newest(self, kinds: Sequence[str], *, about: str | None = None, mentioning: str | None = None) -> Iterator[int]:
        """The indexes of matching entries, newest first, fetched as they are needed."""
        keys = {table: key for table, key in (("about", about), ("mentions", mentioning)) if key is not None}
        tables = [*keys, "entries"]
        joins = "".join(f" CROSS JOIN {table} USING (position)" for table in tables[1:])
        # Spelled out, so that SQLite can use its partial index.
        kind = "kind = 'verdict'" if list(kinds) == ["verdict"] else "instr(?4, kind)"
        where = "".join(f" AND {table}.key = ?{2 if table == 'about' else 3}" for table in keys)
        sql = (
            f"SELECT position FROM {tables[0]}{joins} WHERE position < ?1 AND {kind}{where}"
            " ORDER BY position DESC LIMIT ?5"
        )
        before = self.size()
        while page := self._column(sql, before, about, mentioning, " ".join(kinds), _PAGE):
            yield from page
            before = page[-1]

    def insert(
        self, row: Row, hashes: Iterable[tuple[int, int, bytes]], about: Collection[str], mentions: Iterable[str]
    ) -> None:
        values = (row.index, row.id, row.kind, row.payload, row.signature, row.verifier)
        self._db.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)", values)
        self._db.executemany("INSERT INTO hashes VALUES (?, ?)", [(_slot(lv, at), each) for lv, at, each in hashes])
        self._db.executemany("INSERT INTO about VALUES (?, ?)", [(key, row.index) for key in about])
        self._db.executemany(
            "INSERT INTO about_counts VALUES (?, 1) ON CONFLICT (key) DO UPDATE SET count = count + 1",
            [(key,) for key in about],
        )
        self._db.executemany("INSERT INTO mentions VALUES (?, ?)", [(key, row.index) for key in mentions])

    def set_checkpoint(self, checkpoint: str) -> None:
        self._db.execute("UPDATE head SET checkpoint = ?", (checkpoint,))

    def is_indexed(self, table: str, key: str, index: int) -> bool:
        return bool(self._value(f"SELECT 1 FROM {table} WHERE key = ? AND position = ?", key, index))

    def count(self, table: str) -> int:
        return int(self._value(f"SELECT count(*) FROM {table}"))

    def file_problems(self) -> list[str]:
        return [each for each in self._column("PRAGMA integrity_check(5)") if each != "ok"]

    def _value(self, sql: str, *arguments: object) -> Any:
        row = self._db.execute(sql, arguments).fetchone()
        return None if row is None else row[0]

    def _column(self, sql: str, *arguments: object) -> list[Any]:
        return [row[0] for row in self._db.execute(sql, arguments)]

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            name, place = getattr(error, "sqlite_errorname", ""), shown(self.path)
            if isinstance(error, sqlite3.ProgrammingError):
                raise AttestError("log-unavailable", f"{place}: {error}", "open the workspace again") from None
            if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
                hint = "another process holds it; try again when that has finished"
                raise AttestError("log-busy", f"{place}: the log is locked", hint) from None
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
                hint = "check free space and permissions"
                raise AttestError("log-unavailable", f"{place}: cannot use the log: {error}", hint) from None
            raise AttestError("damaged-log", f"{place}: the log is damaged: {error}", RESTORE_HINT) from None


def _slot(level: int, position: int) -> int:
    """A node's place in an in-order walk of the tree, which keeps new hashes near the end of the table."""
    return ((2 * position + 1) << level) - 1
