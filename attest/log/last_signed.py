"""The last checkpoint that a log's key signed on this machine. A copy of the log that lacks it must sign nothing.

It is kept beside the keys, since those stay behind when a workspace is copied or restored. It is written after each
commit and is not synced, so a crash leaves it behind the log or unreadable, and never ahead. Neither refuses anything.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from attest.errors import AttestError, IntegrityError
from attest.files import display_path
from attest.log.reader import LogReader
from attest.model.trust.types import TrustedLog
from attest.verify.integrity import open_checkpoint
from attest.wire.checkpoint import Checkpoint
from attest.wording import plural

_MAX_BYTES = 1 << 14


class _Record(Struct, frozen=True):
    """The file's content: a signed checkpoint, and where the log was that it was signed for."""

    checkpoint: str
    place: str


class LastSigned:
    """What the file held when it was read. Only with the `descriptor` of the locked file can it keep anything."""

    def __init__(self, log: TrustedLog, place: str, content: bytes, descriptor: int | None = None) -> None:
        self._log = log
        self._place = place
        self._descriptor = descriptor
        self.content = content

    def check(self, reader: LogReader) -> None:
        """Raises `log-forked` unless the reader's tree begins with the one that was signed last."""
        conflict = self.conflict_with(reader)
        if conflict is None:
            return
        signed, place = conflict
        where = "here" if place == self._place else f"in {place}"
        message = (
            f"{self._place}: this log is a copy or an older backup. Its key last signed "
            f"{plural(signed.size, 'entry', 'entries')} {where}, and it lacks some of them, which may be failures"
        )
        hint = (
            "use the log that has them, or give a copy its own: move its .attest away and run `attest init`. "
            "If they are lost for good, `attest log resume` goes on without them"
        )
        raise AttestError("log-forked", message, hint)

    def conflict_with(self, reader: LogReader) -> tuple[Checkpoint, str] | None:
        """Returns the last signed tree and its place, if the reader's tree does not begin with it."""
        try:
            record = msgspec.json.decode(self.content, type=_Record)
            if record.checkpoint == reader.note:
                return None
            signed = open_checkpoint(record.checkpoint, self._log)
        except (ValueError, IntegrityError):
            # What the key did not sign shows no fork.
            return None
        return None if reader.extends(signed) else (signed, record.place)

    def keep(self, note: str) -> None:
        """Records a checkpoint that is committed. It raises nothing, since the commit stands either way."""
        if self._descriptor is not None:
            content = msgspec.json.encode(_Record(note, self._place))
            with suppress(OSError):
                os.pwrite(self._descriptor, content.ljust(len(self.content)), 0)


class LastSignedFile:
    """Where a log's last signed checkpoint is kept. `place` says where this copy of the log is, for messages."""

    def __init__(self, path: Path | None, log: TrustedLog, place: str) -> None:
        self._path = path
        self._log = log
        self._place = place

    @contextmanager
    def locked(self) -> Iterator[LastSigned]:
        """Opens the file, and keeps every other copy of the log from signing until the block ends."""
        descriptor = None if self._path is None else _open_as_far_as_allowed(self._path)
        if descriptor is None:
            yield LastSigned(self._log, self._place, b"")
            return
        try:
            # Some file systems have no locks. The checkpoint is still worth comparing there.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield LastSigned(self._log, self._place, os.pread(descriptor, _MAX_BYTES, 0), descriptor)
        finally:
            # Closing alone would leave it locked if another thread has forked meanwhile.
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)

    def read(self) -> LastSigned:
        """Returns what the file holds now, to compare with a log that is opened afterwards."""
        with self.locked() as last_signed:
            return LastSigned(self._log, self._place, last_signed.content)

    def check_can_change(self) -> None:
        """Raises `io-error` if the file cannot be written."""
        if self._path is not None and not os.access(self._path, os.W_OK):
            message = f"{display_path(self._path)}: cannot replace the last signed checkpoint"
            raise AttestError("io-error", message, "make that file writable")


def _open_as_far_as_allowed(path: Path) -> int | None:
    """Opens the file to write, or else to read. A key directory may be read-only, or absent with ATTEST_LOG_KEYS."""
    with suppress(OSError):
        return os.open(path, os.O_RDWR)
    with suppress(OSError):
        for directory in reversed([parent for parent in path.parents if not parent.exists()]):
            directory.mkdir(mode=0o700, exist_ok=True)
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    with suppress(OSError):
        return os.open(path, os.O_RDONLY)
    return None
