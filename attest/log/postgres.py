"""The log's rows in PostgreSQL. Writers take turns on the one row of `head`, so no two can fork or skip an index."""

import threading
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from msgspec import structs

from attest.errors import AttestError, IntegrityError
from attest.log import store
from attest.log.store import FORMAT_VERSION, RESTORE_HINT, Addition, Node, Row, slot

MAX_CONNECTIONS = 8
_PAGE = 1000
# Keys are bytes, since PostgreSQL's text cannot hold a NUL.
_SCHEMA = """
CREATE SCHEMA attest;
CREATE TABLE head (version integer NOT NULL, origin text NOT NULL, checkpoint text NOT NULL, snapshots text NOT NULL);
CREATE TABLE entries (
    position bigint PRIMARY KEY, id text COLLATE "C" NOT NULL UNIQUE, kind text NOT NULL,
    payload bytea NOT NULL, signature bytea NOT NULL, verifier bytea NOT NULL);
CREATE INDEX verdicts ON entries (position) WHERE kind = 'verdict';
CREATE TABLE hashes (slot bigint PRIMARY KEY, hash bytea NOT NULL);
CREATE TABLE about (key bytea, position bigint, PRIMARY KEY (key, position));
CREATE TABLE about_counts (key bytea PRIMARY KEY, count bigint NOT NULL);
CREATE TABLE mentions (key bytea, position bigint, PRIMARY KEY (key, position));
CREATE TABLE tokens (digest text PRIMARY KEY, grant_json text NOT NULL);
"""
_SETTINGS = (
    "SET search_path = attest; SET lock_timeout = '120s'; SET jit = off; SET enable_seqscan = off;"
    # A server that hangs while it holds the lock must not stop the others for ever.
    "SET idle_in_transaction_session_timeout = '300s';"
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
)
_ROW = "SELECT position, id, kind, payload, signature, verifier FROM entries"
_EXTEND = """WITH
e AS (INSERT INTO entries
    SELECT * FROM unnest(%b::bigint[], %b::text[], %b::text[], %b::bytea[], %b::bytea[], %b::bytea[])),
h AS (INSERT INTO hashes SELECT * FROM unnest(%b::bigint[], %b::bytea[])),
a AS (INSERT INTO about SELECT * FROM unnest(%b::bytea[], %b::bigint[])),
m AS (INSERT INTO mentions SELECT * FROM unnest(%b::bytea[], %b::bigint[])),
c AS (INSERT INTO about_counts SELECT * FROM unnest(%b::bytea[], %b::bigint[])
    ON CONFLICT (key) DO UPDATE SET count = about_counts.count + excluded.count)
UPDATE head SET checkpoint = %b"""


class _Held(threading.local):
    db: "psycopg.Connection[Any] | None" = None


class PostgresStore:
    def __init__(self, url: str) -> None:
        self._url = url
        self._idle: list[psycopg.Connection[Any]] = []
        self._turns = threading.BoundedSemaphore(MAX_CONNECTIONS)
        self._held = _Held()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        if self._held.db is not None:
            yield
            return
        begin = (
            "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT FROM head FOR UPDATE"
            if write
            else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        )
        with self._begun(begin):
            yield

    def is_empty(self) -> bool:
        with self.transaction():
            return self._value("SELECT to_regclass('attest.head')") is None

    def load(self, head: tuple[str, str], snapshots: str, tables: Iterable[tuple[str, Iterable[Any]]]) -> None:
        """Makes the log, whole or not at all."""
        with self._begun("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0") as db:
            db.execute(_SCHEMA)
            db.execute("INSERT INTO head VALUES (%s, %s, %s, %s)", (FORMAT_VERSION, *head, snapshots))
            for table, rows in tables:
                keyed = store.TABLES[table][0] == "key"
                with db.cursor().copy(f"COPY {table} FROM STDIN".encode()) as copy:
                    for first, *rest in rows:
                        copy.write_row([first.encode() if keyed else first, *rest])

    def head(self) -> tuple[str, str]:
        rows = self._all("SELECT version, origin, checkpoint FROM head")
        if len(rows) != 1:
            raise IntegrityError("bad-checkpoint", f"the log holds {len(rows)} checkpoints, not one", RESTORE_HINT)
        if rows[0][0] != FORMAT_VERSION:
            raise AttestError("newer-format", f"the log in PostgreSQL has format {rows[0][0]}", "upgrade attest")
        return rows[0][1], rows[0][2]

    def snapshots_place(self) -> str:
        return str(self._value("SELECT snapshots FROM head"))

    def size(self) -> int:
        return int(self._value("SELECT coalesce(max(position) + 1, 0) FROM entries"))

    def hashes(self, nodes: Collection[Node]) -> dict[Node, bytes]:
        slots = {slot(*each): each for each in nodes}
        found = self._all("SELECT slot, hash FROM hashes WHERE slot = ANY(%b::bigint[])", list(slots))
        return {slots[at]: value for at, value in found}

    def rows_at(self, indexes: Collection[int]) -> dict[int, Row]:
        return {each[0]: Row(*each) for each in self._all(f"{_ROW} WHERE position = ANY(%b::bigint[])", list(indexes))}

    def rows(self, start: int = 0, stop: int | None = None) -> Iterator[Row]:
        sql = f"{_ROW} WHERE position >= %s AND position < %s ORDER BY position LIMIT {_PAGE}"
        while page := self._all(sql, start, 1 << 62 if stop is None else stop):
            yield from (Row(*each) for each in page)
            start = page[-1][0] + 1

    def indexes_of(self, id_prefix: str, limit: int) -> list[int]:
        sql = "SELECT position FROM entries WHERE id >= %s AND id < %s LIMIT %s"
        return [each for (each,) in self._all(sql, id_prefix, id_prefix + "g", limit)]

    def known(self, ids: Collection[str]) -> dict[str, int]:
        return dict(self._all("SELECT id, position FROM entries WHERE id = ANY(%b::text[])", list(ids)))

    def about(self, keys: Collection[str]) -> dict[str, tuple[list[int], int]]:
        sql = """SELECT k, ARRAY(SELECT position FROM about WHERE key = k ORDER BY position),
            coalesce((SELECT count FROM about_counts WHERE key = k), 0) FROM unnest(%b::bytea[]) k"""
        return {key.decode(): (found, count) for key, found, count in self._all(sql, [each.encode() for each in keys])}

    def newest(
        self, kinds: Sequence[str], about: str | None, mentioning: Sequence[str], before: int, limit: int
    ) -> list[int]:
        sql, keys = store.newest_query(kinds, about, mentioning)
        return [each for (each,) in self._all(sql.replace("?", "%s"), before, *(key.encode() for key in keys), limit)]

    def extend(self, additions: Sequence[Addition], checkpoint: str) -> None:
        def columns(rows: Iterable[Sequence[Any]], width: int) -> list[list[Any]]:
            return [list(each) for each in zip(*rows, strict=True)] or [[] for _ in range(width)]

        about = [(key.encode(), each.row.index) for each in additions for key in each.about]
        self._all(
            _EXTEND,
            *columns((structs.astuple(each.row) for each in additions), 6),
            *columns(((slot(level, at), value) for each in additions for level, at, value in each.hashes), 2),
            *columns(about, 2),
            *columns(((key.encode(), each.row.index) for each in additions for key in each.mentions), 2),
            *columns(Counter(key for key, _ in about).items(), 2),
            checkpoint,
        )

    def filed(self, table: str) -> Iterator[tuple[str, int]]:
        sql = f"SELECT key, position FROM {table} WHERE (key, position) > (%s, %s) ORDER BY 1, 2 LIMIT {20 * _PAGE}"
        last: Sequence[Any] = (b"", -(1 << 62))
        while page := self._all(sql, *last):
            yield from ((key.decode(errors="replace"), at) for key, at in page)
            last = page[-1]

    def count(self, table: str) -> int:
        return int(self._value(f"SELECT count(*) FROM {table}"))

    def counts_add_up(self) -> bool:
        return not any(self._all(f"{each} LIMIT 1") for each in store.COUNTS_DIFFER)

    def file_problems(self) -> list[str]:
        return []

    def tokens(self) -> dict[str, str]:
        return dict(self._all("SELECT digest, grant_json FROM tokens"))

    def put_token(self, digest: str, grant: str) -> None:
        self._all(
            "INSERT INTO tokens VALUES (%s, %s) ON CONFLICT (digest) DO UPDATE SET grant_json = excluded.grant_json",
            digest,
            grant,
        )

    def _all(self, sql: str, *arguments: object) -> list[Any]:
        assert self._held.db is not None
        cursor = self._held.db.execute(sql.encode(), arguments or None, binary=True)
        return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

    def _value(self, sql: str) -> Any:
        return self._all(sql)[0][0]

    @contextmanager
    def _begun(self, begin: str) -> Iterator["psycopg.Connection[Any]"]:
        with self._turns, _translated():
            db = self._held.db = self._connection(begin)
            try:
                yield db
                db.execute("COMMIT")
            finally:
                self._held.db = None
                self._release(db)

    def _connection(self, begin: str) -> "psycopg.Connection[Any]":
        """An idle one may have died with the database, which shows only on use."""
        while True:
            try:
                db, fresh = self._idle.pop(), False
            except IndexError:
                db, fresh = psycopg.connect(self._url, autocommit=True, connect_timeout=10), True
            try:
                if fresh:
                    db.execute(_SETTINGS)
                db.execute(begin.encode(), prepare=False)
                return db
            except psycopg.Error:
                died = db.broken
                db.close()
                if fresh or not died:
                    raise

    def _release(self, db: "psycopg.Connection[Any]") -> None:
        try:
            db.rollback()
            self._idle.append(db)
        except psycopg.Error:
            db.close()


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except psycopg.errors.UndefinedTable:
        hint = "put one there with `attest log migrate`, or restore it from a backup"
        raise AttestError("missing-log", "that PostgreSQL database holds no attest log", hint) from None
    except psycopg.ProgrammingError as error:
        # Its message may quote a malformed URL, and with it the password.
        cause = str(error).partition("\n")[0] if error.sqlstate else "its URL cannot be read"
        raise AttestError(
            "log-unavailable", f"cannot use PostgreSQL: {cause}", "check the URL and the role's rights"
        ) from None
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise AttestError(
            "log-unavailable", f"cannot use PostgreSQL: {cause}", "check that it is up, and try again"
        ) from None
