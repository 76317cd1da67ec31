"""Both sides of C2SP tlog-witness: a witness that cosigns only a log that has grown, and the log that asks it."""

import hashlib
import re
import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import Struct

from attest import http
from attest.errors import AttestError, IntegrityError
from attest.log.log import AnyLog
from attest.model.trust.types import TrustedLog
from attest.verify.integrity import open_checkpoint
from attest.wire import b64, merkle, note
from attest.wire.checkpoint import Checkpoint, both
from attest.wire.note import NoteKey

MAX_REQUEST_BYTES = 64 << 10
MAX_PROOF = 63
FORMAT_VERSION = 1
_ROUNDS = 5


class Response(Struct, frozen=True):
    status: int
    body: str
    media_type: str = "text/plain; charset=utf-8"


class Witness:
    """Its memory is one checkpoint for each log, and every checkpoint that conflicted with that."""

    def __init__(
        self, name: str, key: Ed25519PrivateKey, logs: Mapping[str, NoteKey], state: Path, alarm: Callable[[str], None]
    ) -> None:
        self._name, self._key, self._logs, self._state, self._alarm = name, key, logs, state, alarm
        self.public = note.cosigner_key(name, key)
        with closing(self._connect()) as db:
            if db.execute("PRAGMA user_version").fetchone()[0] != FORMAT_VERSION:
                raise AttestError("newer-format", f"{state} is of another format", "upgrade attest")

    @staticmethod
    def create_state(path: Path) -> None:
        with closing(sqlite3.connect(path)) as db:
            db.executescript(
                f"""BEGIN; PRAGMA user_version = {FORMAT_VERSION};
                CREATE TABLE IF NOT EXISTS latest (origin_hash TEXT PRIMARY KEY, note TEXT NOT NULL);
                CREATE TABLE IF NOT EXISTS conflicts (held TEXT, offered TEXT, UNIQUE (held, offered)); COMMIT;"""
            )

    def checkpoint(self, origin_hash: str) -> Response:
        with closing(self._connect()) as db:
            held = _latest(db, origin_hash)
        return Response(200, held) if held else Response(404, "no checkpoint of that log\n")

    def add_checkpoint(self, request: bytes) -> Response:
        try:
            old, proof, offered = _parse_request(request)
            origin = offered.partition("\n")[0]
            if origin not in self._logs:
                return Response(404, "unknown log\n")
            try:
                text = note.open_note(offered, [self._logs[origin]]).text
            except IntegrityError as error:
                return Response(403, f"{error.message}\n")
            new = Checkpoint.parse(text)
        except (ValueError, IntegrityError):
            return Response(400, "malformed request\n")
        if old > new.size:
            return Response(400, "the old size exceeds the checkpoint's\n")
        # Compared and stored in one transaction, and durable before the signature leaves.
        with closing(self._connect()) as db, db:
            db.execute("BEGIN IMMEDIATE")
            held = _latest(db, hash_of(origin))
            before = _parsed(held) if held else Checkpoint(origin, 0, merkle.EMPTY_ROOT)
            if old != before.size:
                return Response(409, f"{before.size}\n", "text/x.tlog.size")
            if not _extends(before, new, proof):
                if held and db.execute("INSERT OR IGNORE INTO conflicts VALUES (?, ?)", (held, offered)).rowcount:
                    self._alarm(f"refused a checkpoint that is not shown to extend the last.\n{both(held, offered)}")
                return Response(422, "the checkpoint does not extend the last one\n")
            cosignature = note.cosign(text, self._name, self._key, int(time.time()))
            signed = f"{text}\n{note.lines_of(self._logs[origin], offered[len(text) + 1 :])}{cosignature}"
            db.execute("INSERT OR REPLACE INTO latest VALUES (?, ?)", (hash_of(origin), signed))
        return Response(200, cosignature)

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(f"{self._state.absolute().as_uri()}?mode=rw", uri=True, timeout=30, isolation_level=None)
        db.execute("PRAGMA synchronous = EXTRA")
        return db


class _Overtaken(Exception):
    """Another process has meanwhile shown the witness a larger tree of this same log."""


def cosigned_checkpoint(log: AnyLog, witnesses: Mapping[NoteKey, str | None], notify: Callable[[str], None]) -> str:
    """The log's checkpoint, with the cosignature of each witness that gives one. Raises if one knows of a fork."""
    for _ in range(_ROUNDS):
        with log.read() as reader:
            signed, head = reader.note, reader.head
        lines = []
        try:
            for key, url in witnesses.items():
                try:
                    lines += [_ask(log, signed, head, key, url.rstrip("/"))] if url else []
                except IntegrityError:
                    raise
                except AttestError as error:
                    notify(f"the witness {key.name} did not cosign: {error.message}")
        except _Overtaken:
            continue
        return signed + "".join(lines)
    raise AttestError("log-busy", "the log grows faster than its witnesses answer", "try again")


def hash_of(origin: str) -> str:
    return hashlib.sha256(origin.encode()).hexdigest()


def _ask(log: AnyLog, signed: str, head: Checkpoint, key: NoteKey, url: str) -> str:
    old = 0
    for _ in range(_ROUNDS):
        with log.read(signed) as reader:
            proof = reader.consistency(old)
        lines = [f"old {old}", *map(b64.encode, proof), "", signed]
        status, content = http.request(f"{url}/add-checkpoint", "\n".join(lines).encode())
        answer = content.decode(errors="replace")
        if status == 200:
            return _checked_line(signed, head, key, answer)
        theirs = int(answer) if status == 409 and re.fullmatch(r"[0-9]{1,18}\n", answer) else None
        if theirs is not None and old != theirs <= head.size:
            old = theirs
        elif status in (409, 422):
            raise _explained(log, log.identity, signed, key, url)
        else:
            raise AttestError("unreachable", f"HTTP {status}: {answer.strip()[:200]}")
    raise _Overtaken


def _checked_line(signed: str, head: Checkpoint, key: NoteKey, answer: str) -> str:
    try:
        line = note.lines_of(key, answer)
        note.open_note(signed + line, [key])
    except IntegrityError:
        raise AttestError(
            "unreachable", f"its answer is no cosignature of size {head.size} by the key that you trust"
        ) from None
    return line


def _explained(log: AnyLog, identity: TrustedLog, signed: str, key: NoteKey, url: str) -> Exception:
    """A refusal counts even if the witness cannot show why, since the quorum is then not met."""
    _, content = http.request(f"{url}/{hash_of(identity.origin)}/checkpoint")
    theirs = content.decode(errors="replace")
    try:
        held = open_checkpoint(theirs, identity)
    except IntegrityError:
        return AttestError("unreachable", "it refuses this checkpoint as a fork or a rollback, and shows no other")
    with log.read() as reader:
        if reader.holds(held):
            return _Overtaken()
        how = "was it restored from a backup?" if held.size > reader.head.size else "it has forked."
    message = f"the witness {key.name} holds a checkpoint that this log does not extend: {how}\n{both(theirs, signed)}"
    return IntegrityError("inconsistent", message, "find the log that the witness saw; this one must not go on")


def _parse_request(request: bytes) -> tuple[int, list[bytes], str]:
    header, blank, offered = request.decode().partition("\n\n")
    first, *proof = header.split("\n")
    old = re.fullmatch(r"old (0|[1-9][0-9]{0,18})", first)
    if not (old and blank) or len(proof) > MAX_PROOF:
        raise ValueError("malformed request")
    return int(old[1]), [b64.decode(each) for each in proof], offered


def _extends(before: Checkpoint, new: Checkpoint, proof: list[bytes]) -> bool:
    if before.size == 0:
        return not proof and (new.size > 0 or new.root == merkle.EMPTY_ROOT)
    try:
        merkle.check_consistency(before.size, before.root, new.size, new.root, proof)
    except IntegrityError:
        return False
    return True


def _latest(db: sqlite3.Connection, origin_hash: str) -> str | None:
    row = db.execute("SELECT note FROM latest WHERE origin_hash = ?", (origin_hash,)).fetchone()
    return str(row[0]) if row else None


def _parsed(signed: str) -> Checkpoint:
    return Checkpoint.parse(signed.rpartition("\n\n")[0] + "\n")
