"""Finds the files of a tree that git has not stored as they are on disk. Only a supervisor asks.

Git takes a file's content from a filter, or from its index if size and time agree, and an agent can write both. So each
file is hashed here too. Only two conversions can be checked without running anything: line ends, and Git LFS.
"""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from attest.subjects.git import object_id_of

LINK_MODE = b"120000"
_CHUNK_BYTES = 1 << 20
# A file that changed more recently than this could change again, and keep its time.
_SETTLED_NANOSECONDS = 2 * 10**9
_MAX_TEXT_BYTES = 256 << 20

# For each file that was found to be what a blob says, that blob's id and the file's state then.
_confirmed: dict[Path, tuple[str, tuple[int, ...]]] = {}


class Misstated(NamedTuple):
    """A file that is not what its blob says. `mode` is git's for what is there now, or None if no file is."""

    name: bytes
    mode: bytes | None


def forget_confirmed() -> None:
    """Has every file read again. A running program can write through a memory map, and change no time."""
    _confirmed.clear()


def misstated_files(top: Path, entries: dict[bytes, tuple[bytes, str]]) -> Iterator[Misstated]:
    """Yields those of the entries, each a name with its mode and id, that differ from the files under `top`."""
    for name, (mode, object_id) in entries.items():
        path = top / os.fsdecode(name)
        try:
            status = path.lstat()
            if stat.S_ISLNK(status.st_mode):
                target = os.fsencode(os.readlink(path))
                if mode != LINK_MODE or _blob_id(target, object_id) != object_id:
                    yield Misstated(name, LINK_MODE)
            elif not stat.S_ISREG(status.st_mode):
                yield Misstated(name, None)
            elif not _is_stored_as(path, status, object_id):
                yield Misstated(name, b"100644" if mode == LINK_MODE else mode)
        except (FileNotFoundError, NotADirectoryError):
            yield Misstated(name, None)
        except OSError:
            # Git is then asked to read it, and says why it cannot.
            yield Misstated(name, mode)


def _is_stored_as(path: Path, status: os.stat_result, object_id: str) -> bool:
    state = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
    if _confirmed.get(path) == (object_id, state):
        return True
    is_settled = time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS
    # The file may have become a pipe or a link since it was looked at.
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
        is_regular = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        is_true = is_regular and object_id in _honest_ids(file, status.st_size, like=object_id)
    if is_true and is_settled:
        _confirmed[path] = (object_id, state)
    return is_true


def _honest_ids(file: BinaryIO, size: int, *, like: str) -> Iterator[str]:
    """Yields the ids that git may give this file: of its bytes, of its Git LFS pointer, and with LF for CRLF."""
    yield object_id_of("blob", size, iter(lambda: file.read(_CHUNK_BYTES), b""), like=like)
    file.seek(0)
    digest = hashlib.sha256()
    while chunk := file.read(_CHUNK_BYTES):
        digest.update(chunk)
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest.hexdigest()}\nsize {size}\n"
    yield _blob_id(pointer.encode(), like)
    if size <= _MAX_TEXT_BYTES:
        file.seek(0)
        yield _blob_id(file.read(size + 1).replace(b"\r\n", b"\n"), like)


def _blob_id(content: bytes, like: str) -> str:
    return object_id_of("blob", len(content), [content], like=like)
