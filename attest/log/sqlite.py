"""The log's rows in SQLite."""

import os
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec import structs

from attest.errors import AttestError, IntegrityError
from attest.files import draft_beside, shown, sync_directory
from attest.log import store
from attest.log.store import FORMAT_VERSION, RESTORE_HINT, Addition, Node, Row, slot

APPLICATION_ID = int.from_bytes(b"atst")
LOCK_WAIT_SECONDS = 120
MOVING, MOVED = "moving", "moved"

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
PRAGMA journal_mode = WAL;
CREATE TABLE head (origin TEXT NOT NULL, checkpoint TEXT NOT NULL, moved TEXT);
CREATE TABLE entries (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
    payload BLOB NOT NULL, signature BLOB NOT NULL, verifier BLOB NOT NULL);
CREATE INDEX verdicts ON entries (position) WHERE kind = 'verdict';
CREATE TABLE hashes (slot INTEGER PRIMARY KEY, hash BLOB NOT NULL);
CREATE TABLE about (key TEXT, position INTEGER, PRIMARY KEY (key, position)) WITHOUT ROWID;
CREATE TABLE about_counts (key TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE mentions (key TEXT, position INTEGER, PRIMARY KEY (key, position)) WITHOUT ROWID;
CREATE TABLE tokens (digest TEXT PRIMARY KEY, grant_json TEXT NOT NULL);
"""
# The casts keep a row that was edited by hand readable, so that it fails a check instead of a parse.
# An id or kind that is not text is as good as none, since no lookup finds it.
_ROW = (
    "SELECT position, CASE typeof(id) WHEN 'text' THEN id ELSE '' END,"
    " CASE typeof(kind) WHEN 'text' THEN kind ELSE '' END,"
    " CAST(payload AS BLOB), CAST(signature AS BLOB), CAST(verifier AS BLOB) FROM entries"
)
_AT_ONCE = 500


class SqliteStore:
    """One connection, which threads take turns on. Every method but `close` runs inside `transaction`."""

    def __init__(self, path: Path, *, even_if_moved: bool = False) -> None:
        self.path, self._even_if_moved = path, even_if_moved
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
        # Every commit is synced all the same. This only copies the busiest pages into the main file less often.
        self._db.execute("PRAGMA wal_autocheckpoint = 2500")

    @staticmethod
    def create(path: Path, origin: str, checkpoint: str) -> None:
        """Raises FileExistsError rather than replace a log."""
        draft = draft_beside(path)
        try:
            with closing(sqlite3.connect(draft, isolation_level=None)) as db:
                db.executescript(_SCHEMA)
                db.execute("INSERT INTO head VALUES (?, ?, NULL)", (origin, checkpoint))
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
        rows = self._db.execute("SELECT CAST(origin AS TEXT), CAST(checkpoint AS TEXT), moved FROM head").fetchall()
        if len(rows) != 1:
            raise IntegrityError("bad-checkpoint", f"the log holds {len(rows)} checkpoints, not one", RESTORE_HINT)
        if rows[0][2] is not None and not self._even_if_moved:
            hint = "set ATTEST_LOG to its server, or ATTEST_STORE to its database"
            hint = hint if rows[0][2] == MOVED else "the move was cut short: run `attest log migrate` again"
            raise AttestError("log-moved", f"{shown(self.path)}: this log has moved to PostgreSQL", hint)
        return rows[0][0], rows[0][1]

    def snapshots_place(self) -> None:
        return None

    def moved(self) -> object:
        return self._value("SELECT moved FROM head")

    def mark(self, moved: str) -> None:
        self._db.execute("UPDATE head SET moved = ?", (moved,))

    def dump(self, table: str) -> Iterable[Sequence[Any]]:
        return self._db.execute(f"SELECT {', '.join(store.TABLES[table])} FROM {table}")

    def size(self) -> int:
        return int(self._value("SELECT coalesce(max(position) + 1, 0) FROM entries"))

    def hashes(self, nodes: Collection[Node]) -> dict[Node, bytes]:
        slots = {slot(*each): each for each in nodes}
        return {
            slots[at]: value
            for at, value in self._among("SELECT slot, CAST(hash AS BLOB) FROM hashes WHERE slot", slots)
        }

    def rows_at(self, indexes: Collection[int]) -> dict[int, Row]:
        return {each[0]: Row(*each) for each in self._among(f"{_ROW} WHERE position", indexes)}

    def rows(self, start: int = 0, stop: int | None = None) -> Iterator[Row]:
        sql = f"{_ROW} WHERE position >= ? AND position < ? ORDER BY position"
        return (Row(*each) for each in self._db.execute(sql, (start, 1 << 62 if stop is None else stop)))

    def indexes_of(self, id_prefix: str, limit: int) -> list[int]:
        sql = "SELECT position FROM entries WHERE id >= ? AND id < ? LIMIT ?"
        return self._column(sql, id_prefix, id_prefix + "g", limit)

    def known(self, ids: Collection[str]) -> dict[str, int]:
        return dict(self._among("SELECT id, position FROM entries WHERE id", ids))

    def about(self, keys: Collection[str]) -> dict[str, tuple[list[int], int]]:
        counts, found = dict(self._among("SELECT key, count FROM about_counts WHERE key", keys)), defaultdict(list)
        for key, at in self._among("SELECT key, position FROM about WHERE key", keys):
            found[key].append(at)
        return {key: (found[key], counts.get(key, 0)) for key in {*counts, *found}}

    def newest(
        self, kinds: Sequence[str], about: str | None, mentioning: Sequence[str], before: int, limit: int
    ) -> list[int]:
        sql, keys = store.newest_query(kinds, about, mentioning)
        return self._column(sql, before, *keys, limit)

    def extend(self, additions: Sequence[Addition], checkpoint: str) -> None:
        about = [(key, each.row.index) for each in additions for key in each.about]
        tables = {
            "entries VALUES (?, ?, ?, ?, ?, ?)": [structs.astuple(each.row) for each in additions],
            "hashes VALUES (?, ?)": [
                (slot(level, at), value) for each in additions for level, at, value in each.hashes
            ],
            "about VALUES (?, ?)": about,
            "about_counts VALUES (?, 1) ON CONFLICT (key) DO UPDATE SET count = count + 1": [
                each[:1] for each in about
            ],
            "mentions VALUES (?, ?)": [(key, each.row.index) for each in additions for key in each.mentions],
        }
        for into, rows in tables.items():
            self._db.executemany(f"INSERT INTO {into}", rows)
        self._db.execute("UPDATE head SET checkpoint = ?", (checkpoint,))

    def filed(self, table: str) -> Iterable[tuple[str, int]]:
        return self._db.execute(f"SELECT key, position FROM {table} ORDER BY key, position")

    def counts_add_up(self) -> bool:
        return not any(map(self._value, store.COUNTS_DIFFER))

    def tokens(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT digest, grant_json FROM tokens"))

    def put_token(self, digest: str, grant: str) -> None:
        self._db.execute("INSERT OR REPLACE INTO tokens VALUES (?, ?)", (digest, grant))

    def _among(self, select: str, values: Collection[object]) -> Iterator[Any]:
        listed = list(values)
        for start in range(0, len(listed), _AT_ONCE):
            part = listed[start : start + _AT_ONCE]
            yield from self._db.execute(f"{select} IN ({', '.join('?' * len(part))})", part)

    def count(self, table: str) -> int:
        return int(self._value(f"SELECT count(*) FROM {table}"))

    def file_problems(self) -> list[str]:
        with closing(SqliteStore(self.path)) as own, own.transaction():
            return [each for each in own._column("PRAGMA integrity_check(5)") if each != "ok"]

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
