"""Checks a whole log from its envelopes alone, trusting none of its stored hashes or indexes."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, combinations, islice

from msgspec import Struct

from attest.errors import IntegrityError
from attest.log.examining import Examined, examined
from attest.log.rebuilt import RebuiltIndex
from attest.log.store import Row, Store, lacking_hash
from attest.log.tiles import Copy
from attest.model.results.verdict import Problem
from attest.model.statements.predicates import Seal
from attest.model.statements.subject import short, short_ref
from attest.model.trust.types import Trust, TrustedLog
from attest.snapshots.store import SnapshotStore
from attest.verify.closure import Links, closure_hash
from attest.verify.integrity import check_complete, check_seal, open_checkpoint
from attest.wire import merkle, tiles
from attest.wire.checkpoint import Checkpoint, both
from attest.wording import some_of

MAX_PROBLEMS = 100
_PAGE_BYTES = 512 << 10
# Finding which entry a seal left out takes time quadratic in the closure's size.
_LARGEST_SEARCH = 2000

Progress = Callable[[int, int], None]
# Gives the progress of one stage, by what that has done.
Stages = Callable[[str], Progress]


class AuditReport(Struct, frozen=True):
    """`seals` is None where only the tree was checked. `since` is the size that the log was shown to extend.
    `encrypted` snapshots are there, and could not be opened."""

    ok: bool
    origin: str
    size: int
    seals: int | None
    snapshots: int
    encrypted: int
    erased: int
    problems: list[Problem]
    checkpoint: str
    since: int | None


def audit(store: Store, log: TrustedLog, snapshots: SnapshotStore, stages: Stages, since: str | None) -> AuditReport:
    with store.transaction(), RebuiltIndex() as rebuilt:
        auditor = _StoreAuditor(log, store.head()[1], since, rebuilt)
        auditor.run(store, snapshots, stages)
    return auditor.report()


def audit_copy(
    copy: Copy, log: TrustedLog, trust: Trust, stages: Stages, since: str | None, *, tree_only: bool
) -> AuditReport:
    with RebuiltIndex() as rebuilt:
        auditor = _CopyAuditor(log, copy.note, since, rebuilt)
        if auditor.head is not None:
            with auditor.noting():
                open_checkpoint(copy.note, log, trust.witnesses, trust.quorum)
            with auditor.noting():
                auditor.run(copy, auditor.head, stages, tree_only)
    return auditor.report(tree_only=tree_only)


class _Auditor:
    def __init__(self, log: TrustedLog, note: str, since: str | None, rebuilt: RebuiltIndex) -> None:
        self.log = log
        self.note = note
        self.since = since
        self.rebuilt = rebuilt
        self.problems: list[Problem] = []
        self.counts: Counter[str] = Counter()
        # Dropped at the first entry that cannot be read: later hashes could only repeat that news.
        self.frontier: merkle.Frontier | None = merkle.Frontier()
        self.head: Checkpoint | None = None
        self.older: Checkpoint | None = None
        self.root_at_older = merkle.EMPTY_ROOT
        with self.noting("the checkpoint: "):
            self.head = open_checkpoint(note, log)
        with self.noting("the checkpoint to compare with: "):
            self.older = None if since is None else open_checkpoint(since, log)

    @contextmanager
    def noting(self, place: str = "") -> Iterator[None]:
        try:
            yield
        except IntegrityError as error:
            self.problems.append(Problem(error.code, place + error.message))

    def report(self, *, tree_only: bool = False) -> AuditReport:
        return AuditReport(
            ok=not self.problems,
            origin=self.log.origin,
            size=self.head.size if self.head else 0,
            seals=None if tree_only else self.counts["seals"],
            snapshots=self.counts["snapshots"],
            encrypted=self.counts["encrypted"],
            erased=self.counts["erased"],
            problems=self.problems[:MAX_PROBLEMS],
            checkpoint=self.note,
            since=self.older.size if self.older and not self.problems else None,
        )

    def check_tree(self, at: int, leaf_hash: bytes, read_hash: merkle.ReadHash, every: int) -> None:
        """`every` says which levels of the tree are stored."""
        completed = self.frontier.push(leaf_hash) if self.frontier else [(0, at, leaf_hash)]
        if self.frontier and self.older and self.frontier.size == self.older.size:
            self.root_at_older = self.frontier.root()
        self.counts["hashes"] += len(completed)
        try:
            for level, position, expected in completed[::every]:
                if read_hash(level, position) != expected:
                    if level == 0:
                        self.frontier = None
                    raise IntegrityError("bad-tree", f"the tree's hash at level {level} does not match it")
        except IntegrityError as error:
            self.problems.append(Problem(error.code, f"entry {at}: {error.message}"))

    def check_seals(self, progress: Progress) -> None:
        size = self.head.size if self.head else 0
        self.rebuilt.sort_for_closures()
        for at, seal_id, said in self.rebuilt.seals():
            if len(self.problems) >= MAX_PROBLEMS:
                return
            self.counts["seals"] += 1
            progress(at, size)
            with self.noting(f"entry {at}: "):
                seal = check_seal(at, said, self.log)
                due = self.rebuilt.closure(seal.roots, at)
                try:
                    check_complete(seal, due)
                except IntegrityError as error:
                    raise IntegrityError("bad-seal", f"seal {short(seal_id)} {_flaw(seal, due, error)}") from None
        progress(size, size)

    def check_roots(self) -> None:
        head, frontier, older = self.head, self.frontier, self.older
        if head and frontier and (frontier.size, frontier.root()) != (head.size, head.root):
            self.problems.append(Problem("bad-tree", "the entries do not give the checkpoint's size and root"))
        if head and older and (older.size > head.size or (frontier and self.root_at_older != older.root)):
            what = "is shorter than" if older.size > head.size else "does not begin with"
            message = f"the log {what} the tree of size {older.size} that it once signed.\n"
            self.problems.append(Problem("inconsistent", message + both(self.since or "", self.note)))


class _StoreAuditor(_Auditor):
    def run(self, store: Store, snapshots: SnapshotStore, stages: Stages) -> None:
        def read_hash(level: int, position: int) -> bytes:
            try:
                return hashes[level, position]
            except KeyError:
                raise lacking_hash(level, position) from None

        size, expected, progress = store.size(), 0, stages("checked entries")
        for page in examined(_pages(store.rows())):
            ends = (each.index for each in page)
            hashes = store.hashes([(up, at >> up) for at in ends for up in range((~at & (at + 1)).bit_length())])
            for entry in page:
                if entry.index != expected:
                    self.note_missing(expected, entry.index)
                expected = entry.index + 1
                if entry.problem is not None:
                    self.problems.append(Problem(entry.problem.code, f"entry {entry.index}: {entry.problem.message}"))
                if entry.leaf_hash:
                    self.check_tree(entry.index, entry.leaf_hash, read_hash, 1)
                else:
                    self.frontier = None
            self.rebuilt.add(page)
            progress(expected, size)
            if len(self.problems) >= MAX_PROBLEMS:
                return
        if self.head is not None and expected < self.head.size:
            self.note_missing(expected, self.head.size)
        with ThreadPoolExecutor(1) as aside:
            of_the_file = aside.submit(store.file_problems)
            self.check_seals(stages("checked seals up to entry"))
            self.check_snapshots(snapshots, stages("checked snapshots"))
            self.check_roots()
            self.check_totals(store)
            self.problems += [Problem("damaged-log", each) for each in of_the_file.result()]

    def note_missing(self, first: int, up_to: int) -> None:
        which = f"entry {first} is" if first >= up_to - 1 else f"entries {first} to {up_to - 1} are"
        self.problems.append(Problem("missing-entry", f"{which} missing from the log"))
        self.frontier = None

    def check_snapshots(self, snapshots: SnapshotStore, progress: Progress) -> None:
        total = self.rebuilt.count_snapshots()
        for done, (digest, at, is_erased) in enumerate(self.rebuilt.snapshots(), start=1):
            progress(done, total)
            if len(self.problems) >= MAX_PROBLEMS:
                return
            with self.noting(f"entry {at}: "):
                if is_erased and snapshots.stored(digest) is not None:
                    raise IntegrityError("not-erased", f"{short_ref(digest)} is still stored: erase it again")
                self.counts["erased" if is_erased else "snapshots" if snapshots.check(digest) else "encrypted"] += 1

    def check_totals(self, store: Store) -> None:
        for table in ("about", "mentions") if not self.problems else ():
            for key, at, is_lacking in self.rebuilt.differences(table, store.filed(table), MAX_PROBLEMS):
                what = f"entry {at}: it cannot be found" if is_lacking else f"the table {table} wrongly has entry {at}"
                self.problems.append(Problem("bad-index", f"{what} under {key}"))
        if not self.problems and (extra := store.count("hashes") - self.counts["hashes"]):
            self.problems.append(Problem("bad-index", f"the table hashes has {extra} rows that no entry explains"))
        if not self.problems and store.count("entries") != store.size():
            self.problems.append(Problem("bad-index", "the table entries has rows outside the log"))
        if not self.problems and not store.counts_add_up():
            self.problems.append(Problem("bad-index", "the table about_counts does not match the entries"))


class _CopyAuditor(_Auditor):
    def run(self, copy: Copy, head: Checkpoint, stages: Stages, tree_only: bool) -> None:
        """A file that is missing ends it, since nothing after that could be checked."""
        copy.size = head.size
        numbers = range(-(-head.size // tiles.WIDTH))
        pages = ([copy.logged(at, with_proof=False) for at in _places(number, head.size)] for number in numbers)
        opened, progress = examined(pages), stages("checked entries")
        for number in numbers:
            leaf_hashes = list(map(merkle.leaf_hash, copy.leaves(number)))
            for at, leaf_hash in enumerate(leaf_hashes, start=number * tiles.WIDTH):
                self.check_tree(at, leaf_hash, copy.read_hash, tiles.HEIGHT)
            if not tree_only:
                self.check_envelopes(next(opened), leaf_hashes)
            progress(_places(number, head.size).stop, head.size)
            if len(self.problems) >= MAX_PROBLEMS:
                return
        self.check_seals(stages("checked seals up to entry"))
        for digest, at in self.rebuilt.originals():
            self.counts["snapshots"] += 1
            with self.noting(f"entry {at}: "):
                copy.original(digest)
        self.check_roots()

    def check_envelopes(self, page: list[Examined], leaf_hashes: list[bytes]) -> None:
        stranger = Problem("not-included", "its envelope is not the one that was logged")
        for entry, leaf_hash in zip(page, leaf_hashes, strict=True):
            if problem := entry.problem or (stranger if entry.leaf_hash != leaf_hash else None):
                self.problems.append(Problem(problem.code, f"entry {entry.index}: {problem.message}"))
        self.rebuilt.add([each for each, due in zip(page, leaf_hashes, strict=True) if each.leaf_hash == due])


def _places(number: int, size: int) -> range:
    return range(number * tiles.WIDTH, min(size, (number + 1) * tiles.WIDTH))


def _pages(rows: Iterator[Row]) -> Iterator[list[Row]]:
    page, size = [], 0
    for row in rows:
        page.append(row)
        size += len(row.payload)
        if size > _PAGE_BYTES:
            yield page
            page, size = [], 0
    if page:
        yield page


def _flaw(seal: Seal, due: list[Links], error: IntegrityError) -> str:
    """A seal has only a count and a hash, so what it left out is found by trying."""
    missing = len(due) - seal.count
    if missing > 0 and len(due) <= _LARGEST_SEARCH:
        runs = (tuple(range(n, n + missing)) for n in range(seal.count + 1))
        for omitted in chain(runs, islice(combinations(range(len(due)), missing), _LARGEST_SEARCH)):
            if closure_hash(each for n, each in enumerate(due) if n not in omitted) == seal.hash:
                return "leaves out " + some_of([f"entry {due[n].index} ({short(due[n].id)})" for n in omitted])
    return f"does not match the log: {error.message}"
