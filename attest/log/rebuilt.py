"""An index made anew from envelopes, in a temporary database so that memory stays flat."""

import sqlite3
from collections.abc import Iterable

import msgspec

from attest.model.predicates import AnyPredicate
from attest.model.subject import Subject
from attest.verify.closure import Links, closure, links_of, refs_of


class RebuiltIndex:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(
            """CREATE TABLE links (id TEXT PRIMARY KEY, links BLOB) WITHOUT ROWID;
            CREATE TABLE about (ref TEXT, id TEXT, PRIMARY KEY (ref, id)) WITHOUT ROWID;
            CREATE TABLE due (tbl TEXT, key TEXT, position INTEGER);
            CREATE TABLE seen (name TEXT PRIMARY KEY) WITHOUT ROWID;"""
        )

    def close(self) -> None:
        self._db.close()

    def add(self, at: int, entry_id: str, subjects: list[Subject], predicate: AnyPredicate) -> None:
        links = msgspec.msgpack.encode(links_of(at, entry_id, predicate))
        self._db.execute("INSERT OR IGNORE INTO links VALUES (?, ?)", (entry_id, links))
        rows = [(ref, entry_id) for ref in refs_of(subjects, predicate)]
        self._db.executemany("INSERT OR IGNORE INTO about VALUES (?, ?)", rows)

    def expect(self, at: int, about: Iterable[str], mentions: Iterable[str]) -> None:
        rows = [*(("about", key, at) for key in about), *(("mentions", key, at) for key in mentions)]
        self._db.executemany("INSERT INTO due VALUES (?, ?, ?)", rows)

    def differences(self, table: str, filed: Iterable[tuple[str, int]], limit: int) -> list[tuple[str, int, bool]]:
        """Where a store's index is not what the entries give: (key, index, whether the store lacks it)."""
        self._db.executescript("DROP TABLE IF EXISTS filed; CREATE TABLE filed (key, position)")
        self._db.executemany("INSERT INTO filed VALUES (?, ?)", filed)
        rows = "SELECT key, position, 1 AS side FROM due WHERE tbl = ? UNION ALL SELECT key, position, -1 FROM filed"
        sql = f"SELECT key, position, sum(side) > 0 FROM ({rows}) GROUP BY 1, 2 HAVING sum(side) LIMIT ?"
        return self._db.execute(sql, (table, limit)).fetchall()

    def closure(self, roots: Iterable[str]) -> list[Links]:
        return closure(roots, self._about, self._by_id)

    def first_sight(self, name: str) -> bool:
        return self._db.execute("INSERT OR IGNORE INTO seen VALUES (?)", (name,)).rowcount == 1

    def _about(self, ref: str) -> list[Links]:
        rows = self._db.execute("SELECT links FROM about JOIN links USING (id) WHERE ref = ?", (ref,))
        return [msgspec.msgpack.decode(links, type=Links) for (links,) in rows]

    def _by_id(self, entry_id: str) -> Links | None:
        row = self._db.execute("SELECT links FROM links WHERE id = ?", (entry_id,)).fetchone()
        return msgspec.msgpack.decode(row[0], type=Links) if row else None
