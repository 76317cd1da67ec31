"""The newest checkpoint that a workspace has seen of a server's log."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from attest.files import write_durably

_NONE_YET = b" " * 512


class SeenFile:
    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> str | None:
        with suppress(FileNotFoundError), self._locked(fcntl.LOCK_SH) as descriptor:
            return self.text(descriptor)
        return None

    @contextmanager
    def changing(self) -> Iterator[int]:
        """No other thread or process reads or changes it meanwhile."""
        if not os.path.exists(self.path):
            self.path.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError):
                write_durably(self.path, _NONE_YET, replace=False)
        with self._locked(fcntl.LOCK_EX) as descriptor:
            yield descriptor

    @staticmethod
    def text(descriptor: int) -> str | None:
        stored = os.pread(descriptor, 1 << 16, 0)
        return None if stored == _NONE_YET else stored.decode(errors="replace").rstrip(" ")

    @staticmethod
    def write(descriptor: int, note: str) -> None:
        """In place, which is five times as quick as a new file. A disk writes one sector whole or not at all."""
        os.pwrite(descriptor, note.encode().ljust(os.fstat(descriptor).st_size), 0)
        getattr(os, "fdatasync", os.fsync)(descriptor)

    @contextmanager
    def _locked(self, how: int) -> Iterator[int]:
        descriptor = os.open(self.path, os.O_RDWR if how == fcntl.LOCK_EX else os.O_RDONLY)
        try:
            fcntl.flock(descriptor, how)
            yield descriptor
        finally:
            os.close(descriptor)
