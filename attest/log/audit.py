"""Checks a whole log from its envelopes alone, trusting none of its stored hashes or indexes."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import msgspec
from msgspec import Struct

from attest.errors import IntegrityError
from attest.log import index
from attest.log.sqlite import Row, SqliteStore
from attest.model.predicates import Decision, Evidence, Seal
from attest.model.statement import PAYLOAD_TYPE
from attest.model.subject import short
from attest.model.trust import TrustedLog
from attest.model.verdict import Problem
from attest.snapshots.store import SnapshotStore
from attest.verify.closure import Links, can_be_sealed, closure, closure_hash, links_of
from attest.verify.integrity import SignedEntry, check_complete, check_seal, open_checkpoint, open_signed
from attest.wire import dsse, merkle
from attest.wire.checkpoint import Checkpoint

MAX_PROBLEMS = 100
# Finding which entry a seal left out takes time quadratic in the closure's size.
_LARGEST_SEARCH = 2000


class AuditReport(Struct, frozen=True):
    ok: bool
    origin: str
    size: int
    seals: int
    snapshots: int
    problems: list[Problem]


def audit(
    store: SqliteStore, log: TrustedLog, snapshots: SnapshotStore, progress: Callable[[int, int], None]
) -> AuditReport:
    with store.transaction(), closing(_Rebuilt()) as rebuilt:
        auditor = _Auditor(store, log, snapshots, rebuilt)
        size = store.size()
        for row in store.rows():
            auditor.check_row(row)
            progress(row.index + 1, size)
            if len(auditor.problems) >= MAX_PROBLEMS:
                break
        else:
            auditor.check_totals()
    problems, counts = auditor.problems[:MAX_PROBLEMS], auditor.counts
    return AuditReport(not problems, log.origin, size, counts["seals"], counts["snapshots"], problems)


class _Rebuilt:
    """The audit's own index, in a temporary database so that memory stays flat."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(
            """CREATE TABLE links (id TEXT PRIMARY KEY, links BLOB) WITHOUT ROWID;
            CREATE TABLE about (ref TEXT, id TEXT, PRIMARY KEY (ref, id)) WITHOUT ROWID;
            CREATE TABLE seen (name TEXT PRIMARY KEY) WITHOUT ROWID;"""
        )

    def close(self) -> None:
        self._db.close()

    def add(self, at: int, entry: SignedEntry) -> None:
        links = msgspec.msgpack.encode(links_of(at, entry.id, entry.predicate))
        self._db.execute("INSERT OR IGNORE INTO links VALUES (?, ?)", (entry.id, links))
        self._db.executemany("INSERT OR IGNORE INTO about VALUES (?, ?)", [(s.ref, entry.id) for s in entry.subjects])

    def about(self, ref: str) -> list[Links]:
        rows = self._db.execute("SELECT links FROM about JOIN links USING (id) WHERE ref = ?", (ref,))
        return [msgspec.msgpack.decode(links, type=Links) for (links,) in rows]

    def by_id(self, entry_id: str) -> Links | None:
        row = self._db.execute("SELECT links FROM links WHERE id = ?", (entry_id,)).fetchone()
        return msgspec.msgpack.decode(row[0], type=Links) if row else None

    def first_sight(self, name: str) -> bool:
        return self._db.execute("INSERT OR IGNORE INTO seen VALUES (?)", (name,)).rowcount == 1


class _Auditor:
    def __init__(self, store: SqliteStore, log: TrustedLog, snapshots: SnapshotStore, rebuilt: _Rebuilt) -> None:
        self.store = store
        self.log = log
        self.snapshots = snapshots
        self.rebuilt = rebuilt
        self.problems: list[Problem] = []
        self.counts: Counter[str] = Counter()
        self.next_index = 0
        # Dropped at the first entry that cannot be read: later hashes could only repeat that news.
        self.frontier: merkle.Frontier | None = merkle.Frontier()
        self.head: Checkpoint | None = None
        with self.noting():
            self.head = open_checkpoint(store.head()[1], log)

    @contextmanager
    def noting(self, place: str = "") -> Iterator[None]:
        try:
            yield
        except IntegrityError as error:
            self.problems.append(Problem(error.code, place + error.message))

    def check_row(self, row: Row) -> None:
        if row.index != self.next_index:
            self.note_missing(row.index)
        self.next_index = row.index + 1
        entry, place = None, f"entry {row.index}: "
        with self.noting(place):
            entry = open_signed(dsse.wrap(PAYLOAD_TYPE, row.payload, row.signature), row.verifier)
        if entry is None:
            self.frontier = None
            return
        for check in (self.check_tree, self.check_filing, self.check_snapshots, self.check_sealing):
            with self.noting(place):
                check(row, entry)

    def note_missing(self, up_to: int) -> None:
        first, last = self.next_index, up_to - 1
        which = f"entry {first} is" if first >= last else f"entries {first} to {last} are"
        self.problems.append(Problem("missing-entry", f"{which} missing from the log"))
        self.frontier = None

    def check_tree(self, row: Row, entry: SignedEntry) -> None:
        completed = self.frontier.push(entry.leaf_hash) if self.frontier else [(0, row.index, entry.leaf_hash)]
        self.counts["hashes"] += len(completed)
        for level, position, expected in completed:
            if self.store.read_hash(level, position) != expected:
                if level == 0:
                    self.frontier = None
                raise IntegrityError("bad-tree", f"the tree's hash at level {level} does not match it")

    def check_filing(self, row: Row, entry: SignedEntry) -> None:
        keys = {"about": index.about_keys(entry), "mentions": index.mention_keys(entry)}
        self.counts.update({table: len(each) for table, each in keys.items()})
        if (row.id, row.kind) != (entry.id, entry.predicate.kind):
            raise IntegrityError("bad-index", "it is filed under another id or kind")
        for table, each in keys.items():
            for key in each:
                if not self.store.is_indexed(table, key, row.index):
                    raise IntegrityError("bad-index", f"it cannot be found under {key}")

    def check_snapshots(self, _: Row, entry: SignedEntry) -> None:
        digests = []
        if isinstance(entry.predicate, Evidence):
            digests = [snapshot.digest for snapshot in entry.predicate.snapshots]
        elif isinstance(entry.predicate, Decision):
            digests = [entry.predicate.question.contract, entry.predicate.trust]
        for digest in filter(self.rebuilt.first_sight, digests):
            self.counts["snapshots"] += 1
            self.snapshots.check(digest)

    def check_sealing(self, row: Row, entry: SignedEntry) -> None:
        """The rebuilt index holds exactly the entries before this one, which is what a seal here covers."""
        if can_be_sealed(entry.predicate):
            self.rebuilt.add(row.index, entry)
        elif isinstance(entry.predicate, Seal):
            self.counts["seals"] += 1
            seal = check_seal(row.index, entry.predicate, self.log)
            due = closure(seal.roots, self.rebuilt.about, self.rebuilt.by_id)
            try:
                check_complete(seal, due)
            except IntegrityError as error:
                raise IntegrityError("bad-seal", f"seal {short(entry.id)} {_flaw(seal, due, error)}") from None

    def check_totals(self) -> None:
        if self.head is not None and self.next_index < self.head.size:
            self.note_missing(self.head.size)
        if (
            self.head
            and self.frontier
            and (self.frontier.size, self.frontier.root()) != (self.head.size, self.head.root)
        ):
            self.problems.append(Problem("bad-tree", "the entries do not give the checkpoint's size and root"))
        for table in ("hashes", "about", "mentions") if not self.problems else ():
            if extra := self.store.count(table) - self.counts[table]:
                self.problems.append(Problem("bad-index", f"the table {table} has {extra} rows that no entry explains"))
        if not self.problems and not self.store.counts_add_up():
            self.problems.append(Problem("bad-index", "the table about_counts does not match the entries"))
        self.problems += [Problem("damaged-log", each) for each in self.store.file_problems()]


def _flaw(seal: Seal, due: list[Links], error: IntegrityError) -> str:
    if len(due) == seal.count + 1 <= _LARGEST_SEARCH:
        for n, omitted in enumerate(due):
            if closure_hash(due[:n] + due[n + 1 :]) == seal.hash:
                return f"leaves out entry {omitted.index} ({short(omitted.id)})"
    return f"does not match the log: {error.message}"
