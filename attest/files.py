"""Bounded reads and durable writes, for the layers that touch the disk."""

import fcntl
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from attest.errors import AttestError


def read_file(path: Path, what: str, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe has no size, and a file may grow.
            data = file.read(size + 1) if size <= limit else b""
            data += file.read(limit - size) if len(data) > size else b""
    except OSError as error:
        raise unreadable(path, what, error) from None
    if max(size, len(data)) > limit:
        raise AttestError(
            "too-large", f"{shown(path)}: a {what} may have {limit >> 20} MiB at most", "is it the right file?"
        )
    return data


def read_start(path: Path | str, size: int) -> bytes:
    """In three system calls, for small files that are read very often. Raises OSError."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, size)
    finally:
        os.close(descriptor)


def hash_file(path: Path, algorithm: str = "sha256") -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, algorithm).hexdigest()
    except OSError as error:
        raise unreadable(path, "file", error) from None


def unreadable(path: Path, what: str, error: OSError) -> AttestError:
    return AttestError(
        "unreadable-file",
        f"{shown(path)}: cannot read the {what}: {error.strerror}",
        "check the path and its permissions",
    )


def shown(path: Path) -> str:
    """The path as its user would type it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def write_durably(path: Path, data: bytes | Iterable[bytes], *, mode: int = 0o666, replace: bool = True) -> None:
    """All of `data` is at `path` after a crash, or none. Without `replace`, raises FileExistsError."""
    draft = draft_beside(path)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        (os.replace if replace else os.link)(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    sync_directory(path.parent)


def draft_beside(path: Path) -> Path:
    return path.with_name(f".draft-{os.urandom(8).hex()}")


def is_draft(name: str) -> bool:
    """Left by a writer that was killed. SQLite adds the endings."""
    return re.fullmatch(r"\.draft-[0-9a-f]{16}(-journal|-wal|-shm)?", name) is not None


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
