"""What a log needs of its database. A store keeps and finds rows; it checks and signs nothing."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import permutations
from typing import Protocol

from msgspec import Struct

from attest.errors import IntegrityError

FORMAT_VERSION = 1
RESTORE_HINT = "restore it from a backup; attest never starts a log again in its place"
TABLES = {
    "entries": ("position", "id", "kind", "payload", "signature", "verifier"),
    "hashes": ("slot", "hash"),
    "about": ("key", "position"),
    "about_counts": ("key", "count"),
    "mentions": ("key", "position"),
    "tokens": ("digest", "grant_json"),
}

Node = tuple[int, int]


class Row(Struct, frozen=True):
    index: int
    id: str
    kind: str
    payload: bytes
    signature: bytes
    verifier: bytes


class Addition(Struct, frozen=True):
    """A row, the tree's nodes that it completes as (level, position, hash), and its keys in the two indexes."""

    row: Row
    hashes: list[tuple[int, int, bytes]]
    about: Collection[str]
    mentions: Collection[str]


class Store(Protocol):
    """Every method but `close` runs inside `transaction`."""

    def close(self) -> None: ...

    def transaction(self, *, write: bool = False) -> AbstractContextManager[None]:
        """Readers see one moment of the log. Writers exclude each other from the start, across processes."""

    def head(self) -> tuple[str, str]:
        """The origin and the signed checkpoint."""

    def snapshots_place(self) -> str | None:
        """Where its snapshots were put, if that is not beside it."""

    def size(self) -> int: ...

    def hashes(self, nodes: Collection[Node]) -> dict[Node, bytes]:
        """Those that it has."""

    def rows_at(self, indexes: Collection[int]) -> dict[int, Row]: ...

    def rows(self, start: int = 0, stop: int | None = None) -> Iterator[Row]: ...

    def indexes_of(self, id_prefix: str, limit: int) -> list[int]: ...

    def known(self, ids: Collection[str]) -> dict[str, int]: ...

    def about(self, keys: Collection[str]) -> dict[str, tuple[list[int], int]]:
        """For each key that has any, its indexes in order, and how many a separate table says that there are."""

    def newest(
        self, kinds: Sequence[str], about: str | None, mentioning: Sequence[str], before: int, limit: int
    ) -> list[int]: ...

    def extend(self, additions: Sequence[Addition], checkpoint: str) -> None: ...

    def filed(self, table: str) -> Iterable[tuple[str, int]]:
        """Every (key, index) of `about` or `mentions`, in order."""

    def count(self, table: str) -> int: ...

    def counts_add_up(self) -> bool: ...

    def file_problems(self) -> list[str]:
        """Needs no transaction, so another thread can ask meanwhile."""

    def tokens(self) -> dict[str, str]: ...

    def put_token(self, digest: str, grant: str) -> None: ...


def slot(level: int, position: int) -> int:
    """A node's place in an in-order walk of the tree, which keeps new hashes near the end of the table."""
    return ((2 * position + 1) << level) - 1


def lacking_hash(level: int, position: int) -> IntegrityError:
    return IntegrityError("bad-tree", f"the tree lacks a hash at level {level} over entry {position << level}")


def newest_query(kinds: Sequence[str], about: str | None, mentioning: Sequence[str]) -> tuple[str, list[str]]:
    """Its parameters are `before`, the keys that it returns, and the limit. The first key should be the rarest."""
    keys = [*([("about", about)] if about else []), *(("mentions", each) for each in mentioning)]
    tables = [*(f"{table} t{n}" for n, (table, _) in enumerate(keys)), f"entries t{len(keys)}"]
    # Spelled out, so that the partial index of verdicts can be used.
    names = ", ".join(f"'{each}'" for each in kinds if each.isalpha())
    where = [
        f"kind = {names}" if len(kinds) == 1 else f"kind IN ({names})",
        *(f"t{n}.key = ?" for n in range(len(keys))),
    ]
    where += [f"t{n}.position = t0.position" for n in range(1, len(tables))]
    sql = f"SELECT t0.position FROM {' CROSS JOIN '.join(tables)} WHERE t0.position < ? AND {' AND '.join(where)}"
    return f"{sql} ORDER BY t0.position DESC LIMIT ?", [key for _, key in keys]


COUNTS_DIFFER = tuple(
    f"{one} EXCEPT {other}"
    for one, other in permutations(
        ("SELECT key, count(*) FROM about GROUP BY key", "SELECT key, count FROM about_counts")
    )
)
