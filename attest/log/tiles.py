"""The log as static files: C2SP tiles, and beside them envelopes in bundles of the same shape."""

import shutil
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path

import msgspec

from attest import http
from attest.errors import AttestError, IntegrityError
from attest.files import read_file, shown, write_durably
from attest.log.reader import Reader
from attest.model.results.receipt import LoggedEntry
from attest.model.statements.predicates import originals_of
from attest.model.statements.subject import content_ref, short_ref
from attest.snapshots.store import SnapshotStore
from attest.verify.integrity import SignedEntry
from attest.wire import b64, dsse, leaf, merkle, strictjson, tiles
from attest.wire.tiles import HASH_SIZE, HEIGHT, WIDTH

CHECKPOINT = "checkpoint"
ENVELOPES = "envelopes"
ENTRIES = "tile/entries"
MAX_FILE_BYTES = 1 << 30


class Copy:
    """A directory or URL that `write_tiles` filled. Nothing that it gives has been checked."""

    def __init__(self, place: str | Path, fetch: Callable[[str], bytes | None] | None = None) -> None:
        self.place, self._own_fetch = place, fetch
        self.note = (self._fetch(CHECKPOINT, 1 << 20) or b"").decode(errors="replace")
        if not self.note:
            hint = "name the directory, or the URL of it, that `attest log export` wrote"
            raise AttestError("missing-log", f"{place}: no checkpoint is there", hint)
        self.size = 0
        self._tile = lru_cache(maxsize=32)(self._read_tile)
        self._bundles = lru_cache(maxsize=1)(self._read_bundles)
        self.read_hash = lru_cache(maxsize=4096)(self._read_hash)

    def leaves(self, number: int) -> list[bytes]:
        try:
            found = tiles.unbundle(self._file(ENTRIES, number, self.size, WIDTH << 16))
        except ValueError:
            found = []
        if len(found) < tiles.width_of(number, self.size):
            raise IntegrityError("missing-entry", f"the bundle of entries from {number * WIDTH} is cut off")
        return found[: tiles.width_of(number, self.size)]

    def logged(self, index: int, *, with_proof: bool = True) -> LoggedEntry:
        leaves, envelopes = self._bundles(index // WIDTH)
        try:
            envelope = strictjson.decode(envelopes[index % WIDTH], dsse.Envelope)
            verifier = leaf.verifier_in(leaves[index % WIDTH])
        except (ValueError, IndexError):
            raise IntegrityError("missing-entry", f"the envelope of entry {index} is missing or unreadable") from None
        proof = merkle.prove_inclusion(self.read_hash, index, self.size) if with_proof else []
        return LoggedEntry(index, envelope, b64.encode(verifier), [b64.encode(each) for each in proof])

    def original(self, digest: str) -> bytes:
        content = self._fetch(_snapshot_path(digest), MAX_FILE_BYTES)
        if content is None or content_ref(content) != digest:
            raise IntegrityError(
                "bad-snapshot", f"an attestation's original, {short_ref(digest)}, is missing or altered"
            )
        return content

    def _read_bundles(self, number: int) -> tuple[list[bytes], list[bytes]]:
        return self.leaves(number), self._file(ENVELOPES, number, self.size, MAX_FILE_BYTES).split(b"\n")

    def _read_hash(self, level: int, position: int) -> bytes:
        """Tiles hold every eighth level. Those between are computed."""
        if level % HEIGHT:
            return merkle.node_hash(*(self.read_hash(level - 1, 2 * position + side) for side in (0, 1)))
        start = position % WIDTH * HASH_SIZE
        return self._tile(level // HEIGHT, position // WIDTH)[start : start + HASH_SIZE]

    def _read_tile(self, level: int, number: int) -> bytes:
        count = self.size >> (level * HEIGHT)
        content = self._file(f"tile/{level}", number, count, WIDTH * HASH_SIZE)
        if len(content) not in (tiles.width_of(number, count) * HASH_SIZE, WIDTH * HASH_SIZE):
            raise IntegrityError("bad-tree", f"tile {number} of level {level} has the wrong length")
        return content

    def _file(self, folder: str, number: int, count: int, limit: int) -> bytes:
        """A partial file may have given way to the full one since the checkpoint was read."""
        names = dict.fromkeys(tiles.path(folder, number, each) for each in (tiles.width_of(number, count), WIDTH))
        for name in names:
            if (content := self._fetch(name, limit)) is not None:
                return content
        lacks = f"the copy lacks {next(iter(names))}"
        if folder == ENVELOPES:
            raise IntegrityError("incomplete", f"{lacks}; its operator exports envelopes with --envelopes")
        raise IntegrityError("missing-entry", lacks)

    def _fetch(self, name: str, limit: int) -> bytes | None:
        if self._own_fetch is not None:
            return self._own_fetch(name)
        if isinstance(self.place, Path):
            return read_file(self.place / name, "tile", limit) if (self.place / name).is_file() else None
        url = f"{self.place.rstrip('/')}/{name}"
        status, content = http.request(url, limit=max(limit, 1 << 20))
        # Object stores answer 403 for what is not there.
        if status not in (200, 403, 404):
            raise AttestError("unreachable", f"{url}: HTTP {status}", "try again later")
        return content if status == 200 else None


def open_copy(spec: str | Path, cwd: Path) -> Copy:
    return Copy(spec if isinstance(spec, str) and http.is_url(spec) else cwd / spec)


def write_tiles(
    reader: Reader, directory: Path, snapshots: SnapshotStore | None, progress: Callable[[int, int], None]
) -> int:
    """Writes the files that are not there yet, and returns how many. With `snapshots`, envelopes and the
    attestations' originals too. The checkpoint is the caller's to write, once all that it covers is there."""
    size, written = reader.head.size, 0

    def lacking(folder: str, number: int, count: int) -> Path | None:
        path = directory / tiles.path(folder, number, tiles.width_of(number, count))
        return None if path.exists() else path

    def put(path: Path, content: bytes) -> None:
        nonlocal written
        path.parent.mkdir(parents=True, exist_ok=True)
        write_durably(path, content)
        written += 1

    for level in range(-(-size.bit_length() // HEIGHT)):
        count = size >> (level * HEIGHT)
        for number in range(-(-count // WIDTH)):
            if path := lacking(f"tile/{level}", number, count):
                put(path, reader.read_hashes(level * HEIGHT, _places(number, tiles.width_of(number, count))))
    for number in range(-(-size // WIDTH)):
        leaves_path, envelopes_path = lacking(ENTRIES, number, size), snapshots and lacking(ENVELOPES, number, size)
        opened = (
            list(reader.signed(_places(number, tiles.width_of(number, size)))) if leaves_path or envelopes_path else []
        )
        if leaves_path:
            put(leaves_path, tiles.bundle(each.leaf for each in opened))
        if snapshots and envelopes_path:
            for digest in {digest for each in opened for digest in originals_of(each.predicate)}:
                put(directory / _snapshot_path(digest), snapshots.get(digest))
            put(envelopes_path, _envelopes(opened))
        progress(number * WIDTH + tiles.width_of(number, size), size)
    return written


def content_of(reader: Reader, name: str) -> bytes | None:
    """One file of what `write_tiles` would write, at this size or an earlier one."""
    if (parsed := tiles.parse(name)) is None:
        return None
    folder, places = parsed[0], _places(*parsed[1:])
    level = 0 if folder in (ENTRIES, ENVELOPES) else int(folder[-1]) * HEIGHT
    if places.stop > reader.head.size >> level:
        return None
    if folder == ENVELOPES:
        return _envelopes(reader.signed(places))
    return (
        tiles.bundle(each.leaf for each in reader.signed(places))
        if folder == ENTRIES
        else reader.read_hashes(level, places)
    )


def _places(number: int, width: int) -> range:
    return range(number * WIDTH, number * WIDTH + width)


def _envelopes(entries: Iterable[SignedEntry]) -> bytes:
    return b"".join(msgspec.json.encode(each.envelope) + b"\n" for each in entries)


def prune_partials(directory: Path) -> None:
    """Those of tiles that are full by now."""
    for folder in ("tile", ENVELOPES):
        for partials in list((directory / folder).rglob("*.p")):
            if partials.with_suffix("").is_file():
                shutil.rmtree(partials)


def check_empty_or_copy(directory: Path) -> None:
    own = (CHECKPOINT, "tile", ENVELOPES, "snapshots")
    if directory.exists() and not directory.is_dir():
        raise AttestError("bad-usage", f"{shown(directory)} is not a directory", "name one for the tiles")
    if not (directory / CHECKPOINT).exists() and any((directory / each).exists() for each in own):
        hint = "delete them, or name an empty directory"
        raise AttestError("bad-usage", f"{shown(directory)} holds tiles, and no checkpoint that says whose", hint)


def _snapshot_path(digest: str) -> str:
    return f"snapshots/{digest.replace(':', '/')}"
